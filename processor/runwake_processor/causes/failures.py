"""Picks the failure that decided a run, among its own tasks and pods and its children.

Failures spread: when one worker of a gang dies, its peers fail and the controller kills the rest.
So the earliest decides, but only among those that the run did not get past.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from runwake_processor.causes import phrases
from runwake_processor.causes.deadlines import deadline_cause
from runwake_processor.causes.model import Cause, Work, unfinished_works, works_of
from runwake_processor.causes.suspects import (
    INTERRUPTIONS,
    Basis,
    Suspect,
    quoted_reason,
    suspects_in,
)
from runwake_processor.query.evidence import Evidence
from runwake_processor.query.views import Run
from runwake_processor.wording import block_in_words
from runwake_schemas import KILL_CODES, MADE_UP_EXIT

# These say only that something below the run failed.
VAGUE_REASONS = (None, "error", "retries_exhausted", "failure_policy", "failed_indexes")
# A victim's end is recorded this much later than its peers may notice it.
HEAD_STARTS = {
    "out_of_memory": timedelta(seconds=2),
    **dict.fromkeys(INTERRUPTIONS, timedelta(seconds=10)),
}
# For how long after a crash a failure is taken to follow from it.
PLAIN_CRASH_REACH, GRAVE_CRASH_REACH = timedelta(seconds=10), timedelta(minutes=1)
# A crash that is longer before the run's end than this was survived.
LAST_MINUTES = timedelta(minutes=2)
# A pod that was deleted this shortly before the first failure is what set it off.
DELETION_REACH = timedelta(seconds=30)


def deciding(evidence: Evidence, top: Run) -> Suspect:
    """For a failed run."""
    run = evidence.run
    at = run.finished_at or run.updated_at
    if run.reason == "deadline":
        return Suspect(Basis.FAILED, deadline_cause(evidence, top), at, run.created_at)
    chosen = likeliest(evidence, top)
    if chosen is None:
        return Suspect(Basis.FAILED, _without_suspect(evidence, top), at, run.created_at)
    cause = chosen.cause
    if cause.reason == "error" and run.reason not in VAGUE_REASONS:
        cause.reason = run.reason
    if chosen.basis is Basis.CRASHED and run.reason != "retries_exhausted":
        cause.summary += " That is the likely cause, though the engine does not say so."
    elif run is top and (others := evidence.task_counts().get("failed", 0) - 1) > 0:
        more = f"{others} more {'task' if others == 1 else 'tasks'}"
        cause.summary = f"{cause.summary[:-1]}; {more} failed."
    return chosen


def likeliest(evidence: Evidence, top: Run) -> Suspect | None:
    suspects = _suspects(evidence, top)
    for role in (None, "cleanup"):
        if chosen := _choose([each for each in suspects if each.role == role], evidence.run):
            return chosen
    return None


def _suspects(evidence: Evidence, top: Run) -> list[Suspect]:
    found = [each for work in works_of(evidence, top) for each in suspects_in(work)]
    for child in evidence.current_children:
        run = child.run
        if run.state == "failed":
            its_own = deciding(child, top)
            found.append(replace(its_own, basis=Basis.FAILED, began=run.created_at, role=run.role))
        elif run.state != "succeeded":
            # It was ended with its parent, and all of its pods were deleted for that.
            found += [
                replace(each, basis=Basis.CRASHED, role=run.role)
                for each in _suspects(child, top)
                if each.basis in (Basis.FAILED, Basis.CRASHED) and each.role is None
            ]
    return found


def _choose(suspects: list[Suspect], run: Run) -> Suspect | None:
    def having(basis: Basis) -> list[Suspect]:
        return [each for each in suspects if each.basis is basis]

    last_began = max((each.began for each in having(Basis.FAILED)), default=run.created_at)
    failed = [each for each in having(Basis.FAILED) if not _was_passed(each, last_began)]
    crashed = _not_survived(having(Basis.CRASHED), failed, run)
    if not (failed or crashed):
        weak = having(Basis.DISPUTED) or having(Basis.BLOCKED) or having(Basis.REMOVED)
        return min(weak, key=_rank, default=None)
    first_at = min(each.at for each in failed + crashed)
    removed = [e for e in having(Basis.REMOVED) if timedelta() < first_at - e.at <= DELETION_REACH]
    first = min(failed + crashed + removed, key=_rank)
    if first.cause.run_uid == run.uid:
        # Argo's message names the step that failed its group.
        named = (each for each in failed if f"'{each.cause.task_id}'" in (run.message or ""))
        return next(named, first)
    return first


def _was_passed(failure: Suspect, last_began: datetime) -> bool:
    """The run went on to start other work, which failed in its turn."""
    return last_began >= failure.at and last_began > failure.began


def _not_survived(crashed: list[Suspect], failed: list[Suspect], run: Run) -> list[Suspect]:
    if not crashed:
        return []
    last_at = min(each.at for each in failed) if failed else max(each.at for each in crashed)
    is_old = run.finished_at is not None and run.finished_at - last_at > LAST_MINUTES
    if is_old and not failed and run.reason != "retries_exhausted":
        return []
    return [
        each
        for each in crashed
        if last_at - each.at
        <= (GRAVE_CRASH_REACH if each.cause.reason in HEAD_STARTS else PLAIN_CRASH_REACH)
    ]


def _rank(suspect: Suspect) -> tuple[float, bool, bool, str]:
    cause = suspect.cause
    head_start = HEAD_STARTS.get(cause.reason or "", timedelta())
    was_killed = cause.exit_code in KILL_CODES or cause.reason == MADE_UP_EXIT
    time = suspect.at.timestamp() - head_start.total_seconds()
    return time, not head_start, was_killed, cause.summary


def _without_suspect(evidence: Evidence, top: Run) -> Cause:
    run = evidence.run
    whole = Work(top, run)
    for work in unfinished_works(evidence, top):
        if work.task is None and work.pod is None and (refusal := work.run.refusal):
            summary = f"{work.name} could not start: {block_in_words(refusal.cause)}"
            return work.cause("failed", refusal.cause, summary, refusal.message)
    reason = run.reason or "error"
    if reason in VAGUE_REASONS:
        reason = quoted_reason(run.message) or reason
    return whole.cause("failed", reason, f"{whole.name} {phrases.ended(reason)}", run.message)
