"""Why a run is as it is, in plain words. Pure: it says only what the evidence shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec import Struct

from runwake_processor.query.views import Blocked, Gap, Pod, Run, Schedule, Task
from runwake_processor.wording import moment

# The garbage collector works through an owner's runs at a limited rate.
OWNER_LEAD = timedelta(minutes=10)
# Owners and runs come by separate watches, so the owner's deletion may be seen second.
OWNER_LAG = timedelta(seconds=5)

PHRASES = {
    "out_of_memory": "ran out of memory",
    "evicted": "was evicted",
    "preempted": "was preempted",
    "deadline": "passed its deadline",
    "node_lost": "lost its node",
    "deleted": "was deleted",
    "pod_deleted": "lost its pod",
    "vanished": "lost its pod",
    "rejected": "finished, but its engine rejected the result",
}


class Cause(Struct):
    """`summary` is the answer, and `message` the cluster's own words. `notes` qualify it."""

    kind: str
    summary: str
    message: str | None = None
    task_id: str | None = None
    task_name: str | None = None
    pod: str | None = None
    notes: list[str] = []


@dataclass(frozen=True)
class Evidence:
    run: Run
    task: Task | None
    unclaimed_pods: list[Pod]
    owner: Schedule | Run | None
    gaps: list[Gap]


def explain(evidence: Evidence) -> Cause:
    run = evidence.run
    if run.state == "failed":
        cause = _failed(evidence)
    elif run.state == "terminated":
        cause = _terminated(evidence)
    elif run.state == "succeeded":
        cause = Cause("succeeded", "The run succeeded.")
    elif run.state == "untracked":
        why = _words(run.untracked or run.reason)
        summary = f"The run is out of runwake's sight ({why}). It may still be running."
        cause = Cause("untracked", summary)
    else:
        cause = _unfinished(evidence)
    cause.notes = list(_notes(evidence, cause))
    return cause


def _failed(evidence: Evidence) -> Cause:
    run, task = evidence.run, evidence.task
    if task and task.state in ("failed", "terminated"):
        pod = task.attempts[-1] if task.attempts else None
        summary = f"Task {task.name} {_ending(task.reason, pod)}"
        if len(task.attempts) > 1:
            summary += f" on attempt {len(task.attempts)}"
        if (others := run.task_counts.get("failed", 0) - 1) > 0:
            summary += f"; {others} more {'task' if others == 1 else 'tasks'} failed"
        return _about(task, pod, "task_failed", f"{summary}.", task.message or run.message)
    if task and (repeats := [pod for pod in task.attempts if pod.repeat]):
        pod = next((pod for pod in repeats if pod.state == "failed"), repeats[-1])
        summary = f"Task {task.name} had succeeded, but the engine ran it again as pod {pod.name}"
        if pod.state in ("failed", "terminated"):
            summary += f", and that repeat {_ending(pod.reason, pod)}"
        return _about(task, pod, "repeat", f"{summary}.", pod.message or run.message)
    if task and task.disagreement:
        summary = f"Task {task.name} succeeded, but the engine later counted it as failed."
        return _about(task, None, "disagreement", summary, task.disagreement)
    for pod in evidence.unclaimed_pods:
        if pod.state == "failed":
            summary = f"Pod {pod.name}, which belongs to no task, {_ending(pod.reason, pod)}."
            return Cause("pod_failed", summary, pod.message or run.message, pod=pod.name)
    return Cause("failed", f"The run {_ending(run.reason, None)}.", run.message)


def _terminated(evidence: Evidence) -> Cause:
    run, owner = evidence.run, evidence.owner
    if run.reason == "vanished":
        summary = "The run's object disappeared while runwake was not watching"
        if gap := _gap_around(run.finished_at, evidence.gaps):
            start = f"between {moment(gap.since)} and" if gap.since else "before"
            summary += f", {start} {moment(gap.until)}"
        return Cause("vanished", f"{summary}. Its real outcome is unknown.")
    if run.reason == "deleted" and owner and _went_with(run, owner):
        role = "schedule" if isinstance(owner, Schedule) else "parent run"
        summary = f"The run was deleted together with its {role} {owner.name} before it finished."
        return Cause("deleted_with_owner", summary)
    if run.reason == "deleted":
        return Cause("deleted", "The run was deleted before it finished.")
    if run.reason == "cancelled":
        return Cause("cancelled", "The run was asked to stop before it finished.", run.message)
    return Cause("stopped", "The engine ended the run, and does not say who asked.", run.message)


def _unfinished(evidence: Evidence) -> Cause:
    run, task = evidence.run, evidence.task
    if run.unreadable:
        summary = "The run's object can't be understood, so this is its last known state."
        return Cause("unreadable", summary, run.unreadable)
    if run.state == "suspended":
        return Cause("suspended", "The run is suspended until it is resumed.", run.message)
    if task and task.blocked:
        summary = f"Task {task.name} {_block(task.blocked)}."
        last = task.attempts[-1] if task.attempts else None
        return _about(task, last, "blocked", summary, task.blocked.message)
    for pod in evidence.unclaimed_pods:
        if pod.blocked:
            summary = f"Pod {pod.name}, which belongs to no task, {_block(pod.blocked)}."
            return Cause("blocked", summary, pod.blocked.message, pod=pod.name)
    summary = "The run has not started yet." if run.state == "pending" else "The run is running."
    return Cause(run.state, summary, run.message)


def _notes(evidence: Evidence, cause: Cause) -> Iterator[str]:
    run, task, owner = evidence.run, evidence.task, evidence.owner
    if run.disagreement:
        yield f"That outcome stands, though the engine later said: {run.disagreement}"
    if task and task.id != cause.task_id:
        if task.state == "failed":
            retry = ", and the engine may retry it" if task.provisional else ""
            yield f"Task {task.name} {_ending(task.reason, None)}{retry}."
        elif task.repeats:
            yield f"Task {task.name} was run again after it had succeeded."
    if cause.kind == "vanished" and owner and _went_with(run, owner):
        yield f"Its owner, {owner.kind} {owner.name}, went at about the same time."
    if run.attempt > 1:
        yield f"This is attempt {run.attempt} of the run; the earlier ones are in its history."
    if run.partial:
        yield "Task detail is partial: the engine keeps it outside the run's object."
    if run.unreadable and cause.kind != "unreadable":
        yield f"The object's newest version can't be understood: {run.unreadable}"
    if run.untracked and cause.kind != "untracked":
        yield f"The run is no longer tracked ({_words(run.untracked)})."
    if evidence.gaps and cause.kind != "vanished":
        yield "runwake was not watching for part of this run, so its history may have holes."


def _about(task: Task, pod: Pod | None, kind: str, summary: str, message: str | None) -> Cause:
    return Cause(kind, summary, message, task.id, task.name, pod.name if pod else None)


def _ending(reason: str | None, pod: Pod | None) -> str:
    if reason in PHRASES:
        return PHRASES[reason]
    if pod and pod.exit_code:
        return f"failed with exit code {pod.exit_code}"
    return "failed" if reason in (None, "error") else f"failed ({_words(reason)})"


def _block(blocked: Blocked) -> str:
    detail = f" ({blocked.detail})" if blocked.detail else ""
    return f"is blocked: {_words(blocked.cause)}{detail}"


def _went_with(run: Run, owner: Schedule | Run) -> bool:
    went = run.deletion_requested_at or run.deleted_at
    owner_went = owner.deletion_requested_at or owner.deleted_at
    return bool(went and owner_went and -OWNER_LAG <= went - owner_went <= OWNER_LEAD)


def _gap_around(time: datetime | None, gaps: list[Gap]) -> Gap | None:
    """The list that closes a gap is what finds a run missing."""
    return min(gaps, key=lambda gap: abs(gap.until - time), default=None) if time else None


def _words(reason: str | None) -> str:
    return (reason or "unknown").replace("_", " ")
