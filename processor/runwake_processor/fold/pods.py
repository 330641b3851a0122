"""A pod's state, and whether a transition is one that anybody could act on.

An exit seen before any request for deletion is final. A pod that ended because it was being
deleted is terminated, whatever its exit code.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runwake_processor.fold.facts import NEVER, EarlierRequests, Outcome, PodFacts
from runwake_schemas import (
    KILL_CODES,
    LIST_LIMIT,
    MADE_UP_EXIT,
    Blocked,
    ClusterWarning,
    Exit,
    Mark,
    Pod,
    PodEvent,
    State,
)

Actionable = Literal["seen", "started", "outcome", "blocked", "restart", "deleting"]
ACTIONABLE = frozenset({"seen", "started", "outcome", "blocked", "restart", "deleting"})

KILL_REASONS = ("evicted", "deadline", "node_lost")
STAGE_NOISE = {
    "created": "other",
    "scheduled": "scheduled",
    "initializing": "init_progress",
    "starting": "container_creating",
    "started": "other",
}


class Delay(Struct):
    """What a pod waits for that is no fault, unless it lasts.

    `container` is the init container or sidecar that runs, and `ended` the one that it outlives.
    """

    cause: Literal["creation", "init", "sidecar"]
    since: datetime
    container: str | None = None
    ended: str | None = None


def merge_pod(facts: PodFacts, event: PodEvent) -> str:
    """Returns an Actionable word, or else the reason why the transition is dropped."""
    before, view, block_before = facts.view, event.data, _block(facts)
    first = facts.first_version == NEVER
    had_outcome, had_started, was_deleting = facts.outcome, facts.started, facts.deletion
    if first:
        facts.first_version = facts.version
    if view is not None:
        _take_view(facts, view, event)
        _track_block(facts, block_before, event.time)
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
    if not same_block(block_before, _block(facts)):
        return "blocked"
    return _progress(before, view) if before and view else "other"


def merge_pod_warning(facts: PodFacts, warning: ClusterWarning) -> str:
    """Returns the same words. A warning counts only for a pod that is still being created."""
    if facts.view is None or facts.outcome or not _is_being_created(facts.view):
        return "after_outcome" if facts.outcome else "other"
    before, facts.warning = _block(facts), warning
    _track_block(facts, before, warning.first_at)
    return "same_cause" if same_block(before, _block(facts)) else "blocked"


def _is_being_created(view: Pod) -> bool:
    return view.stage not in ("initializing", "started") and not (view.blocked or view.exit)


def _block(facts: PodFacts) -> Blocked | None:
    if warning := facts.warning:
        return Blocked(warning.cause, None, warning.message)
    return facts.view.blocked if facts.view else None


def _track_block(facts: PodFacts, before: Blocked | None, time: datetime) -> None:
    if block := _block(facts):
        facts.last_block = block
        if not same_block(before, block):
            facts.blocked_since = time
    elif facts.last_block or before:
        facts.blocked_since = None
        # A pod that is being ended stops showing what it waited for.
        ending = facts.deletion or (facts.view and facts.view.exit)
        got_past = facts.started and before is not None and before.cause != "crash_loop"
        facts.last_block = facts.last_block or before if ending and not got_past else None


def _take_view(facts: PodFacts, view: Pod, event: PodEvent) -> None:
    before = facts.view
    if before and before.mark and view.mark != before.mark:
        view = replace(view, mark=_merged_mark(before.mark, view.mark))
    if before and before.crash and not view.crash:
        view = replace(view, crash=before.crash)
    if before and before.requests is not None and before.admitted_at:
        _track_resize(facts, before.requests, view, event.time)
    facts.view = view
    if view.stage == "starting" and before and before.stage == "initializing":
        facts.preparing_since = event.time
    elif view.node and not (before and before.node and before.admitted_at == view.admitted_at):
        facts.preparing_since = view.admitted_at or event.time
    if view.stage == "started":
        facts.started = True
        facts.started_at = facts.started_at or view.started_at
    if facts.warning and not _is_being_created(view):
        facts.warning = None
    if view.deletion:
        facts.deletion = facts.deletion or view.deletion
    elif view.exit is None and event.action != "DELETED":
        # Only after a restore of the cluster can a pod have been deleted or terminated before.
        facts.deletion = None
        if facts.outcome and facts.outcome.state == "terminated":
            facts.outcome = None
    if view.exit and facts.outcome is None:
        facts.outcome = _outcome(facts, view, view.exit, before is None, event.time)
    elif view.exit and facts.outcome and _is_explained_by(facts.outcome, view):
        facts.outcome = replace(facts.outcome, reason=view.exit.reason, message=view.exit.message)


def _is_explained_by(outcome: Outcome, view: Pod) -> bool:
    """A kubelet may report the kill of a container first, and only then why it killed it."""
    was_killed = outcome.state == "failed" and outcome.reason == "error"
    # Events from before containers were named must fold as they did then.
    return bool(
        was_killed
        and outcome.container
        and view.exit
        and view.exit.reason in KILL_REASONS
        and not view.disruption
    )


def _track_resize(facts: PodFacts, before: dict[str, float], view: Pod, time: datetime) -> None:
    if view.requests != before and view.requests is not None and view.exit is None:
        earlier = facts.resizes
        if len(earlier) >= LIST_LIMIT:  # The last stretch grows, so that the facts do not.
            facts.resizes = (*earlier[:-1], replace(earlier[-1], until=time))
        else:
            facts.resizes += (
                EarlierRequests(before, earlier[-1].until if earlier else None, time),
            )


def _merged_mark(before: Mark, now: Mark | None) -> Mark:
    """A pod that loses its labels keeps its task, and what was once said of it."""
    if now is None:
        return before
    return Mark(
        task_id=before.task_id or now.task_id,
        task_name=before.task_name or now.task_name,
        alias=before.alias or now.alias,
        rerun=before.rerun or now.rerun,
        stand_in=before.stand_in or now.stand_in,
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
        if reason in ("completed", "error", "out_of_memory", MADE_UP_EXIT):
            reason = "deleted"
    at, words = end.finished_at or seen_at, end.termination_message
    return Outcome(state, reason, at, facts.version, end.message, end.code, end.container, words)


def _ended_before(requested_at: datetime, end: Exit, first_sight: bool) -> bool:
    """For an exit that is first seen on a pod that is being deleted."""
    if end.reason == MADE_UP_EXIT:
        return False
    if end.finished_at is None:
        return first_sight and end.code not in KILL_CODES
    # The kubelet's closing delete moves the time of the request to after the kill.
    killed = end.code in KILL_CODES and end.reason == "error"
    return end.finished_at < requested_at and not killed


def _progress(before: Pod, view: Pod) -> str:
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
    blocked = _block(facts)
    return "running" if facts.started else "pending", blocked.cause if blocked else None


def pod_blocked(facts: PodFacts) -> Blocked | None:
    live = facts.outcome is None and facts.untracked is None
    return _block(facts) if live else None


def pod_delay(facts: PodFacts) -> Delay | None:
    view = facts.view
    if view is None or facts.deletion or facts.deleted_at or facts.untracked:
        return None
    if straggler := view.straggler:
        since = straggler.since or (facts.outcome.at if facts.outcome else created_at(facts))
        return Delay("sidecar", since, straggler.container, straggler.ended)
    if facts.started or facts.outcome or not view.node or _block(facts):
        return None
    since = facts.preparing_since or created_at(facts)
    return Delay("init" if view.stage == "initializing" else "creation", since, view.init_container)


def created_at(facts: PodFacts) -> datetime:
    return (facts.view and facts.view.created_at) or facts.first_seen_at
