"""Which differences are worth a change, and what to call them."""

from runwake_processor.fold.attempts import Attempt
from runwake_processor.fold.pods import pod_blocked, same_block
from runwake_processor.fold.runs import RunStatus
from runwake_processor.fold.tasks import TaskStatus
from runwake_schemas import OUTCOMES, Trigger


def run_trigger(before: RunStatus | None, now: RunStatus) -> Trigger | None:
    if before is not None and now.attempt != before.attempt:
        return "reopened"
    if before is None or now.state != before.state:
        return "state"
    if now.disagreement and not before.disagreement:
        return "disagreement"
    if now.reason != before.reason:
        return "reason"
    return "deleted" if now.deleted and not before.deleted else None


def task_trigger(before: TaskStatus | None, now: TaskStatus) -> Trigger | None:
    if before is None or now.state != before.state:
        return "state"
    if not same_block(before.blocked, now.blocked):
        return "blocked" if now.blocked else "unblocked"
    if now.disagreement and not before.disagreement:
        return "disagreement"
    if now.reason != before.reason and now.state in OUTCOMES:
        return "reason"
    return "confirmed" if before.provisional and not now.provisional else None


def attempt_trigger(transition: str, attempt: Attempt, task: TaskStatus) -> Trigger | None:
    """For an actionable pod transition that leaves its task's state as it was."""
    if attempt.repeat:
        return "repeat" if transition in ("seen", "started", "outcome") else None
    if task.state in OUTCOMES and not task.provisional:
        return None
    if transition == "seen":
        return "attempt" if task.attempts > 1 else None
    if transition == "outcome":
        return "deleted" if attempt.facts.deletion or attempt.facts.deleted_at else None
    if transition == "restart":
        return "restart"
    return "deleting" if transition == "deleting" else None


def unclaimed_trigger(transition: str, attempt: Attempt) -> Trigger | None:
    """A pod that belongs to no task is an engine's plumbing: only its troubles are news."""
    pod = attempt.facts
    if pod.outcome:
        ended_now = transition in ("seen", "outcome")
        return "state" if ended_now and pod.outcome.state == "failed" else None
    blocked = pod_blocked(pod) is not None
    if transition == "blocked" or (transition == "seen" and blocked):
        return "blocked" if blocked else "unblocked"
    return None
