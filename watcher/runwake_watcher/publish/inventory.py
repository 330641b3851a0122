"""What the watcher has published: a fingerprint per object and task, and a checkpoint per watch.

Every change is noted, so that it can commit in the same transaction as the events behind it.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from runwake_runtime.kafka.client import KafkaRecord

UNSENT = 0
"""The fingerprint of an object that must be published again when it is next seen."""

_EPOCH_ORIGIN = datetime(2020, 1, 1, tzinfo=UTC)


class InventoryEntry(Struct, array_like=True, gc=False):
    """`run` and `engine` tie a pod to its run for good, and `link` is its owner if that is not
    the run. `ending` tells one finish from the next. `warning` is the last one's fingerprint.
    """

    namespace: str
    name: str
    fingerprint: int = UNSENT
    run: str | None = None
    engine: str | None = None
    ending: str | None = None
    untracked: bool = False
    link: str | None = None
    warning: int = UNSENT


class Checkpoint(Struct):
    """Where a watch stands, and whether it must list before it goes on.

    With `broken` it can't resume, and that is the gap's reason. With `restate` it owes the log
    every object. With `doubted` the cluster may have been restored from a backup. `witness` is
    the uid and resourceVersion of the last write that it saw, by which a restore is noticed.
    """

    revision: int = 0
    observed_at: datetime | None = None
    broken: str | None = None
    complete_at: datetime | None = None
    restate: bool = False
    doubted: bool = False
    witness: tuple[str, int] | None = None


class StatementSpan(Struct, array_like=True):
    """A statement's place in one partition. `digest` is that of the record at `last`."""

    first: int
    last: int
    digest: str


class Holder(Struct):
    """The watcher that publishes under a cluster's name. `lease` is the one that elected it."""

    process: str
    address: str
    lease: str | None
    scope: str


class Header(Struct):
    """`size` and `state_partitions` show whether the stored inventory is whole. `log_offsets` and
    `log_digests` are those of the last records written, and show whether the log still has them.

    `statement` is empty while the log lacks one. `holder` is None after a clean stop.
    """

    epoch: int = 0
    partitions: int = 0
    reports: int = 0
    reported_at: datetime | None = None
    cluster_uid: str | None = None
    cluster_ca: str | None = None
    size: int = 0
    state_partitions: int = 0
    log_offsets: dict[int, int] = {}
    log_digests: dict[int, str] = {}
    statement: list[StatementSpan] = []
    known_since: int = 0
    holder: Holder | None = None
    former_cas: list[str] = []
    account_uid: str | None = None

    def forget_cluster(self) -> None:
        self.cluster_uid = self.cluster_ca = self.account_uid = None
        self.former_cas = []


def header_key(cluster: str) -> bytes:
    return f"{cluster}/h".encode()


_encode = msgspec.msgpack.Encoder().encode
_decode_entry = msgspec.msgpack.Decoder(InventoryEntry).decode


class Inventory:
    def __init__(self, cluster: str) -> None:
        self.cluster = cluster
        self.header = Header()
        self.entries: defaultdict[str, dict[str, InventoryEntry]] = defaultdict(dict)
        self.tasks: dict[str, dict[str, int]] = {}
        self.checkpoints: dict[str, Checkpoint] = {}
        self._task_count = 0
        self._unsaved: dict[str, InventoryEntry | Checkpoint | int | None] = {}

    def __len__(self) -> int:
        return sum(map(len, self.entries.values())) + self._task_count

    def new_epoch(self, now: datetime) -> None:
        """Never below the seconds since 2020, so it also tops epochs that Kafka has lost."""
        seconds = int((now - _EPOCH_ORIGIN).total_seconds())
        self.header.epoch = max(self.header.epoch + 1, seconds)

    def keep(self, resource: str, uid: str, entry: InventoryEntry) -> None:
        self.entries[resource][uid] = self._unsaved[f"o/{resource}/{uid}"] = entry

    def forget(self, resource: str, uid: str) -> None:
        self.entries[resource].pop(uid, None)
        self._unsaved[f"o/{resource}/{uid}"] = None
        if uid in self.tasks:
            self.forget_tasks(uid)

    def keep_task(self, uid: str, task_id: str, fingerprint: int) -> None:
        known = self.tasks.setdefault(uid, {})
        self._task_count += task_id not in known
        known[task_id] = self._unsaved[f"t/{uid}/{task_id}"] = fingerprint

    def forget_tasks(self, uid: str) -> None:
        for task_id in self.tasks.pop(uid, ()):
            self._task_count -= 1
            self._unsaved[f"t/{uid}/{task_id}"] = None

    def keep_checkpoint(self, scope: str, checkpoint: Checkpoint) -> None:
        self.checkpoints[scope] = self._unsaved[f"c/{scope}"] = checkpoint

    def forget_checkpoint(self, scope: str) -> None:
        del self.checkpoints[scope]
        self._unsaved[f"c/{scope}"] = None

    def objects(self) -> Iterator[tuple[str, str, InventoryEntry]]:
        """(resource, uid, entry) for each object, safe against changes made meanwhile."""
        for resource, entries in list(self.entries.items()):
            for uid, entry in list(entries.items()):
                yield resource, uid, entry

    def clear(self) -> None:
        for resource, uid, _ in self.objects():
            self.forget(resource, uid)
        for uid in list(self.tasks):
            self.forget_tasks(uid)
        for scope in list(self.checkpoints):
            self.forget_checkpoint(scope)

    def take_records(self) -> list[KafkaRecord]:
        """The state topic's records for all that changed since the last call."""
        self.header.size = len(self)
        unsaved, self._unsaved = self._unsaved, {}
        records: list[KafkaRecord] = [
            (f"{self.cluster}/{key}".encode(), None if value is None else _encode(value))
            for key, value in unsaved.items()
        ]
        records.append((header_key(self.cluster), _encode(self.header)))
        return records

    def restore(self, key: bytes, value: bytes | None) -> None:
        """Apply one record of the state topic, if it is this cluster's."""
        cluster, kind, *path = key.decode().split("/", 3)
        if cluster != self.cluster:
            return
        if kind == "o":
            if value is None:
                self.entries[path[0]].pop(path[1], None)
            else:
                entry = self.entries[path[0]][path[1]] = _decode_entry(value)
                entry.namespace = sys.intern(entry.namespace)
                if entry.run and entry.engine:
                    entry.run, entry.engine = sys.intern(entry.run), sys.intern(entry.engine)
        elif kind == "t":
            self._restore_task(path[0], path[1], value)
        elif kind == "c":
            self.checkpoints.pop("/".join(path), None)
            if value is not None:
                self.checkpoints["/".join(path)] = msgspec.msgpack.decode(value, type=Checkpoint)
        elif kind == "h" and value is not None:
            self.header = msgspec.msgpack.decode(value, type=Header)

    def _restore_task(self, uid: str, task_id: str, value: bytes | None) -> None:
        known = self.tasks.setdefault(uid, {})
        self._task_count -= known.pop(task_id, None) is not None
        if value is not None:
            known[task_id] = msgspec.msgpack.decode(value)
            self._task_count += 1
        elif not known:
            del self.tasks[uid]
