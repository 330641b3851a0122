"""What else a reader of a cause should know."""

from collections.abc import Iterator, Sequence
from itertools import islice

from runwake_processor.causes import phrases
from runwake_processor.causes.model import Cause, Work, works_of
from runwake_processor.causes.stops import followed
from runwake_processor.causes.waits import delays, open_works
from runwake_processor.query.evidence import Evidence
from runwake_processor.query.views import Gap, Run
from runwake_processor.wording import moment, words
from runwake_schemas import OUTCOMES

OTHER_WORKS = 2


def notes(evidence: Evidence, cause: Cause, gaps: Sequence[Gap]) -> Iterator[str]:
    run = evidence.run
    if run.disagreement:
        yield f"That outcome stands, though the engine later said: {run.disagreement}"
    yield from islice(_of_other_work(evidence, cause), OTHER_WORKS)
    if cause.kind == "vanished":
        yield from _of_vanishing(evidence, gaps)
    elif run.seen_late and run.finished_at:
        yield f"Its end was seen late. It came at some time before {moment(run.finished_at)}."
    elif run.seen_late:
        yield "When it ended is unknown: its object does not say, and runwake did not see it."
    if run.attempt > 1:
        yield f"This is attempt {run.attempt} of the run; the earlier ones are in its history."
    if run.partial:
        yield "Task detail is partial: the engine keeps it outside the run's object."
    if run.unreadable and cause.kind != "unreadable":
        yield f"The object's newest version can't be understood: {run.unreadable}"
    if run.untracked and cause.kind != "untracked":
        yield f"The run is no longer tracked ({words(run.untracked)})."
    if gaps and cause.kind != "vanished":
        yield "runwake was not watching for part of this run, so its history may have holes."


def _of_other_work(evidence: Evidence, cause: Cause) -> Iterator[str]:
    run = evidence.run
    works = [work for member in evidence.family() for work in works_of(member, run)]
    if cause.reason is None and cause.pod is None and run.state not in OUTCOMES:
        yield from islice((each.summary for each in delays(open_works(evidence))), 1)
    for work in works:
        task, pod = work.task, work.pod
        named = task.id == cause.task_id if task else pod is not None and pod.name == cause.pod
        is_the_cause = named and work.run.uid == cause.run_uid
        if not is_the_cause and (remark := _remark(work, run)):
            yield f"{work.name[0].upper()}{work.name[1:]} {remark}."


def _remark(work: Work, run: Run) -> str | None:
    task, pod = work.task, work.pod
    if task is None:
        failed = pod and pod.state == "failed" and run.state not in ("failed", "succeeded")
        return phrases.ended(pod.reason, pod.exit_code) if pod and failed else None
    if task.state == "failed":
        ending = phrases.ended(task.reason, pod.exit_code if pod else None)
        if "tolerated" in (task.role, work.run.role):
            return f"{ending}, which the run tolerates"
        if run.state != "failed":
            return ending + (", and the engine may retry it" if task.provisional else "")
    elif task.repeats:
        return "was run again after it had succeeded"
    elif run.state == "terminated" and (block := work.block):
        return f"was {phrases.blocked(block)}"
    elif run.state == "terminated" and pod and pod.crash:
        return phrases.crashed(work, pod.crash)
    return None


def _of_vanishing(evidence: Evidence, gaps: Sequence[Gap]) -> Iterator[str]:
    run, found_at = evidence.run, evidence.run.finished_at
    if gaps and found_at:
        # The list that closes a gap is what finds a run missing.
        gap = min(gaps, key=lambda gap: abs(gap.until - found_at))
        start = f"between {moment(gap.since)} and" if gap.since else "before"
        yield f"That was seen late: it went {start} {moment(gap.until)}."
    if run.owner and evidence.owner and followed(run, evidence.owner.went_at):
        yield f"Its owner, {run.owner.kind} {run.owner.name}, went at about the same time."
