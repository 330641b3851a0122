"""One run with its tasks and pods. An event costs O(1), unless it ends or reopens the run."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, TypeVar

from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from runwake_processor.fold.attempts import Attempt
from runwake_processor.fold.facts import PodFacts, RunFacts, TaskFacts
from runwake_processor.fold.pod_assignment import PodAssignment, TaskAggregate, task_name
from runwake_processor.fold.pods import (
    ACTIONABLE,
    created_at,
    merge_pod,
    merge_pod_warning,
    pod_blocked,
    pod_state,
)
from runwake_processor.fold.runs import RunContext, RunStatus, merge_run, run_context, run_status
from runwake_processor.fold.tasks import TaskStatus, merge_task, task_status
from runwake_processor.fold.triggers import (
    attempt_trigger,
    run_trigger,
    task_trigger,
    unclaimed_trigger,
)
from runwake_processor.fold.versions import FOLD_VERSION
from runwake_schemas import (
    OUTCOMES,
    Change,
    ClusterWarning,
    Envelope,
    PodEvent,
    RunEvent,
    State,
    TaskEvent,
    Trigger,
    WarningEvent,
)

DUPLICATE = "duplicate"
NO_POD_YET = datetime.min.replace(tzinfo=UTC)

E = TypeVar("E", bound=Envelope)


class RunAggregate(PodAssignment):
    """Pods and tasks may come before their run; they make no changes until it has come.

    `changes`, `expelled_pods` and the `unsaved_` collections grow until their reader clears them.
    """

    def __init__(self, cluster: str, uid: str) -> None:
        super().__init__()
        self.cluster, self.uid = cluster, uid
        self.namespace = ""
        self.facts: RunFacts | None = None
        self.status: RunStatus | None = None
        self.context = RunContext()
        self.task_counts: Counter[State] = Counter()
        self.changes: list[Change] = []
        self.is_stored = self.unsaved_run = False
        self.unsaved_tasks: set[str] = set()
        self.unsaved_pods: set[Attempt] = set()
        self.expelled_pods: set[str] = set()
        self._pod_namespaces: set[str] = set()
        self._newest_pod_at = NO_POD_YET

    def restore(
        self, run: RunFacts | None, tasks: Iterable[TaskFacts], pods: Iterable[PodFacts]
    ) -> None:
        if run and run.view:
            self.facts, self.namespace = run, run.namespace
            self.status, self.context = run_status(run, run.view), run_context(run, run.view)
        for facts in tasks:
            self.task(facts.view.id).facts = facts
            self.assign_by_name(facts.view.id, facts.pods)
        for pod in pods:
            attempt = self.pods[pod.uid] = Attempt(pod)
            self._pod_namespaces.add(pod.namespace)
            self._newest_pod_at = max(self._newest_pod_at, created_at(pod))
            self.index(attempt)
            self.place(attempt, self.context.unmarked_pods)
        for task in list(self.tasks.values()):
            self._derive(task)
        self.mark_saved()

    def mark_saved(self) -> None:
        self.is_stored, self.unsaved_run = True, False
        self.unsaved_tasks.clear()
        self.unsaved_pods.clear()
        self.expelled_pods.clear()

    def apply_run(self, event: RunEvent) -> str | None:
        """Each `apply_` method returns why its event was dropped, or None."""
        facts = self.facts or RunFacts(
            self.cluster,
            self.uid,
            event.namespace,
            event.name,
            event.time,
            fold_version=FOLD_VERSION,
        )
        if not facts.accept(event, event.version):
            return DUPLICATE
        if event.restated:
            event = self._no_backfill(event)
        self._expel_foreign_pods(facts, event)
        merge_run(facts, event)
        assert facts.view
        self.facts, self.namespace, self.unsaved_run = facts, facts.namespace, True
        before, now = self.status, run_status(facts, facts.view)
        context_before, self.context = self.context, run_context(facts, facts.view)
        self.status = now
        # A run starts before its tasks, and never ends ahead of them.
        if now.state not in OUTCOMES:
            self._announce_run(event, before, now)
        if before is None or self.context != context_before:
            if self.context.unmarked_pods != context_before.unmarked_pods:
                self._move(self.pods.values())
            for _, task in sorted(self.tasks.items()):
                self._update(task, event, first=before is None)
        if now.state in OUTCOMES:
            self._announce_run(event, before, now)
        return None

    def apply_task(self, event: TaskEvent) -> str | None:
        task, version = self.task(event.data.id), event.version
        if task.facts and version <= task.facts.version:
            return DUPLICATE
        if event.restated:
            event = self._no_backfill(event)
        self.namespace = self.namespace or event.namespace
        task.facts = merge_task(task.facts, event, version)
        for other in self._move(self.assign_by_name(task.id, event.data.pods)):
            if other is not task:
                self._update(other, event)
        self.unsaved_tasks.add(task.id)
        self._update(task, event)
        return None

    def apply_pod(self, event: PodEvent) -> str | None:
        if self.facts and event.namespace != self.facts.namespace:
            self._pod_namespaces.add(event.namespace)
            self._expel_foreign_pods(self.facts, event)
            return "other_namespace"
        attempt = self.pods.get(event.subject)
        if attempt and event.restated:
            event = self._no_backfill(event)
        if attempt is None:
            self._pod_namespaces.add(event.namespace)
            facts = PodFacts(self.cluster, event.subject, event.namespace, event.name, event.time)
            attempt = self.pods[event.subject] = Attempt(facts)
        if not attempt.facts.accept(event, event.version):
            return DUPLICATE
        mark_before, state_before = attempt.mark, pod_state(attempt.facts)[0]
        transition = merge_pod(attempt.facts, event)
        self.unsaved_pods.add(attempt)
        if transition == "seen" or attempt.mark != mark_before:
            self.index(attempt)
            for other in self._move([attempt]):
                if other.id != attempt.task_id:
                    self._update(other, event)
        if transition == "seen":
            self.unsaved_run |= self.refusal() is not None
            self._newest_pod_at = max(self._newest_pod_at, created_at(attempt.facts))
        return self._tell(event, attempt, state_before, transition)

    def apply_warning(self, event: WarningEvent) -> str | None:
        attempt = self.pods.get(event.subject)
        facts = attempt.facts if attempt else self.facts if event.subject == self.uid else None
        if facts is None:
            return "other"
        if event.version <= facts.warning_version:
            return DUPLICATE
        facts.warning_version = event.version
        if attempt is None:
            facts.warning, self.unsaved_run = event.data, True
            return None
        self.unsaved_pods.add(attempt)
        state_before = pod_state(attempt.facts)[0]
        return self._tell(
            event, attempt, state_before, merge_pod_warning(attempt.facts, event.data)
        )

    def refusal(self) -> ClusterWarning | None:
        """The run's last warning that a pod was not created, unless one was created since."""
        warning = self.facts.warning if self.facts else None
        return warning if warning and warning.last_at >= self._newest_pod_at else None

    def _tell(
        self, event: Envelope, attempt: Attempt, state_before: State, transition: str
    ) -> str | None:
        if attempt.task_id is not None:
            task = self.tasks[attempt.task_id]
            task.attempts.note_change(attempt)
            told = self._update(task, event, attempt, transition)
        else:
            previous = None if transition == "seen" else state_before
            told = self._announce_pod(event, attempt, previous, transition)
        if told:
            return None
        return "no_news_for_task" if transition in ACTIONABLE else transition

    def _no_backfill(self, event: E) -> E:
        """A restated object may be old, but any difference from what is known of it is news."""
        if self.facts is None:
            return event
        self.facts.note("restated")
        self.unsaved_run = True
        return replace(event, backfill=False)

    def _expel_foreign_pods(self, run: RunFacts, event: Envelope) -> None:
        """Anybody can name any uid as a pod's owner, but an owner is never in another namespace."""
        if self._pod_namespaces <= {run.namespace}:
            return
        self._pod_namespaces = {run.namespace}
        run.note("foreign_pod")
        self.unsaved_run = True
        foreign = [pod for pod in self.pods.values() if pod.facts.namespace != run.namespace]
        changed = {task.id: task for attempt in foreign for task in self.expel(attempt)}
        self.unsaved_pods.difference_update(foreign)
        self.expelled_pods.update(attempt.facts.uid for attempt in foreign)
        for _, task in sorted(changed.items()):
            self._update(task, event)

    def _move(self, attempts: Iterable[Attempt]) -> list[TaskAggregate]:
        changed: dict[TaskAggregate, None] = {}
        for attempt in attempts:
            for task in self.place(attempt, self.context.unmarked_pods):
                changed[task] = None
                self.unsaved_pods.add(attempt)
        return sorted(changed, key=lambda task: task.id)

    def _derive(self, task: TaskAggregate) -> TaskStatus | None:
        """Bring a task's status up to date, and return the one that it had."""
        before, now = task.status, None
        if not task.facts and not task.attempts.ordered:
            del self.tasks[task.id]
        else:
            standing = task.attempts.weigh(task.facts, self.context, self.unsaved_pods)
            now = task_status(task.facts, len(task.attempts.ordered), standing, self.context)
        if now != before:
            task.status = now
            self.unsaved_tasks.add(task.id)
            if not (before and now and before.state == now.state):
                self.unsaved_run = True
                if before:
                    self.task_counts[before.state] -= 1
                if now:
                    self.task_counts[now.state] += 1
        return before

    def _update(
        self,
        task: TaskAggregate,
        event: Envelope,
        attempt: Attempt | None = None,
        transition: str = "",
        first: bool = False,
    ) -> bool:
        """Derive a task, and announce what is news. Returns whether there was any."""
        before = self._derive(task)
        now = task.status
        if first:
            before = None
            self.unsaved_tasks.add(task.id)
        if now is None or self.facts is None:
            return False
        trigger = task_trigger(before, now)
        if trigger is None and attempt and transition in ACTIONABLE:
            trigger = attempt_trigger(transition, attempt, now)
        if trigger is None:
            return False
        change = self._announce(event, "task", task.id, trigger, before, now.state)
        change.task_id, change.task_name = task.id, task_name(task, self.facts.name)
        change.reason, change.blocked = now.reason, now.blocked
        change.message = now.blocked.message if now.blocked else now.disagreement or now.message
        change.final &= not now.provisional
        change.cached, change.repeats = now.cached, now.repeats
        change.started_at, change.finished_at = now.started_at, now.finished_at
        if attempt:
            change.pod = attempt.facts.name
            if trigger == "repeat":
                change.message = f"a repeat of this finished task: {pod_state(attempt.facts)[0]}"
        return True

    def _announce_run(self, event: RunEvent, before: RunStatus | None, now: RunStatus) -> None:
        if trigger := run_trigger(before, now):
            change = self._announce(event, "run", "", trigger, before, now.state)
            change.reason, change.message = now.reason, now.disagreement or now.message

    def _announce_pod(
        self, event: Envelope, attempt: Attempt, previous: State | None, transition: str
    ) -> bool:
        trigger = unclaimed_trigger(transition, attempt)
        if trigger is None or self.facts is None:
            return False
        pod = attempt.facts
        state, reason = pod_state(pod)
        change = self._announce(event, "pod", pod.uid, trigger, None, state)
        change.previous = previous
        change.pod, change.reason, change.blocked = pod.name, reason, pod_blocked(pod)
        cause = change.blocked or pod.outcome
        change.message, change.final = cause.message if cause else None, False
        return True

    def _announce(
        self,
        event: Envelope,
        subject: Literal["run", "task", "pod"],
        identity: str,
        trigger: Trigger,
        before: RunStatus | TaskStatus | None,
        state: State,
    ) -> Change:
        facts = self.facts
        assert facts and facts.view
        facts.sequence += 1
        self.unsaved_run = True
        change = Change(
            id=xxh3_128_hexdigest(f"{event.id}/{subject}/{identity}".encode()),
            time=event.time,
            sequence=facts.sequence,
            cluster=self.cluster,
            namespace=facts.namespace,
            run_uid=self.uid,
            run_name=facts.name,
            run_attempt=len(facts.reopened) + 1,
            engine=facts.view.engine,
            subject=subject,
            trigger=trigger,
            previous=before.state if before else None,
            state=state,
            reason=None,
            message=None,
            final=state in OUTCOMES,
            backfill=event.backfill,
            event_id=event.id,
            run_created_at=facts.view.created_at or facts.first_seen_at,
            pipeline=facts.view.pipeline,
            labels=facts.view.labels,
        )
        self.changes.append(change)
        return change
