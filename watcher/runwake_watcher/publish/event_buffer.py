"""Turns news into events, and holds them, in order, until the next transaction takes them."""

from collections import defaultdict
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from xxhash import xxh3_64_intdigest

from runwake_runtime.kafka.client import KafkaRecord
from runwake_schemas import (
    EVENT_TYPES,
    Action,
    Coverage,
    CoverageEvent,
    Envelope,
    Pulse,
    PulseEvent,
    RollCall,
    RollCallEvent,
    Version,
    WarningEvent,
    encode,
    event_id,
    partition_for,
    record_key,
    source_of,
)
from runwake_watcher.publish.inventory import UNSENT, Inventory, InventoryEntry

# Sorts after every resourceVersion.
_LAST = 2**64


def _kind_of(resource: str) -> type[Envelope]:
    return EVENT_TYPES[resource.partition(":")[0]]


fingerprint_of = xxh3_64_intdigest
"""Takes an event's data as JSON."""


class EventBuffer:
    """`now`, `backfill` and `restated` describe the observation in hand; its reader sets them."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.now = datetime.now(UTC)
        self.backfill = self.restated = False
        self.waiting = 0
        self.written: defaultdict[type[Envelope], int] = defaultdict(int)
        self._source = source_of(inventory.cluster)
        self._records: defaultdict[int, list[tuple[Version, KafkaRecord]]] = defaultdict(list)

    def begin(self) -> None:
        self.now, self.backfill, self.restated = datetime.now(UTC), False, False

    def write(
        self,
        kind: Any,
        resource: str,
        uid: str,
        entry: InventoryEntry,
        action: Action,
        revision: str,
        data: object = None,
        task_id: str = "",
        untracked: str | None = None,
        inferred: bool = False,
        late: bool = False,
    ) -> None:
        cluster, header = self.inventory.cluster, self.inventory.header
        restated = self.restated
        part = "warning" if kind is WarningEvent else task_id
        introduces = (restated or action == "ADDED") and not task_id
        event = kind(
            specversion="1.0",
            id=event_id(
                cluster, uid, part, header.epoch, revision, "RESTATED" if restated else action
            ),
            source=self._source,
            time=self.now,
            subject=uid,
            action=action,
            cluster=cluster,
            epoch=header.epoch,
            revision=revision,
            namespace=entry.namespace,
            name=entry.name,
            resource=resource.partition(":")[2],
            runuid=entry.run,
            data=data,
        )
        # Python passes more than 15 keywords in a dict, which is slow.
        event.inferred, event.untracked, event.late = inferred, untracked, late
        event.backfill, event.restated = self.backfill, restated
        if introduces:
            event.clusterid = header.cluster_uid or header.cluster_ca
        key = record_key(cluster, entry.run or uid)
        # Kubernetes may keep Events in an etcd of their own, with other revisions.
        place = _LAST if kind is WarningEvent else int(revision)
        self._records[partition_for(key, header.partitions)].append(
            ((header.epoch, place), (key, encode(event)))
        )
        self.waiting += 1
        self.written[kind] += 1

    def vanish(self, resource: str, uid: str, revision: str) -> None:
        """The object is missing from a complete list at this revision."""
        entry = self.inventory.entries[resource][uid]
        self.write(_kind_of(resource), resource, uid, entry, "DELETED", revision, inferred=True)
        self.inventory.forget(resource, uid)

    def untrack(self, resource: str, uid: str, reason: str, revision: str) -> None:
        """Say that an object is out of sight. It stays in the inventory, to be looked for later."""
        entry = self.inventory.entries[resource][uid]
        self.write(_kind_of(resource), resource, uid, entry, "MODIFIED", revision, untracked=reason)
        entry.untracked, entry.fingerprint = True, UNSENT
        self.inventory.keep(resource, uid, entry)

    def untrack_all(self, objects: list[tuple[str, str, InventoryEntry]], reason: str) -> None:
        """Nothing was written in Kubernetes, so these events have no resourceVersion.

        They take revision 0 of a new epoch, which readers sort after every event so far and before
        every event to come.
        """
        tracked = [(resource, uid) for resource, uid, entry in objects if not entry.untracked]
        if tracked:
            self.begin()
            self.inventory.new_epoch(self.now)
            for resource, uid in tracked:
                self.untrack(resource, uid, reason, "0")

    def report(self, coverage: Coverage) -> None:
        header = self.inventory.header
        coverage.cluster_uid, coverage.cluster_ca = header.cluster_uid, header.cluster_ca
        self._write_about_cluster(CoverageEvent, coverage)

    def pulse(self, pulse: Pulse) -> None:
        self._write_about_cluster(PulseEvent, pulse)

    def call_roll(self, call: RollCall) -> None:
        self._write_about_cluster(RollCallEvent, call, call.partition)

    def _write_about_cluster(self, kind: Any, data: object, partition: int | None = None) -> None:
        self.begin()
        header, cluster = self.inventory.header, self.inventory.cluster
        # Follows the clock, so that it goes on rising if Kafka loses the last few.
        header.reports = max(header.reports + 1, int(self.now.timestamp() * 1000))
        header.reported_at = self.now
        revision = str(header.reports)
        event = kind(
            specversion="1.0",
            id=event_id(cluster, cluster, "", header.epoch, revision, "MODIFIED"),
            source=self._source,
            time=self.now,
            subject=cluster,
            action="MODIFIED",
            cluster=cluster,
            epoch=header.epoch,
            revision=revision,
            data=data,
        )
        key = record_key(cluster, cluster if partition is None else f"partition-{partition}")
        if partition is None:
            partition = partition_for(key, header.partitions)
        self._records[partition].append(((header.epoch, _LAST), (key, encode(event))))
        self.waiting += 1
        self.written[kind] += 1

    def take(self) -> dict[int, list[KafkaRecord]]:
        """By partition, in the order of the writes, whichever watch happened to be read first."""
        waiting, self._records, self.waiting = self._records, defaultdict(list), 0
        return {
            partition: [record for _, record in sorted(records, key=itemgetter(0))]
            for partition, records in waiting.items()
        }
