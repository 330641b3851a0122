"""`stuck` for a run that has no pod to blame."""

from collections.abc import AsyncIterator
from datetime import timedelta

from runwake_processor.findings import remedies
from runwake_processor.findings.engine_advice import advice_for
from runwake_processor.findings.inquiry import SETTLING, Inquiry
from runwake_processor.findings.model import Finding, about_run
from runwake_processor.wording import block_in_words, span
from runwake_schemas import REFUSALS

RUN_DELETION = timedelta(minutes=10)


async def refused_runs(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("refused_runs", SETTLING, refusals=REFUSALS):
        cause, waited = row["cause"], inquiry.now - row["since"]
        remedy = remedies.REFUSALS.get(cause, remedies.NO_POD)
        # While some of its tasks run, a quota only sets the run's pace.
        is_paced = cause == "quota_exceeded" and row["has_running_task"]
        if waited > remedy.patience and not is_paced:
            subject = f"Task {row['task_name']}" if row["task_name"] else "The run"
            yield about_run(
                "stuck",
                row,
                cause,
                row["since"],
                f"{subject} is blocked, for {span(waited)} now: {block_in_words(cause)}.",
                remedy.text.format_map(row),
                cause=cause,
                message=row["message"],
            )


async def podless_runs(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("podless_runs", remedies.NO_POD.patience):
        needs_pods = row["had_pods"] or advice_for(row["engine"]).works_in_pods
        if needs_pods or row["run_state"] == "pending":
            yield about_run(
                "stuck",
                row,
                "no_pod",
                row["since"],
                f"The run has had no pod for {span(inquiry.now - row['since'])}.",
                remedies.NO_POD.text,
                cause="no_pod",
                message=row["run_message"],
            )


async def lingering_runs(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("lingering_runs", RUN_DELETION):
        since = row["run_deletion_requested_at"]
        yield about_run(
            "stuck",
            row,
            "",
            since,
            f"The run is stuck terminating: it was deleted {span(inquiry.now - since)} ago.",
            advice_for(row["engine"]).held_run.format_map(row),
            cause="run_terminating",
        )
