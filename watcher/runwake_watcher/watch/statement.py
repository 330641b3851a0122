"""Keeps a complete statement of the live objects in the log, so that any reader can heal.

Ordinary events tell only what changed, and a reader that has lost some stays wrong for ever. So
whenever continuity is in doubt, or the last statement begins to expire, every scope is listed and
every object is published again. That mends what a reader lacks. A roll call in each partition
then names all that exist, which shows the reader what it still holds that is gone.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil

from runwake_schemas import CalledScope, RollCall, part_for, partition_for, record_key, uid_digest
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory import StatementSpan
from runwake_watcher.watch.progress import Progress

# About half of what Kafka takes in one record.
DIGESTS_PER_RECORD = 40_000


class Statement:
    def __init__(self, buffer: EventBuffer, progress: Sequence[Progress]) -> None:
        self._buffer, self._inventory = buffer, buffer.inventory
        self.progress = progress
        self._first_offsets: list[int] = []

    @property
    def is_open(self) -> bool:
        return bool(self._first_offsets)

    def begin(self, first_offsets: list[int]) -> None:
        """Call before anything is read. `first_offsets` are the ends of the log's partitions."""
        header = self._inventory.header
        # Otherwise an object that is sent again might have a version that readers already know.
        self._inventory.new_epoch(self._buffer.now)
        if header.cluster_ca is None:
            header.known_since = header.epoch
        for each in self.progress:
            each.checkpoint.restate = True
            each.save()
        self._first_offsets = first_offsets

    def call_roll(self) -> bool:
        """Write the roll call that is due, if any. Returns whether the statement is now whole."""
        owing = {each.watch.status for each in self.progress if each.owes_statement}
        due = [each for each in self.progress if each.listed_at is not None or each.unread]
        if owing & {"starting", "watching"}:
            return False
        whole = self.is_open and "unreachable" not in owing
        if due or whole:
            for call in self._roll_calls():
                self._buffer.call_roll(call)
        for each in due:
            each.listed_at = each.unread = None
            each.passed_over.clear()
            each.checkpoint.restate = False
            each.save()
        return whole

    def close(self) -> None:
        """Call once the roll call that made it whole is committed."""
        header = self._inventory.header
        header.statement = [
            StatementSpan(first, header.log_offsets[partition], header.log_digests[partition])
            for partition, first in enumerate(self._first_offsets)
        ]
        self._first_offsets = []

    def _roll_calls(self) -> Iterator[RollCall]:
        cluster, header = self._inventory.cluster, self._inventory.header
        listed = [each for each in self.progress if each.listed_at is not None]
        present: defaultdict[int, list[bytes]] = defaultdict(list)
        for differ in {each.scope.differ for each in listed}:
            for uid, entry in differ.entries.items():
                key = record_key(cluster, entry.run or uid)
                present[partition_for(key, header.partitions)].append(uid_digest(uid))
        scopes = self._called_scopes()
        cluster_ids = (header.cluster_uid, header.cluster_ca, *header.former_cas)
        for partition in range(header.partitions):
            passed_over = [
                digest
                for each in listed
                for place in (partition, None)
                for digest in each.passed_over.get(place, ())
            ]
            parts = ceil((len(present[partition]) + len(passed_over)) / DIGESTS_PER_RECORD) or 1
            for part in range(parts):
                yield RollCall(
                    partition=partition,
                    partitions=header.partitions,
                    part=part,
                    parts=parts,
                    scopes=scopes,
                    present=_packed(present[partition], part, parts),
                    passed_over=_packed(passed_over, part, parts),
                    cluster_ids=tuple(filter(None, cluster_ids)),
                    known_since=header.known_since,
                )

    def _called_scopes(self) -> tuple[CalledScope, ...]:
        """Namespaces that fare alike share an entry, with the oldest of their revisions."""
        alike: defaultdict[object, list[Progress]] = defaultdict(list)
        for each in self.progress:
            alike[each.scope.differ, each.listed_at is None, each.unread].append(each)
        called = []
        for group in alike.values():
            scope, revisions = group[0].scope, [each.listed_at or 0 for each in group]
            called.append(
                CalledScope(
                    subject=scope.differ.subject,  # type: ignore[arg-type]
                    resource=scope.differ.resource.name,
                    kind=scope.differ.resource.kind,
                    engines=scope.engines,
                    namespaces=tuple(filter(None, (each.scope.namespace for each in group))),
                    revision=None if group[0].listed_at is None else str(min(revisions)),
                    untracked=group[0].unread,
                )
            )
        return tuple(called)


def _packed(digests: list[bytes], part: int, parts: int) -> bytes:
    return b"".join(digest for digest in digests if part_for(digest, parts) == part)
