"""A run that ran out of time, and what it was waiting for when it did."""

from runwake_processor.causes import phrases
from runwake_processor.causes.model import Cause, Work, unfinished_works
from runwake_processor.query.evidence import Evidence
from runwake_processor.query.views import Run
from runwake_schemas import KILL_CODES


def deadline_cause(evidence: Evidence, top: Run) -> Cause:
    whole = Work(top, evidence.run)
    lead = f"{whole.name} {phrases.ended('deadline')}"
    works = [work for work in unfinished_works(evidence, top) if _was_open(work)]
    for work in works:
        if (block := work.block) and block.cause != "crash_loop":
            subject = "it" if work == whole else work.name
            summary = f"{lead} while {subject} was {phrases.blocked(block)}"
            return work.cause("failed", "deadline", summary, block.message, whole.run.message)
    for work in works:
        pod = work.pod
        if pod and pod.crash and (pod.restarts > 1 or pod.last_block):
            summary = f"{lead} while {work.name} {phrases.crashed(work, pod.crash)}"
            return work.cause("failed", "deadline", summary, whole.run.message, end=pod.crash)
    tasks = [work for work in works if work.task]
    unfailed = [work for work in tasks if not _failed_by_itself(work)]
    if unfailed:
        work = max(unfailed, key=_had_started)
        doing = "was still running" if _had_started(work) else "had not started"
        summary = f"{lead} while {work.name} {doing}"
        return work.cause("failed", "deadline", summary, whole.run.message)
    for work in tasks:
        end = phrases.exit_of(work.pod, (work.pod and work.pod.reason) or "error")
        summary = f"{lead} after {work.name} {phrases.ended_in_full(work, end)}"
        return work.cause("failed", "deadline", summary, whole.run.message, end=end)
    if whole.run.queued or not (evidence.task_counts() or evidence.unclaimed_pods):
        lead += " before any pod of it was seen"
    return whole.cause("failed", "deadline", lead, whole.run.message)


def _was_open(work: Work) -> bool:
    subject = work.task or work.pod
    return subject is None or (subject.state != "succeeded" and not (work.task and work.task.role))


def _failed_by_itself(work: Work) -> bool:
    pod = work.pod
    if pod is None or pod.state != "failed" or pod.reason == "deadline":
        return False
    return pod.reason != "error" or pod.exit_code not in KILL_CODES


def _had_started(work: Work) -> bool:
    subject = work.pod or work.task
    return subject is not None and subject.started_at is not None
