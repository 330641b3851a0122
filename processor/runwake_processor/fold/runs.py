"""A run's state. It follows its engine, but an outcome stands until the run reopens."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runwake_processor.fold.facts import NEVER, Outcome, RunFacts
from runwake_processor.fold.roll_call import UNKNOWN_ENGINE
from runwake_schemas import OUTCOMES, Run, RunEvent, State, Version, clip

DEFAULT_REASONS = {"succeeded": "completed", "failed": "error", "terminated": "stopped"}
DELETIONS = ("deleted", "vanished")
# A run that started this long before its object was created is a copy, as from a backup.
CLOCK_SKEW = timedelta(minutes=1)


class RunStatus(Struct, frozen=True, gc=False):
    state: State
    reason: str | None
    message: str | None
    attempt: int
    disagreement: str | None
    deleted: bool


class RunContext(Struct, frozen=True, gc=False):
    """All that a task's state takes from its run. When it changes, every task is derived anew."""

    outcome: Outcome | None = None
    untracked: str | None = None
    stop_version: Version | None = None
    deletion_version: Version | None = None
    orphaning: bool = False
    judges_tasks: bool = False
    unmarked_pods: str = "unclaimed"
    reopened: tuple[Version, ...] = ()
    blind: bool = False
    restarted_at: datetime | None = None

    @property
    def attempt_began(self) -> Version:
        return self.reopened[-1] if self.reopened else NEVER


def merge_run(facts: RunFacts, event: RunEvent) -> None:
    view, requested_at = event.data, None
    # An older watcher named no pipeline, and its view differs from any newer one's.
    unchanged = facts.view is not None and (view == facts.view or facts.view.pipeline is None)
    if not (event.restated and unchanged):
        facts.updated_at = event.time
    if view is not None:
        requested_at = view.deletion_requested_at
        if requested_at is None and event.action != "DELETED":
            facts.deletion_version = facts.deletion_requested_at = None
        facts.orphaning = view.orphaning or (facts.orphaning and facts.deletion_version is not None)
        facts.unreadable = view.unreadable
        if view.unreadable is None:
            _follow_engine(facts, view, event)
    if facts.view is None:
        kind = event.resource or "unknown"
        facts.view = view or Run(engine=UNKNOWN_ENGINE, kind=kind, state="pending")
    if facts.deletion_version is None and (requested_at or event.action == "DELETED"):
        facts.deletion_version = facts.version
        facts.deletion_requested_at = requested_at
        reason = "vanished" if event.inferred else "deleted"
        ended_at = requested_at or event.time
        late = requested_at is None and (event.late or event.inferred)
        facts.outcome = facts.outcome or Outcome(
            "terminated", reason, ended_at, facts.version, timing="late" if late else None
        )
    started_at, finished_at = run_span(facts, facts.view)
    if started_at != facts.view.started_at or (facts.outcome and facts.outcome.at != finished_at):
        facts.note("whole_span")


def run_span(facts: RunFacts, view: Run) -> tuple[datetime | None, datetime | None]:
    """From its first start to its end, which different clocks could put before that."""
    start, end = facts.started_at or view.started_at, facts.outcome.at if facts.outcome else None
    return start, max(start, end) if start and end else end


def _end_of(
    facts: RunFacts, view: Run, event: RunEvent, first_sight: bool
) -> tuple[datetime, Literal["late", "unknown"] | None]:
    start, end = view.started_at, view.finished_at
    if end and not (start and end < start):
        return end, None
    if end:  # Spark leaves the end of an earlier try.
        facts.note("whole_span")
    is_copy = start and view.created_at and view.created_at - start > CLOCK_SKEW
    return event.time, "unknown" if first_sight or is_copy else "late" if event.late else None


def _follow_engine(facts: RunFacts, view: Run, event: RunEvent) -> None:
    before, facts.view = facts.view, view
    if view.started_at != facts.started_at:
        starts = (facts.started_at, before.started_at if before else None, view.started_at)
        facts.started_at = min(filter(None, starts), default=None)
    facts.task_per_pod |= view.unmarked_pods == "task_each"
    finished = view.state in OUTCOMES
    if _reopens(facts, view):
        facts.reopened += (facts.version,)
        facts.blind = view.partial
        facts.restarted_at = (
            view.started_at if view.started_at != facts.outcome_started_at else None
        )
        facts.has_run = True
        facts.outcome = facts.stop_version = facts.disagreement = None
    facts.has_run |= view.state == "running"
    outcome = facts.outcome
    reason = view.reason or DEFAULT_REASONS.get(view.state, view.state)
    if outcome is None:
        if view.stop_requested and (not finished or view.state == "terminated"):
            facts.stop_version = facts.stop_version or facts.version
        elif not finished:
            facts.stop_version = None
        if finished and not _deleted_first(view):
            at, timing = _end_of(facts, view, event, before is None)
            facts.outcome = Outcome(
                view.state, reason, at, facts.version, view.message, timing=timing
            )
            facts.outcome_started_at = view.started_at
    elif finished and outcome.reason not in DELETIONS:
        if view.state == outcome.state:
            facts.outcome = replace(outcome, reason=reason, message=view.message)
            facts.disagreement = None
        elif outcome.state == "succeeded":
            facts.disagreement = contrary_verdict(view.phase or view.state, view.message)


def _reopens(facts: RunFacts, view: Run) -> bool:
    if facts.outcome is None or facts.deletion_version is not None:
        return False
    before, now = facts.outcome_started_at, view.started_at
    if (
        view.state not in OUTCOMES
        or (before is not None and now is not None and before != now)
        or (view.state == "succeeded" and facts.outcome.state != "succeeded")
    ):
        return True
    # Its object is back, from a backup of the cluster, and shows how the run really ended.
    if undeleted := facts.outcome.reason in DELETIONS:
        facts.note("undeleted")
    return undeleted


def _deleted_first(view: Run) -> bool:
    """For a deletion and an outcome that are first seen together."""
    requested_at, finished_at = view.deletion_requested_at, view.finished_at
    return requested_at is not None and finished_at is not None and requested_at < finished_at


def contrary_verdict(phase: str, message: str | None) -> str:
    return clip(f"{phase}: {message}" if message else phase)


def run_status(facts: RunFacts, view: Run) -> RunStatus:
    state: State
    if facts.outcome:
        state, reason, message = facts.outcome.state, facts.outcome.reason, facts.outcome.message
    elif facts.untracked:
        state, reason, message = "untracked", facts.untracked, None
    else:
        state = "running" if view.state == "pending" and facts.has_run else view.state
        reason = "unreadable" if facts.unreadable else view.reason or ""
        message = facts.unreadable or view.message
    attempt = len(facts.reopened) + 1
    deleted = facts.deleted_at is not None
    return RunStatus(state, reason or None, message, attempt, facts.disagreement, deleted)


def run_context(facts: RunFacts, view: Run) -> RunContext:
    outcome = facts.outcome
    deleted_unfinished = outcome is not None and outcome.reason in DELETIONS
    return RunContext(
        outcome=outcome and replace(outcome, message=None),
        untracked=facts.untracked,
        stop_version=facts.stop_version,
        deletion_version=facts.deletion_version if deleted_unfinished else None,
        orphaning=facts.orphaning,
        judges_tasks=view.judges_tasks,
        unmarked_pods="task_each" if facts.task_per_pod else view.unmarked_pods,
        reopened=facts.reopened,
        blind=facts.blind,
        restarted_at=facts.restarted_at,
    )
