"""Derives a task's state. The first of these that is known decides it:

1. the engine's verdict on the task;
2. how its pod ended;
3. the end of its run, which terminates it;
4. what its pod is doing.

Once a task has succeeded, neither the loss of its pod nor a later pod changes that.
"""

from datetime import datetime

from msgspec import Struct

from runwake_processor.fold.attempts import Attempt, Standing
from runwake_processor.fold.facts import Outcome, TaskFacts
from runwake_processor.fold.pods import pod_blocked, pod_state
from runwake_processor.fold.runs import DELETIONS, RunContext, contrary_verdict
from runwake_schemas import (
    KILL_CODES,
    MADE_UP_EXIT,
    OUTCOMES,
    Blocked,
    State,
    Task,
    TaskEvent,
    Version,
)


class TaskStatus(Struct, gc=False):
    state: State
    reason: str | None = None
    message: str | None = None
    finished_at: datetime | None = None
    provisional: bool = False
    disagreement: str | None = None
    blocked: Blocked | None = None
    blocked_since: datetime | None = None
    phase: str | None = None
    cached: bool = False
    made_claims: tuple[str, ...] = ()
    started_at: datetime | None = None
    attempts: int = 0
    repeats: int = 0


def merge_task(facts: TaskFacts | None, event: TaskEvent, version: Version) -> TaskFacts:
    view = event.data
    if facts is None:
        facts = TaskFacts(view, version, version, event.time)
    elif event.restated and view == facts.view:
        facts.version = version
        return facts
    elif view.state != facts.view.state:
        facts.changed_at = event.time
        succeeded = facts.view.state == "succeeded"
        if succeeded or view.state == "succeeded":
            facts.success = facts.view if succeeded else None
            facts.success_version = facts.version
    facts.view, facts.version = view, version
    facts.failed_version = (facts.failed_version or version) if view.state == "failed" else None
    facts.started_at = view.started_at or facts.started_at
    facts.daemon |= view.daemon
    if view.pods and view.pods != facts.pods:
        facts.pods = tuple(dict.fromkeys(facts.pods + view.pods))
    for name in view.rejected:
        rejected = facts.rejected = facts.rejected or {}
        rejected[name] = (rejected.get(name, (version,))[0], version)
    return facts


def task_status(
    facts: TaskFacts | None, attempts: int, standing: Standing, run: RunContext
) -> TaskStatus:
    view = _current_view(facts, run)
    confirmed = _confirmed(facts, view, run)
    if facts and view and (confirmed or view.state in OUTCOMES):
        status = _by_verdict(facts, view, confirmed, standing, run)
        status.finished_at = status.finished_at or facts.changed_at
    else:
        status = _by_pods(facts, view, standing, run)
    status.attempts, status.repeats = attempts, standing.repeats
    if view:
        told = confirmed or view
        status.phase, status.cached, status.made_claims = view.phase, told.cached, told.made_claims
    if leader := standing.success or standing.newest:
        mark = leader.mark
        status.cached |= mark.cached
        status.made_claims = status.made_claims or mark.made_claims
    if status.cached and status.state == "succeeded":
        status.reason = "cached"
    status.started_at = standing.started_at
    if status.started_at is None and facts and status.state != "pending":
        status.started_at = facts.started_at
    return status


def _current_view(facts: TaskFacts | None, run: RunContext) -> Task | None:
    """A reopening resends every task that remains; the engine dropped the others."""
    if facts is None:
        return None
    state = facts.view.state
    # Argo reports a skipped group as one task, and after a retry as the tasks inside it. So an
    # old skipped task shows again only once the run has ended.
    ended_as_skipped = state == "skipped" and run.outcome is not None
    kept = facts.version >= run.attempt_began or (run.blind and state == "succeeded")
    return facts.view if kept or ended_as_skipped else None


def _confirmed(facts: TaskFacts | None, view: Task | None, run: RunContext) -> Task | None:
    if facts is None or view is None:
        return None
    if view.state == "succeeded":
        return view
    return facts.success if facts.success_version >= run.attempt_began else None


def _by_verdict(
    facts: TaskFacts, view: Task, confirmed: Task | None, standing: Standing, run: RunContext
) -> TaskStatus:
    success = standing.success.facts.outcome if standing.success else None
    if confirmed:
        at = success.at if success else confirmed.finished_at
        status = TaskStatus("succeeded", confirmed.reason or "completed", None, at)
        if view is not confirmed and view.state in OUTCOMES:
            status.disagreement = contrary_verdict(view.phase or view.state, view.message)
        return status
    if view.state == "skipped":
        return TaskStatus("skipped", view.reason or "skipped", view.message, view.finished_at)
    asked = _asked_to_end(facts, standing.newest, run)
    # The pod succeeded. If the engine fails the task only because that pod was lost, a repeat
    # failed or the run was stopped afterwards, the work was still done.
    outranks = view.pod_gone or (standing.newest is not None and standing.newest.repeat)
    if success and (outranks or (asked and success.version < asked)):
        disagreement = contrary_verdict(view.phase or view.state, view.message)
        return TaskStatus("succeeded", "completed", None, success.at, False, disagreement)
    last = standing.newest.facts.outcome if standing.newest else None
    if last and last.reason == "vanished":
        last = None  # It says nothing of how the pod ended.
    finished_at = last.at if last else view.finished_at
    if asked and not _failed_by_itself(facts, standing.newest, asked):
        return TaskStatus("terminated", _end_reason(run), view.message, finished_at)
    engine_knows_more = last and last.reason == MADE_UP_EXIT and view.reason not in (None, "error")
    if last and last.state != "succeeded" and last.reason != "error" and not engine_knows_more:
        reason = last.reason if last.reason not in DELETIONS else view.reason or "pod_deleted"
    else:
        reason = view.reason or ("rejected" if last and last.state == "succeeded" else "error")
    message = view.message or (last.message if last else None)
    return TaskStatus(view.state, reason, message, finished_at)


def _asked_to_end(facts: TaskFacts, newest: Attempt | None, run: RunContext) -> Version | None:
    """For a task that failed after its run was stopped or deleted: the version of that request."""
    failed, stop, deletion = facts.failed_version, run.stop_version, run.deletion_version
    if failed and stop and stop <= failed:
        # A task that began after the stop, as an exit handler does, fails on its own account.
        pod = newest.facts if newest else None
        was_open = facts.first_version <= stop or (pod and pod.first_version <= stop)
        if was_open or (pod and pod.outcome and _killed(pod.outcome)):
            return stop
    return deletion if failed and deletion and deletion <= failed else None


def _failed_by_itself(facts: TaskFacts, newest: Attempt | None, asked: Version) -> bool:
    # One event may bring both the stop and the failure. Then a failure with a cause of its own
    # is taken to have come first.
    together = asked == facts.failed_version
    last = newest.facts.outcome if newest else None
    if newest is None or last is None or last.reason == "vanished":
        over = newest is None or last is not None
        return together and over and facts.view.reason is not None and not facts.view.pod_gone
    if last.state != "failed" or _killed(last):
        return False
    return last.version < asked or (together and last.version == newest.facts.first_version)


def _killed(outcome: Outcome) -> bool:
    by_signal = outcome.reason == "error" and outcome.exit_code in KILL_CODES
    return by_signal or outcome.reason == MADE_UP_EXIT


def _by_pods(
    facts: TaskFacts | None, view: Task | None, standing: Standing, run: RunContext
) -> TaskStatus:
    if standing.success and (success := standing.success.facts.outcome):
        provisional = run.judges_tasks and run.outcome is None
        return TaskStatus("succeeded", "completed", None, success.at, provisional)
    newest = standing.newest
    if newest and newest.facts.outcome:
        if not (facts and facts.daemon):
            return _by_outcome(newest.facts.outcome, newest, run)
        newest = None
    pod = newest.facts if newest else None
    if run.outcome:
        if newest is None or not (_is_orphan(newest, run) or run.outcome.state == "succeeded"):
            return TaskStatus("terminated", _end_reason(run), None, run.outcome.at)
    elif run.untracked:
        return TaskStatus("untracked", run.untracked)
    if pod and not (pod.untracked and view and run.outcome is None):
        status = TaskStatus(*pod_state(pod))
        if blocked := pod_blocked(pod):
            status.blocked, status.blocked_since = blocked, pod.blocked_since
        return status
    return TaskStatus(view.state, view.reason, view.message) if view else TaskStatus("pending")


def _by_outcome(outcome: Outcome, attempt: Attempt, run: RunContext) -> TaskStatus:
    if attempt.rejected:
        return TaskStatus("failed", "rejected", None, outcome.at, run.outcome is None)
    state, reason = outcome.state, outcome.reason
    if state == "terminated":
        end, crash = run.outcome, attempt.facts.view.crash if attempt.facts.view else None
        if end and end.reason == "retries_exhausted" and reason == "deleted" and crash:
            # The controller deletes a pod whose container has been restarted too often.
            return TaskStatus("failed", crash.reason, crash.message, outcome.at)
        if (
            end
            and reason in DELETIONS
            and (end.state == "terminated" or end.version < outcome.version)
        ):
            reason = _end_reason(run)
    elif _was_cut_short(outcome, run) and not _is_orphan(attempt, run):
        state, reason = "terminated", _end_reason(run)
    may_retry = run.outcome is None and attempt.task_id != attempt.facts.uid
    return TaskStatus(state, reason, outcome.message, outcome.at, may_retry)


def _was_cut_short(failure: Outcome, run: RunContext) -> bool:
    """Whether a stop or deletion of the run made a pod fail, with no verdict to go by."""
    asked = run.stop_version or run.deletion_version
    if asked is None:
        return False
    if run.outcome and run.outcome.reason == "vanished":
        # Nobody saw whether the run or the pod ended first, so only a kill is blamed on the run.
        unexplained = failure.reason == "error" and failure.exit_code is None
        return _killed(failure) or (unexplained and run.judges_tasks)
    if run.judges_tasks:
        # Engines that judge their tasks kill pods without deleting them.
        return _killed(failure) or asked < failure.version
    return _killed(failure) and asked < failure.version


def _is_orphan(attempt: Attempt, run: RunContext) -> bool:
    view = attempt.facts.view
    return run.orphaning or (view is not None and view.orphaned)


def _end_reason(run: RunContext) -> str:
    if run.outcome and run.outcome.state == "terminated":
        return run.outcome.reason
    return "cancelled" if run.stop_version else "run_ended"
