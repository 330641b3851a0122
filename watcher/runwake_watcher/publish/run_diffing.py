"""Makes events of a run's updates: those of its tasks that changed, and its own."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from msgspec import Raw
from xxhash import xxh3_64_intdigest

from runwake_schemas import OUTCOMES, Action, Run, TaskEvent
from runwake_watcher import metrics
from runwake_watcher.decode.decoder import Decoder
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.engines.contract import (
    UNKNOWN_PHASE,
    AnyEngine,
    Sieve,
)
from runwake_watcher.normalize.runs import (
    complete_run,
    unreadable_run,
)
from runwake_watcher.publish.differ import Differ
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory import UNSENT, InventoryEntry
from runwake_watcher.publish.task_diffing import TaskDiff, diff_tasks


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
    def __init__(
        self, buffer: EventBuffer, engine: AnyEngine, deleted_namespaces: Mapping[str, datetime]
    ) -> None:
        super().__init__(buffer, "run", engine.resource, Decoder(engine.shape, engine.decode))
        self._engine, self._deleted_namespaces = engine, deleted_namespaces
        self._sieves: dict[str, NodeSieve] = {}

    def _diff(self, source: Any, entry: InventoryEntry, revision: str, deleted: bool) -> None:
        uid = source.metadata.uid
        run, read_tasks, labels_chosen = self._engine.read(source)
        complete_run(run, source.metadata, labels_chosen)
        if (deleted or run.deletion_requested_at) and run.created_at and not self.late:
            went_at = self._deleted_namespaces.get(entry.namespace)
            run.with_namespace = went_at is not None and run.created_at <= went_at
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
