"""What in one task or pod could have failed its run, and how strong that evidence is."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from runwake_processor.causes import phrases
from runwake_processor.causes.model import Cause, Work
from runwake_processor.query.views import Pod, Task
from runwake_processor.wording import QUEUEING, block_in_words
from runwake_schemas import KILL_CODES, MADE_UP_EXIT, Exit, Role

INTERRUPTIONS = ("evicted", "preempted", "node_lost")
# What engines quote of a pod that runwake did not see, or saw only as failed.
QUOTED_REASONS = {
    "OOMKilled": "out_of_memory",
    "The node was low on resource": "evicted",
    "Pod ephemeral local storage usage exceeds": "evicted",
    "imminent node shutdown": "node_lost",
}


class Basis(Enum):
    """From the strongest to the weakest."""

    FAILED = auto()
    """A task or child run failed."""
    CRASHED = auto()
    """A container or a pod of no task failed. Its run may well have survived that."""
    DISPUTED = auto()
    """A task succeeded, yet the engine ran it again or counted it as failed."""
    BLOCKED = auto()
    """It never got to run."""
    REMOVED = auto()
    """Its pod was deleted, perhaps only by the controller that gave up on the run."""


@dataclass
class Suspect:
    """`began` is when its first pod was created."""

    basis: Basis
    cause: Cause
    at: datetime
    began: datetime
    role: Role | None = None


def suspects_in(work: Work) -> Iterator[Suspect]:
    task, pod = work.task, work.pod
    first = task.attempts[0].created_at if task and task.attempts else task and task.started_at

    def suspect(basis: Basis, cause: Cause, at: datetime | None) -> Suspect:
        at = at or (task and task.finished_at) or work.run.finished_at or work.run.updated_at
        return Suspect(basis, cause, at, first or work.run.created_at, task.role if task else None)

    if task and task.state == "succeeded":
        if dispute := _dispute(work, task):
            yield suspect(Basis.DISPUTED, dispute, None)
        elif pod and pod.crash and pod.phase == "Failed":
            yield suspect(Basis.CRASHED, crash_cause(work, pod.crash), pod.crash.finished_at)
        return
    at, reason = pod.finished_at if pod else None, _failure_reason(work)
    if pod and (crash := pod.crash) and _crash_tells_more(pod):
        basis = Basis.FAILED if reason and task and pod.state != "terminated" else Basis.CRASHED
        yield suspect(basis, crash_cause(work, crash, reason), crash.finished_at)
    elif reason:
        yield suspect(Basis.FAILED if task else Basis.CRASHED, _failure(work, reason), at)
    elif task and (block := work.block) and block.cause not in QUEUEING:
        summary = f"{work.name} could not start: {block_in_words(block.cause, block.detail)}"
        cause = work.cause("task_failed", block.cause, summary, block.message)
        yield suspect(Basis.BLOCKED, cause, at)
    elif task and task.reason in ("deleted", "vanished"):
        yield suspect(Basis.REMOVED, _failure(work, "pod_deleted"), at)


def _failure_reason(work: Work) -> str | None:
    subject = work.task or work.pod
    if subject is None or not (subject.state == "failed" or subject.reason in INTERRUPTIONS):
        return None
    reason = subject.reason or "error"
    if reason in ("error", "rejected"):
        return quoted_reason(subject.message) or reason
    return reason


def quoted_reason(message: str | None) -> str | None:
    return next((why for text, why in QUOTED_REASONS.items() if text in (message or "")), None)


def _crash_tells_more(pod: Pod) -> bool:
    """Than the pod's own end, which may be only a kill, or not have come yet."""
    was_killed = pod.reason == "error" and pod.exit_code in (*KILL_CODES, None)
    is_silent = pod.reason in ("deleted", "vanished", "deadline", "rejected", MADE_UP_EXIT)
    return was_killed or is_silent or pod.finished_at is None


def _failure(work: Work, reason: str) -> Cause:
    task, pod, block = work.task, work.pod, work.block
    end = phrases.exit_of(pod, reason)
    if pod and pod.state != "failed" and reason not in INTERRUPTIONS:
        end = Exit(reason)  # Its exit is only that of a kill, or was no failure.
    summary = f"{work.name} {phrases.ended_in_full(work, end)}"
    if block and reason != block.cause:
        summary += f" while it was {phrases.blocked(block)}"
    texts = (block.message if block else None, task.message if task else None, end.message)
    return work.cause(
        "task_failed" if task else "pod_failed", reason, summary, *texts, work.run.message, end=end
    )


def crash_cause(work: Work, crash: Exit, ended_by: str | None = None) -> Cause:
    summary, reason = f"{work.name} {phrases.crashed(work, crash)}", crash.reason
    if ended_by == "deadline":
        summary, reason = f"{summary}, and then passed its deadline", ended_by
    texts = (crash.message, work.task.message if work.task else None, work.run.message)
    kind = "task_failed" if work.task else "pod_failed"
    return work.cause(kind, reason, summary, *texts, end=crash)


def _dispute(work: Work, task: Task) -> Cause | None:
    if repeats := [pod for pod in task.attempts if pod.repeat]:
        pod = next((pod for pod in repeats if pod.state == "failed"), repeats[-1])
        work, end = work._replace(pod=pod), phrases.exit_of(pod, pod.reason or "error")
        summary = f"{work.name} had succeeded, but the engine ran it again as pod {pod.name}"
        if pod.state == "failed":
            summary += f", and that repeat {phrases.ended(end.reason, end.code)}"
        return work.cause(
            "repeat", "repeated_work", summary, pod.message, work.run.message, end=end
        )
    if task.disagreement:
        summary = f"{work.name} succeeded, but the engine later counted it as failed"
        return work.cause("disagreement", "disagreement", summary, task.disagreement)
    return None
