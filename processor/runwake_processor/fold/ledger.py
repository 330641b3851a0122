"""The fold over any events. Its caller first puts in the stored facts that they concern."""

from collections import Counter

from runwake_processor.fold.facts import ClusterFacts, ScheduleFacts, VolumeFacts
from runwake_processor.fold.record import DUPLICATE, RunRecord
from runwake_schemas import (
    Change,
    CoverageEvent,
    Event,
    PodEvent,
    RunEvent,
    ScheduleEvent,
    TaskEvent,
    VolumeEvent,
)

Key = tuple[str, str]
"""A uid and a cluster."""

Standalone = ScheduleFacts | VolumeFacts | ClusterFacts
StandaloneEvent = ScheduleEvent | VolumeEvent | CoverageEvent
FACTS_OF: dict[type[Event], type[Standalone]] = {
    ScheduleEvent: ScheduleFacts,
    VolumeEvent: VolumeFacts,
    CoverageEvent: ClusterFacts,
}


class Ledger:
    def __init__(self) -> None:
        self.runs: dict[Key, RunRecord] = {}
        self.standalone: dict[type[Standalone], dict[Key, Standalone]] = {
            kind: {} for kind in FACTS_OF.values()
        }
        self.gaps: list[CoverageEvent] = []
        self.duplicates = 0
        self.dropped: Counter[str] = Counter()

    def apply(self, event: Event) -> list[Change]:
        """Fold one event, and return the changes that it caused."""
        if isinstance(event, PodEvent):
            run = self._run(event.runuid, event.cluster)
            dropped = run.apply_pod(event)
        elif isinstance(event, TaskEvent):
            run = self._run(event.subject, event.cluster)
            dropped = run.apply_task(event)
        elif isinstance(event, RunEvent):
            run = self._run(event.subject, event.cluster)
            dropped = run.apply_run(event)
        else:
            self._apply_standalone(event)
            return []
        if dropped == DUPLICATE:
            self.duplicates += 1
        elif dropped:
            self.dropped[dropped] += 1
        changes, run.changes = run.changes, []
        return changes

    def _run(self, uid: str, cluster: str) -> RunRecord:
        run = self.runs.get((uid, cluster))
        if run is None:
            run = self.runs[uid, cluster] = RunRecord(cluster, uid)
        return run

    def _apply_standalone(self, event: StandaloneEvent) -> None:
        kind, key = FACTS_OF[type(event)], standalone_key(event)
        facts = self.standalone[kind].setdefault(
            key, kind(event.cluster, key[0], event.namespace, event.name, event.time)
        )
        if not facts.accept(event, event.version):
            self.duplicates += 1
            return
        facts.view = event.data or facts.view
        if isinstance(facts, ClusterFacts) and isinstance(event, CoverageEvent):
            facts.reported_at = event.time
            if event.data.gap:
                self.gaps.append(event)


def standalone_key(event: StandaloneEvent) -> Key:
    return event.cluster if isinstance(event, CoverageEvent) else event.subject, event.cluster
