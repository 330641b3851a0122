"""The fold over any events. Its caller first puts in the stored facts that they concern."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from xxhash import xxh3_128_hexdigest

from runwake_processor.fold.facts import ClusterFacts, ObjectFacts, ScheduleFacts, VolumeFacts
from runwake_processor.fold.roll_call import Candidate, Roll
from runwake_processor.fold.run_aggregate import DUPLICATE, RunAggregate
from runwake_schemas import (
    ActEvent,
    Change,
    CoverageEvent,
    Event,
    Gap,
    PodEvent,
    PulseEvent,
    RollCallEvent,
    RunEvent,
    ScheduleEvent,
    TaskEvent,
    VolumeEvent,
    WarningEvent,
)

Key = tuple[str, str]
"""A uid and a cluster."""

Standalone = ScheduleFacts | VolumeFacts | ClusterFacts
StandaloneEvent = ScheduleEvent | VolumeEvent | CoverageEvent | PulseEvent
FACTS_OF: dict[type[Event], type[Standalone]] = {
    ScheduleEvent: ScheduleFacts,
    VolumeEvent: VolumeFacts,
    CoverageEvent: ClusterFacts,
    PulseEvent: ClusterFacts,
}
STANDALONE_OBJECTS: dict[str, type[Standalone]] = {"schedule": ScheduleFacts, "volume": VolumeFacts}


class BatchFold:
    """`gaps` holds each new gap by its id, with its cluster, and `acts` each act by its id."""

    def __init__(self) -> None:
        self.runs: dict[Key, RunAggregate] = {}
        self.standalone: dict[type[Standalone], dict[Key, Standalone]] = {
            kind: {} for kind in FACTS_OF.values()
        }
        self.gaps: dict[str, tuple[str, Gap]] = {}
        self.acts: dict[str, ActEvent] = {}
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
        elif isinstance(event, WarningEvent):
            run = self._run(event.runuid or event.subject, event.cluster)
            dropped = run.apply_warning(event)
        elif isinstance(event, RollCallEvent):
            return self._call_roll(event)
        elif isinstance(event, ActEvent):
            self.acts[event.id] = event
            return []
        else:
            self._apply_standalone(event)
            return []
        if dropped == DUPLICATE:
            self.duplicates += 1
        elif dropped:
            self.dropped[dropped] += 1
        changes, run.changes = run.changes, []
        return changes

    def lose_events(self, now: datetime) -> None:
        """Events were skipped. No cluster is whole until a pulse says where its statement is."""
        for facts in self.standalone[ClusterFacts].values():
            assert isinstance(facts, ClusterFacts)
            facts.pulse = None
            self._add_gaps(facts, "log_lost", now)

    def _run(self, uid: str, cluster: str) -> RunAggregate:
        run = self.runs.get((uid, cluster))
        if run is None:
            run = self.runs[uid, cluster] = RunAggregate(cluster, uid)
        return run

    def _apply_standalone(self, event: StandaloneEvent) -> None:
        kind, key = FACTS_OF[type(event)], standalone_key(event)
        facts = self.standalone[kind].setdefault(
            key, kind(event.cluster, key[0], event.namespace, event.name, event.time)
        )
        if not facts.accept(event, event.version):
            self.duplicates += 1
            return
        if isinstance(event, PulseEvent):
            assert isinstance(facts, ClusterFacts)
            if event.data.first:
                self._add_gaps(facts, "memory_lost", event.time)
            facts.pulse, facts.reported_at = event.data, event.time
            return
        if isinstance(facts, ScheduleFacts) and isinstance(event, ScheduleEvent) and event.data:
            facts.rearm(event.data, event.time)
        if isinstance(facts, ClusterFacts) and isinstance(event, CoverageEvent):
            facts.reported_at = event.time
            if event.data.gap:
                self.gaps[event.id] = event.cluster, event.data.gap
                if facts.view and not event.data.watches:
                    return
        facts.view = event.data or facts.view

    def _add_gaps(self, facts: ClusterFacts, reason: str, until: datetime) -> None:
        """For a loss that the watcher can't know of: one for each watch of its last report."""
        for watch in facts.view.watches if facts.view else ():
            if watch.status != "absent":
                gap = Gap(
                    resource=watch.resource,
                    namespace=watch.namespace,
                    reason=reason,
                    since=facts.reported_at,
                    until=until,
                )
                identity = (
                    f"{facts.cluster}/{facts.version}/{reason}/{gap.resource}/{gap.namespace}"
                )
                self.gaps[xxh3_128_hexdigest(identity.encode())] = facts.cluster, gap

    def _call_roll(self, event: RollCallEvent) -> list[Change]:
        roll, changes = Roll(event), []
        for candidate, facts in list(self._objects_in(event.cluster)):
            if implied := roll.event_for(candidate, facts):
                changes += self.apply(implied)
        for change in changes:
            change.event_id = event.id
        return changes

    def _objects_in(self, cluster: str) -> Iterator[tuple[Candidate, ObjectFacts]]:
        """In an order that does not depend on the batch, with each run before its pods."""
        for uid in sorted(uid for uid, its_cluster in self.runs if its_cluster == cluster):
            run = self.runs[uid, cluster]
            if run.facts and (view := run.facts.view):
                yield Candidate("run", uid, uid, run.namespace, view.kind, view.engine), run.facts
            for pod_uid, pod in sorted(run.pods.items()):
                yield Candidate("pod", uid, pod_uid, pod.facts.namespace), pod.facts
        for subject, kind in STANDALONE_OBJECTS.items():
            for (uid, its_cluster), facts in self.standalone[kind].items():
                if its_cluster == cluster:
                    its_kind = getattr(facts.view, "kind", None)
                    yield Candidate(subject, uid, uid, facts.namespace, its_kind), facts


def standalone_key(event: StandaloneEvent) -> Key:
    about_cluster = isinstance(event, CoverageEvent | PulseEvent)
    return event.cluster if about_cluster else event.subject, event.cluster
