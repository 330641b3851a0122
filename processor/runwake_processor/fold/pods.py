"""A pod's state, and whether a transition is one that anybody could act on.

An exit seen before any request for deletion is final. A pod that ended because it was being
deleted is terminated, whatever its exit code.
"""

from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from runwake_processor.fold.facts import NEVER, Outcome, PodFacts
from runwake_schemas import Blocked, Exit, Mark, Pod, PodEvent, State

Actionable = Literal["seen", "started", "outcome", "blocked", "restart", "deleting"]
ACTIONABLE = frozenset({"seen", "started", "outcome", "blocked", "restart", "deleting"})

KILL_CODES = (137, 143)
STAGE_NOISE = {
    "created": "other",
    "scheduled": "scheduled",
    "initializing": "init_progress",
    "starting": "container_creating",
    "started": "other",
}


def merge_pod(facts: PodFacts, event: PodEvent) -> str:
    """Returns an Actionable word, or else the reason why the transition is dropped."""
    before, view = facts.view, event.data
    first = facts.first_version == NEVER
    had_outcome, had_started, was_deleting = facts.outcome, facts.started, facts.deletion
    if first:
        facts.first_version = facts.version
    if view is not None:
        _take_view(facts, view, event)
    if facts.outcome is None and facts.deleted_at:
        reason = (facts.view and facts.view.disruption) or (
            "vanished" if event.inferred and not facts.deletion else "deleted"
        )
        facts.outcome = Outcome("terminated", reason, event.time, facts.version)
    if first:
        return "seen"
    if had_outcome and facts.outcome:
        deleting = facts.deletion or facts.deleted_at
        return "deleted_after_outcome" if deleting else "after_outcome"
    if facts.outcome:
        return "outcome"
    if facts.started and not had_started:
        return "started"
    if facts.deletion and not was_deleting:
        return "deleting"
    return _progress(before, view) if before and view else "other"


def _take_view(facts: PodFacts, view: Pod, event: PodEvent) -> None:
    before = facts.view
    if before and before.mark and view.mark != before.mark:
        view = replace(view, mark=_merged_mark(before.mark, view.mark))
    facts.view = view
    if view.stage == "started":
        facts.started = True
        facts.started_at = facts.started_at or view.started_at
    if view.blocked is None:
        facts.blocked_since = None
    elif before is None or not same_block(before.blocked, view.blocked):
        facts.blocked_since = event.time
    if view.deletion:
        facts.deletion = facts.deletion or view.deletion
    elif view.exit is None and event.action != "DELETED":
        # Only after a restore of the cluster can a pod have been deleted or terminated before.
        facts.deletion = None
        if facts.outcome and facts.outcome.state == "terminated":
            facts.outcome = None
    if view.exit and facts.outcome is None:
        facts.outcome = _outcome(facts, view, view.exit, before is None, event.time)


def _merged_mark(before: Mark, now: Mark | None) -> Mark:
    """A pod that loses its labels keeps its task, and what was once said of it."""
    if now is None:
        return before
    return Mark(
        task_id=before.task_id or now.task_id,
        task_name=before.task_name or now.task_name,
        alias=before.alias or now.alias,
        rerun=before.rerun or now.rerun,
        cached=before.cached or now.cached,
        made_claims=now.made_claims or before.made_claims,
    )


def _outcome(facts: PodFacts, view: Pod, end: Exit, first: bool, seen_at: datetime) -> Outcome:
    state: State = "succeeded" if end.reason == "completed" else "failed"
    reason = end.reason
    if view.disruption:
        state = "terminated"
    elif facts.deletion and not _ended_before(facts.deletion.requested_at, end, first):
        state = "terminated"
        if reason in ("completed", "error", "out_of_memory"):
            reason = "deleted"
    return Outcome(state, reason, end.finished_at or seen_at, facts.version, end.message, end.code)


def _ended_before(requested_at: datetime, end: Exit, first_sight: bool) -> bool:
    """For an exit that is first seen on a pod that is being deleted."""
    if end.finished_at is None:
        return first_sight and end.code not in KILL_CODES
    # The kubelet's closing delete moves the time of the request to after the kill.
    killed = end.code in KILL_CODES and end.reason == "error"
    return end.finished_at < requested_at and not killed


def _progress(before: Pod, view: Pod) -> str:
    if not same_block(before.blocked, view.blocked):
        return "blocked"
    if view.restarts > before.restarts:
        return "restart"
    if view.stage != before.stage:
        return STAGE_NOISE[view.stage]
    if view.ready != before.ready:
        return "readiness"
    return "same_cause" if view.blocked != before.blocked else "other"


def same_block(one: Blocked | None, other: Blocked | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.cause == other.cause and one.detail == other.detail


def pod_state(facts: PodFacts) -> tuple[State, str | None]:
    if facts.outcome:
        return facts.outcome.state, facts.outcome.reason
    if facts.untracked:
        return "untracked", facts.untracked
    blocked = facts.view.blocked if facts.view else None
    return "running" if facts.started else "pending", blocked.cause if blocked else None


def pod_blocked(facts: PodFacts) -> Blocked | None:
    live = facts.outcome is None and facts.untracked is None
    return facts.view.blocked if facts.view and live else None


def created_at(facts: PodFacts) -> datetime:
    return (facts.view and facts.view.created_at) or facts.first_seen_at
