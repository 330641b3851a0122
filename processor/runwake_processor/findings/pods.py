"""`stuck` and `leaked_pod` for a pod, which the passing of time raises with no further event."""

from collections.abc import AsyncIterator
from datetime import timedelta

import msgspec

from runwake_processor.findings import remedies
from runwake_processor.findings.engine_advice import advice_for
from runwake_processor.findings.inquiry import SETTLING, Inquiry
from runwake_processor.findings.model import Finding, Row, about_run, waiting_ones
from runwake_processor.fold.pods import Delay
from runwake_processor.wording import QUEUEING, block_in_words, delay_in_words, span

PAST_GRACE = timedelta(seconds=15)
PAST_GRACE_WITHOUT_CONTAINERS = timedelta(minutes=5)
PAST_RUN_END = timedelta(minutes=5)


async def blocked_pods(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("blocked_pods", SETTLING, queueing=QUEUEING):
        cause, detail, since = row["blocked_cause"], row["blocked_detail"], row["blocked_since"]
        block, waited = remedies.BLOCKS.get(cause, remedies.ANY_BLOCK), inquiry.now - since
        if waited > block.patience:
            yield about_run(
                "stuck",
                row,
                f"{cause} {detail}",
                since,
                f"{waiting_ones(row)} blocked, for {span(waited)} now: "
                f"{block_in_words(cause, detail)}.",
                block.text.format_map(row),
                cause=cause,
                detail=detail,
                message=row["message"],
                pod=row["pod"],
                pods=row["pods"],
            )


async def delayed_pods(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("delayed_pods", SETTLING):
        delay = msgspec.json.decode(row["delay"], type=Delay)
        remedy, waited = remedies.DELAYS[delay.cause], inquiry.now - delay.since
        if waited > remedy.patience:
            doing = delay_in_words(delay.cause, delay.container, delay.ended)
            yield about_run(
                "stuck",
                row,
                delay.cause,
                delay.since,
                f"{_pod(row)} {doing}, for {span(waited)} now.",
                remedy.text.format_map(row),
                cause=delay.cause,
                container=delay.container,
                ended=delay.ended,
                node=row["node"],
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
