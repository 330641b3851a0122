"""`repeated_work`: a task that had succeeded got another pod, and nobody asked for that."""

from collections.abc import AsyncIterator
from datetime import timedelta

from runwake_processor.findings.engine_advice import advice_for
from runwake_processor.findings.inquiry import AFTERMATH, Inquiry
from runwake_processor.findings.model import Finding, about_run
from runwake_processor.wording import span

ENDINGS = {
    "pending": "has not started yet",
    "running": "is still running",
    "terminated": "was terminated",
    "untracked": "is out of sight",
}


async def repeated_work(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("repeats", AFTERMATH):
        lives = zip(row["starts"], row["ends"], strict=True)
        lengths = [(end or inquiry.now) - start for start, end in lives if start]
        spent = max(sum(lengths, timedelta()), timedelta())
        pod, state, repeats = row["names"][-1], row["states"][-1], len(row["names"])
        again = "again" if repeats == 1 else f"{repeats} more times, last"
        summary = (
            f"Task {row['task_name']} had succeeded, but was run {again} as pod {pod}, "
            f"which {ENDINGS.get(state, state)}."
        )
        yield about_run(
            "repeated_work",
            row,
            row["task_id"],
            row["since"],
            f"{summary} The repeated work ran for {span(spent)}." if lengths else summary,
            advice_for(row["engine"]).repeated_work,
            pod=pod,
            pod_state=state,
            repeats=repeats,
            repeat_seconds=round(spent.total_seconds()),
            succeeded_at=row["succeeded_at"],
        )
