"""`stuck` and `leaked_pod`, which the passing of time raises with no further event."""

from collections.abc import AsyncIterator
from datetime import timedelta

from runwake_processor.findings import remedies
from runwake_processor.findings.engine_advice import advice_for
from runwake_processor.findings.inquiry import SETTLING, Inquiry
from runwake_processor.findings.model import Finding, Row, about_run, waiting_ones
from runwake_processor.wording import span

PAST_GRACE = timedelta(seconds=15)
PAST_GRACE_WITHOUT_CONTAINERS = timedelta(minutes=5)
RUN_DELETION = timedelta(minutes=10)
PAST_RUN_END = timedelta(minutes=5)


async def blocked_pods(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("blocked_pods", SETTLING):
        cause, detail, since = row["blocked_cause"], row["blocked_detail"], row["blocked_since"]
        block, waited = remedies.BLOCKS.get(cause, remedies.ANY_BLOCK), inquiry.now - since
        if waited > block.patience and cause not in advice_for(row["engine"]).queueing:
            aside = f" ({detail})" if detail else ""
            yield about_run(
                "stuck",
                row,
                f"{cause} {detail}",
                since,
                f"{waiting_ones(row)} blocked, for {span(waited)} now: {block.meaning}{aside}.",
                block.remedy.format_map(row),
                cause=cause,
                detail=detail,
                message=row["message"],
                pod=row["pod"],
                pods=row["pods"],
            )


async def lingering_pods(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("lingering_pods", PAST_GRACE):
        due_at = row["deletion_due_at"]
        late = inquiry.now - due_at
        may_run = row["node"] and row["phase"] not in ("Succeeded", "Failed")
        if may_run or late > PAST_GRACE_WITHOUT_CONTAINERS:
            yield about_run(
                "stuck",
                row,
                row["pod_uid"],
                due_at,
                f"{_pod(row)} is stuck terminating: its grace period ended {span(late)} ago.",
                (remedies.LINGERING_POD if may_run else remedies.HELD_POD).format_map(row),
                cause="terminating",
                pod=row["pod"],
                node=row["node"],
                phase=row["phase"],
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


async def leaked_pods(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("leaked_pods", PAST_RUN_END):
        ended_at = row["run_finished_at"]
        doing = "is still waiting to run" if row["phase"] == "Pending" else "still runs"
        yield about_run(
            "leaked_pod",
            row,
            row["pod_uid"],
            ended_at,
            f"{_pod(row)} {doing}, though its run ended {span(inquiry.now - ended_at)} ago.",
            advice_for(row["engine"]).leaked_pod.format_map(row),
            pod=row["pod"],
            node=row["node"],
            phase=row["phase"],
            run_state=row["run_state"],
        )


def _pod(row: Row) -> str:
    return f"Pod {row['pod']}" + (f" of task {row['task_name']}" if row["task_name"] else "")
