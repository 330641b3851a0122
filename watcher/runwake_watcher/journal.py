"""Turns news into events, and holds them, in order, until the next transaction takes them."""

from collections import defaultdict
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from xxhash import xxh3_64_intdigest

from runwake_runtime.kafka import Record, partition_for
from runwake_schemas import (
    Action,
    Coverage,
    CoverageEvent,
    Envelope,
    PodEvent,
    RunEvent,
    ScheduleEvent,
    Version,
    VolumeEvent,
    encode,
    event_id,
    record_key,
    source_of,
)
from runwake_watcher.memory import UNSENT, Entry, Memory

EVENT_TYPES: dict[str, type[Envelope]] = {
    "run": RunEvent,
    "pod": PodEvent,
    "schedule": ScheduleEvent,
    "volume": VolumeEvent,
}


def _kind_of(resource: str) -> type[Envelope]:
    return EVENT_TYPES[resource.partition(":")[0]]


fingerprint_of = xxh3_64_intdigest
"""Takes an event's data as JSON."""


class Journal:
    """`now` and `backfill` describe the observation in hand; its reader sets them."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.now = datetime.now(UTC)
        self.backfill = False
        self.waiting = 0
        self.written: defaultdict[type[Envelope], int] = defaultdict(int)
        self._source = source_of(memory.cluster)
        self._records: defaultdict[int, list[tuple[Version, Record]]] = defaultdict(list)

    def begin(self, backfill: bool = False) -> None:
        self.now, self.backfill = datetime.now(UTC), backfill

    def write(
        self,
        kind: Any,
        resource: str,
        uid: str,
        entry: Entry,
        action: Action,
        revision: str,
        data: object = None,
        task_id: str = "",
        untracked: str | None = None,
        inferred: bool = False,
    ) -> None:
        cluster, header = self.memory.cluster, self.memory.header
        event = kind(
            specversion="1.0",
            id=event_id(cluster, uid, task_id, header.epoch, revision, action),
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
            inferred=inferred,
            untracked=untracked,
            backfill=self.backfill,
            data=data,
        )
        key = record_key(cluster, entry.run or uid)
        self._records[partition_for(key, header.partitions)].append(
            ((header.epoch, int(revision)), (key, encode(event)))
        )
        self.waiting += 1
        self.written[kind] += 1

    def vanish(self, resource: str, uid: str, revision: str) -> None:
        """The object is missing from a complete list at this revision."""
        entry = self.memory.entries[resource][uid]
        self.write(_kind_of(resource), resource, uid, entry, "DELETED", revision, inferred=True)
        self.memory.forget(resource, uid)

    def untrack(self, resource: str, uid: str, reason: str, revision: str) -> None:
        """Say that an object is out of sight. It stays in memory, to be looked for later."""
        entry = self.memory.entries[resource][uid]
        self.write(_kind_of(resource), resource, uid, entry, "MODIFIED", revision, untracked=reason)
        entry.untracked, entry.fingerprint = True, UNSENT
        self.memory.keep(resource, uid, entry)

    def untrack_all(self, objects: list[tuple[str, str, Entry]], reason: str) -> None:
        """With no revision to go by, a new epoch puts the notices between past and future."""
        tracked = [(resource, uid) for resource, uid, entry in objects if not entry.untracked]
        if tracked:
            self.begin()
            self.memory.new_epoch(self.now)
            for resource, uid in tracked:
                self.untrack(resource, uid, reason, "0")

    def report(self, coverage: Coverage) -> None:
        self.begin()
        header, cluster = self.memory.header, self.memory.cluster
        header.reports += 1
        header.reported_at = self.now
        coverage.cluster_uid, coverage.cluster_ca = header.cluster_uid, header.cluster_ca
        self.write(
            CoverageEvent, "", cluster, Entry("", ""), "MODIFIED", str(header.reports), coverage
        )

    def take(self) -> dict[int, list[Record]]:
        """By partition, in the order of the writes, whichever watch happened to be read first."""
        waiting, self._records, self.waiting = self._records, defaultdict(list), 0
        return {
            partition: [record for _, record in sorted(records, key=itemgetter(0))]
            for partition, records in waiting.items()
        }
