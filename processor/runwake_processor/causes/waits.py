"""What holds a run that has not ended. It is said at once; a finding follows if it lasts."""

from collections.abc import Iterator

from runwake_processor.causes import phrases
from runwake_processor.causes.model import Cause, Work, unfinished_works
from runwake_processor.causes.suspects import Basis, suspects_in
from runwake_processor.query.evidence import Evidence
from runwake_processor.wording import QUEUEING, block_in_words, delay_in_words
from runwake_schemas import OUTCOMES


def waiting(evidence: Evidence) -> Cause:
    run, whole = evidence.run, Work(evidence.run, evidence.run)
    if run.unreadable:
        summary = "the run's object can't be understood, so this is its last known state"
        return whole.cause("unreadable", "unreadable", summary, run.unreadable)
    if run.state == "suspended":
        asked = f", as {run.requested_by} asked," if run.requested_by else ""
        summary = f"the run is suspended{asked} until it is resumed"
        return whole.cause("suspended", "suspended", summary, run.message)
    works, counts = open_works(evidence), evidence.task_counts()
    for troubles in (_blocks, _crashes, _stragglers, _queues):
        if cause := next(troubles(works), None):
            return cause
    if is_at_work(counts):
        return whole.cause(run.state, None, "the run is running", run.message)
    if cause := next(delays(works), None) or (
        None if "pending" in counts else _last_loss(evidence)
    ):
        return cause
    if run.queued:
        summary = "the run is queued, and has not started yet"
        return whole.cause(run.state, "queued", summary, run.message)
    summary = "the run has not started yet" if run.state == "pending" else "the run is running"
    if not (counts or any(work.pod for work in works)):
        summary += ", and has no pod"
    return whole.cause(run.state, None, summary, run.message)


def is_at_work(task_counts: dict[str, int]) -> bool:
    return bool(task_counts.get("running"))


def open_works(evidence: Evidence) -> list[Work]:
    return [
        each for each in unfinished_works(evidence, evidence.run) if each.run.state not in OUTCOMES
    ]


def delays(works: list[Work]) -> Iterator[Cause]:
    for work in works:
        if work.pod and (delay := work.pod.delay) and delay.cause != "sidecar":
            doing = delay_in_words(delay.cause, delay.container, delay.ended)
            yield work.cause(work.top.state, None, f"{work.name} {doing} (node {work.pod.node})")


def _live(works: list[Work]) -> Iterator[Work]:
    """A task whose pod has ended may wait for its next one."""
    for work in works:
        if not (work.pod and work.pod.finished_at):
            yield work
        elif work.task:
            yield work._replace(pod=None)


def _blocks(works: list[Work]) -> Iterator[Cause]:
    for work in _live(works):
        block, crash = work.block, work.pod and work.pod.crash
        if block and block.cause not in QUEUEING and not (block.cause == "crash_loop" and crash):
            summary = f"{work.name} is {phrases.blocked(block)}"
            yield work.cause("blocked", block.cause, summary, block.message)


def _crashes(works: list[Work]) -> Iterator[Cause]:
    """One plain restart that held is not worth telling."""
    for work in _live(works):
        if (pod := work.pod) and (crash := pod.crash):
            is_grave, repeats = crash.reason == "out_of_memory", pod.blocked or pod.restarts > 1
            if is_grave or repeats or not pod.restarts:
                now = "waits to be restarted" if pod.blocked else "its pod is still running"
                summary = f"{work.name} {phrases.crashed(work, crash)}, and {now}"
                reason = "crash_loop" if repeats and not is_grave else crash.reason
                kind = "blocked" if pod.blocked else work.top.state
                yield work.cause(kind, reason, summary, crash.message, end=crash)


def _stragglers(works: list[Work]) -> Iterator[Cause]:
    for work in works:
        if (pod := work.pod) and (delay := pod.delay) and delay.cause == "sidecar":
            doing = delay_in_words(delay.cause, delay.container, delay.ended)
            end = phrases.exit_of(pod, pod.reason or "error") if pod.state == "failed" else None
            failure = f"{phrases.ended_in_full(work, end)}, but " if end else ""
            reason = end.reason if end else "sidecar"
            yield work.cause("blocked", reason, f"{work.name} {failure}{doing}", end=end)


def _queues(works: list[Work]) -> Iterator[Cause]:
    for work in _live(works):
        if block := work.block:
            summary = f"{work.name} waits for its turn: {block_in_words(block.cause)}"
            yield work.cause("blocked", "queued", summary, block.message)


def _last_loss(evidence: Evidence) -> Cause | None:
    """With nothing at work, the last failure is what the engine has yet to act on."""
    losses = [
        suspect
        for work in unfinished_works(evidence, evidence.run)
        # Between two tasks, a helper pod's old failure says nothing.
        if work.task or not work.run.task_counts
        for suspect in suspects_in(work)
        if suspect.basis in (Basis.FAILED, Basis.CRASHED) and not (suspect.role or work.run.role)
    ]
    if not losses:
        return None
    cause = max(losses, key=lambda each: (each.at, each.cause.summary)).cause
    cause.kind = evidence.run.state
    cause.summary += " The run is still open, and none of its tasks is running."
    return cause
