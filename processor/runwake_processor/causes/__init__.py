"""Why a run is as it is, in plain words. Pure: it says only what the evidence shows."""

from collections.abc import Sequence

from runwake_processor.causes.deleters import deleter_sentences
from runwake_processor.causes.failures import deciding
from runwake_processor.causes.model import Cause
from runwake_processor.causes.notes import notes
from runwake_processor.causes.stops import stopped
from runwake_processor.causes.waits import is_at_work, waiting
from runwake_processor.query.evidence import Evidence
from runwake_processor.query.views import Gap, Run
from runwake_processor.wording import words

__all__ = ["Cause", "cause_of", "explain", "needs_evidence"]


def cause_of(evidence: Evidence) -> Cause:
    cause = _by_state(evidence)
    cause.summary = " ".join([cause.summary, *deleter_sentences(evidence, cause)])
    return cause


def _by_state(evidence: Evidence) -> Cause:
    run = evidence.run
    if run.state == "succeeded":
        return Cause("succeeded", None, "The run succeeded.")
    if run.state == "failed":
        return deciding(evidence, run).cause
    if run.state == "terminated":
        return stopped(evidence)
    if run.state == "untracked":
        why = words(run.untracked or run.reason)
        summary = f"The run is out of runwake's sight ({why}). It may still be running."
        return Cause("untracked", "untracked", summary)
    return waiting(evidence)


def needs_evidence(run: Run) -> bool:
    """Whether the run's own row is too little to tell its cause, given that it is in no trouble."""
    return run.state != "succeeded" and not (run.state == "running" and is_at_work(run.task_counts))


def explain(evidence: Evidence, gaps: Sequence[Gap]) -> Cause:
    """The cause with its notes."""
    cause = cause_of(evidence)
    cause.notes = list(notes(evidence, cause, gaps))
    return cause
