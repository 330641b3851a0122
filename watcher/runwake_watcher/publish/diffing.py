"""Decides what is news. An update whose normalized form is unchanged writes nothing."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Raw
from xxhash import xxh3_64_intdigest

from runwake_runtime.logs import log
from runwake_schemas import EVENT_TYPES, OUTCOMES, Action, Run, TaskEvent, encode
from runwake_watcher import metrics
from runwake_watcher.decode.decoder import Damaged, Decoder
from runwake_watcher.decode.kubernetes_types import Metadata, PodObject
from runwake_watcher.decode.unreadable import cause_of
from runwake_watcher.engines.contract import (
    UNKNOWN_PHASE,
    AnyEngine,
    AnyScheduler,
    Resource,
    Sieve,
)
from runwake_watcher.normalize.pods import read_pod
from runwake_watcher.normalize.runs import (
    complete_run,
    complete_schedule,
    unreadable_run,
)
from runwake_watcher.normalize.volumes import Claim, read_claim
from runwake_watcher.publish.event_buffer import EventBuffer, fingerprint_of
from runwake_watcher.publish.inventory import UNSENT, InventoryEntry
from runwake_watcher.publish.task_diffing import TaskDiff, diff_tasks

PODS = Resource("", "v1", "pods", "Pod")
CLAIMS = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")


class Differ(ABC):
    """Makes events of one resource's updates. `key` is the resource's name in the inventory."""

    def __init__(self, buffer: EventBuffer, subject: str, resource: Resource, decoder: Decoder):
        self.buffer = buffer
        self.subject = subject
        self.resource = resource
        self.decoder = decoder
        self.key = f"{subject}:{resource.name}"
        self.entries = buffer.inventory.entries[self.key]
        self._event_type = EVENT_TYPES[subject]

    def diff(self, source: Any, revision: str, deleted: bool) -> None:
        metadata = source.metadata
        entry = self.entries.get(metadata.uid) or self._admit(metadata)
        if entry is None:
            return
        if type(source) is Damaged:
            cause = source.cause
        else:
            try:
                self._diff(source, entry, revision, deleted)
                return
            except Exception as error:  # One odd object must not stop the others.
                cause = cause_of(error, metadata)
        metrics.UNREADABLE.labels(self.resource.name).inc()
        where = f"{metadata.namespace}/{metadata.name}"
        log.warning("unreadable object", resource=self.resource.name, name=where, cause=cause)
        self._diff_damaged(metadata, entry, revision, deleted, cause)

    def _admit(self, metadata: Metadata) -> InventoryEntry | None:
        return InventoryEntry(sys.intern(metadata.namespace), metadata.name)

    @abstractmethod
    def _diff(self, source: Any, entry: InventoryEntry, revision: str, deleted: bool) -> None: ...

    def _diff_damaged(
        self, metadata: Metadata, entry: InventoryEntry, revision: str, deleted: bool, cause: str
    ) -> None:
        self._publish(metadata.uid, entry, None, revision, deleted)

    def _publish(
        self, uid: str, entry: InventoryEntry, data: object, revision: str, deleted: bool
    ) -> None:
        buffer = self.buffer
        if deleted:
            buffer.write(self._event_type, self.key, uid, entry, "DELETED", revision, data)
            buffer.inventory.forget(self.key, uid)
        elif (fingerprint := fingerprint_of(body := encode(data))) != entry.fingerprint:
            action: Action = "MODIFIED" if uid in self.entries else "ADDED"
            buffer.write(self._event_type, self.key, uid, entry, action, revision, Raw(body))
            entry.fingerprint, entry.untracked = fingerprint, False
            buffer.inventory.keep(self.key, uid, entry)


class PodDiffer(Differ):
    def __init__(self, buffer: EventBuffer, engines: Sequence[AnyEngine]) -> None:
        super().__init__(buffer, "pod", PODS, Decoder(PodObject))
        self._engines: dict[str | None, AnyEngine] = {each.resource.name: each for each in engines}
        # Flyte writes its kind in lower case.
        self._owners = {
            (each.resource.group, each.resource.kind.lower()): sys.intern(each.resource.name)
            for each in engines
        }

    def _admit(self, metadata: Metadata) -> InventoryEntry | None:
        for owner in metadata.owner_references:
            engine = self._owners.get((owner.api_version.partition("/")[0], owner.kind.lower()))
            if engine and owner.controller and owner.may_exist():
                namespace = sys.intern(metadata.namespace)
                return InventoryEntry(
                    namespace, metadata.name, UNSENT, sys.intern(owner.uid), engine
                )
        return None

    def _diff(self, source: PodObject, entry: InventoryEntry, revision: str, deleted: bool) -> None:
        metadata = source.metadata
        orphaned = True
        for owner in metadata.owner_references:
            if owner.uid == entry.run:
                orphaned = False
        if entry.engine is None and not orphaned and (admitted := self._admit(metadata)):
            entry.engine = admitted.engine
        pod = read_pod(source, self._engines.get(entry.engine), orphaned)
        self._publish(metadata.uid, entry, pod, revision, deleted)


class VolumeDiffer(Differ):
    def __init__(self, buffer: EventBuffer) -> None:
        super().__init__(buffer, "volume", CLAIMS, Decoder(Claim))

    def _diff(self, source: Claim, entry: InventoryEntry, revision: str, deleted: bool) -> None:
        self._publish(source.metadata.uid, entry, read_claim(source), revision, deleted)


class ScheduleDiffer(Differ):
    def __init__(self, buffer: EventBuffer, scheduler: AnyScheduler) -> None:
        super().__init__(buffer, "schedule", scheduler.resource, Decoder(scheduler.shape))
        self._read = scheduler.read

    def _diff(self, source: Any, entry: InventoryEntry, revision: str, deleted: bool) -> None:
        schedule = complete_schedule(self._read(source), source.metadata)
        self._publish(source.metadata.uid, entry, schedule, revision, deleted)


class NodeSieve:
    """Remembers a digest of each node of one live run, for as long as its phase holds."""

    def __init__(self, phase: object) -> None:
        self.phase = phase
        self._seen: set[int] = set()

    def __call__(self, nodes: Mapping[str, Raw]) -> Iterable[str]:
        # The key is the digest's seed, since two nodes can be alike to the byte.
        digests = map(xxh3_64_intdigest, nodes.values(), map(hash, nodes))
        keys = dict(zip(digests, nodes, strict=True))
        seen, self._seen = self._seen, set(keys)
        return sorted(keys[digest] for digest in self._seen - seen) if seen else nodes


class RunDiffer(Differ):
    def __init__(self, buffer: EventBuffer, engine: AnyEngine) -> None:
        super().__init__(buffer, "run", engine.resource, Decoder(engine.shape, engine.decode))
        self._engine = engine
        self._sieves: dict[str, NodeSieve] = {}

    def _diff(self, source: Any, entry: InventoryEntry, revision: str, deleted: bool) -> None:
        uid = source.metadata.uid
        run, read_tasks, labels_chosen = self._engine.read(source)
        complete_run(run, source.metadata, labels_chosen)
        ending = ending_of(run)
        # When a run may have reopened, all of its tasks are sent again. The processor takes any
        # that it does not get as dropped by the engine.
        anew = entry.ending not in (None, ending) or entry.fingerprint == UNSENT
        sieve = self._sieve(uid, run, anew or deleted)
        tasks = diff_tasks(
            read_tasks(sieve), {} if anew else self.buffer.inventory.tasks.get(uid, {})
        )
        if anew:
            self.buffer.inventory.forget_tasks(uid)
        after_run = []
        if entry.ending and not ending and not deleted:
            after_run = [task for task in tasks if not task.finished]
            tasks = [task for task in tasks if task.finished]
        # An open task sent ahead of a reopening would be seen as terminated for a moment.
        self._publish_tasks(uid, entry, tasks, revision)
        entry.ending = ending
        if run.reason == UNKNOWN_PHASE:
            self._count_unknown()
        self._publish(uid, entry, run, revision, deleted)
        self._publish_tasks(uid, entry, after_run, revision)

    def _diff_damaged(
        self, metadata: Metadata, entry: InventoryEntry, revision: str, deleted: bool, cause: str
    ) -> None:
        self._sieves.pop(metadata.uid, None)
        if entry.fingerprint == UNSENT:
            # Its tasks are still to be sent again, which the entry is about to stop saying.
            self.buffer.inventory.forget_tasks(metadata.uid)
        run = complete_run(unreadable_run(self._engine, cause), metadata)
        self._publish(metadata.uid, entry, run, revision, deleted)

    def _sieve(self, uid: str, run: Run, afresh: bool) -> Sieve:
        phase = (run.state, run.started_at, run.engine)
        sieve = self._sieves.pop(uid, None)
        if afresh or sieve is None or sieve.phase != phase:
            sieve = NodeSieve(phase)
        if run.judges_tasks and run.state not in OUTCOMES:
            self._sieves[uid] = sieve
        if len(self._sieves) > 2 * len(self.entries) + 1:
            self._sieves = {key: kept for key, kept in self._sieves.items() if key in self.entries}
        return sieve

    def _publish_tasks(
        self, uid: str, entry: InventoryEntry, tasks: list[TaskDiff], revision: str
    ) -> None:
        buffer = self.buffer
        known = buffer.inventory.tasks.get(uid, {})
        for task in tasks:
            action: Action = "MODIFIED" if task.id in known else "ADDED"
            buffer.write(TaskEvent, self.key, uid, entry, action, revision, Raw(task.body), task.id)
            buffer.inventory.keep_task(uid, task.id, task.fingerprint)
            if task.unknown_phase:
                self._count_unknown()

    def _count_unknown(self) -> None:
        metrics.UNKNOWN_PHASES.labels(self.resource.name).inc()


def ending_of(run: Run) -> str | None:
    return f"{run.state} {run.started_at}" if run.state in OUTCOMES else None


def all_differs(
    buffer: EventBuffer, engines: Sequence[AnyEngine], schedulers: Sequence[AnyScheduler]
) -> list[Differ]:
    return [
        *(RunDiffer(buffer, engine) for engine in engines),
        *(ScheduleDiffer(buffer, scheduler) for scheduler in schedulers),
        PodDiffer(buffer, engines),
        VolumeDiffer(buffer),
    ]
