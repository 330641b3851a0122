"""A run that was deleted or stopped, and what the objects show of who did it."""

from datetime import datetime, timedelta

from runwake_processor.causes.deleters import along_with, deleted
from runwake_processor.causes.failures import likeliest
from runwake_processor.causes.model import Cause, Work
from runwake_processor.causes.suspects import Basis
from runwake_processor.query.evidence import Evidence
from runwake_processor.query.views import Run
from runwake_processor.wording import block_in_words

# The garbage collector works through an owner's runs at a limited rate.
OWNER_LEAD = timedelta(minutes=10)
# Owners and runs come by separate watches, so the owner's end may be seen second.
OWNER_LAG = timedelta(seconds=5)


def stopped(evidence: Evidence) -> Cause:
    run, owner = evidence.run, evidence.owner
    reason, owners_name = run.reason or "stopped", run.owner.name if run.owner else ""

    def cause(kind: str, summary: str, message: str | None = None) -> Cause:
        return Work(run, run).cause(kind, reason, f"the run{summary}", message)

    if reason == "vanished":
        summary = "'s object disappeared while runwake was not watching"
        return cause("vanished", f"{summary}. Its real outcome is unknown")
    if reason == "stopped":
        return _stopped_by_engine(evidence)
    done = f"was {deleted(run)}" if reason == "deleted" else "was cancelled"
    if run.with_namespace and reason == "deleted":
        return cause("deleted", f" {done} together with its namespace {run.namespace}")
    if owner and reason == "deleted" and followed(run, owner.went_at):
        summary = f" {done} together with its {owner.role} {owners_name} before it finished"
        return cause("deleted_with_owner", summary)
    if owner and followed(run, owner.failed_at):
        return cause(reason, f" {done} because its parent run {owners_name} failed", run.message)
    if owner and owner.successor and not run.requested_by:
        replacer = f"its schedule {owners_name}, which replaced it with {owner.successor}"
        return cause(reason, f" was {reason} by {replacer}")
    if reason == "deleted":
        return cause("deleted", f" {done}{along_with(run)} before it finished")
    asked = f"{run.requested_by} asked it" if run.requested_by else "it was asked"
    return cause("cancelled", f" was cancelled: {asked} to stop before it finished", run.message)


def followed(run: Run, owners_end: datetime | None) -> bool:
    went = run.deletion_requested_at or run.deleted_at
    end = went if run.reason in ("deleted", "vanished") else run.finished_at
    return bool(end and owners_end and -OWNER_LAG <= end - owners_end <= OWNER_LEAD)


def _stopped_by_engine(evidence: Evidence) -> Cause:
    """A policy that reacts to a failure looks the same as a user's command."""
    run, whole = evidence.run, Work(evidence.run, evidence.run)
    suspect = likeliest(evidence, run)
    if suspect and suspect.basis is Basis.FAILED:
        cause = suspect.cause
        cause.kind, cause.summary = "stopped", f"{cause.summary} The engine then ended the run."
        return cause
    if refusal := run.refusal:
        summary = f"the engine gave up on the run, as {block_in_words(refusal.cause)}"
        return whole.cause("stopped", refusal.cause, summary, refusal.message)
    early = "" if evidence.task_counts() else " before it had any pod"
    summary = f"the engine ended the run{early}, and does not say who asked"
    return whole.cause("stopped", "stopped", summary, run.message)
