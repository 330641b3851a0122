"""`overdue`: a run is far past its pipeline's usual duration."""

from collections.abc import AsyncIterator
from datetime import timedelta

from runwake_processor.findings import remedies
from runwake_processor.findings.inquiry import Inquiry
from runwake_processor.findings.model import Finding, about_run
from runwake_processor.wording import span

FEWEST_SUCCESSES = 5
TIMES_THE_USUAL, TIMES_THE_LONGEST = 3, 1.5
# A short run can take many times as long just because its image had to be pulled.
LEAST_EXCESS = timedelta(minutes=10)


async def overdue_runs(inquiry: Inquiry) -> AsyncIterator[Finding]:
    for row in await inquiry.rows("long_runs", LEAST_EXCESS, fewest=FEWEST_SUCCESSES):
        usual, longest = (
            timedelta(seconds=row[f"{each}_seconds"]) for each in ("usual", "longest")
        )
        allowed = max(TIMES_THE_USUAL * usual, TIMES_THE_LONGEST * longest, usual + LEAST_EXCESS)
        started, until = row["run_started_at"], inquiry.current_until(row["cluster"])
        if until and until - started > allowed:
            yield about_run(
                "overdue",
                row,
                "",
                started + allowed,
                f"The run has been running for {span(until - started)}. "
                f"Its pipeline {row['pipeline']} usually takes {span(usual)}.",
                remedies.OVERDUE.format_map(row),
                usual_seconds=row["usual_seconds"],
                longest_seconds=row["longest_seconds"],
                successes=row["successes"],
            )
