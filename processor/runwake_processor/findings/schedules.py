"""`missed_schedule`: a schedule that is enabled did not fire."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from itertools import islice, takewhile

import msgspec

from runwake_processor.findings import remedies
from runwake_processor.findings.inquiry import QUERIES, Inquiry
from runwake_processor.findings.model import Finding, Row, finding_id
from runwake_processor.firings import firings, is_in_unknown_zone, next_firing
from runwake_processor.wording import moment
from runwake_schemas import Timing

# A controller may be slow or restarting. Where an open run explains the silence, it is neither.
PATIENCE, PATIENCE_WITH_REASON = timedelta(minutes=2), timedelta(seconds=30)
WIDEST_ZONE_DIFFERENCE = timedelta(hours=26)
COUNTED = 100

_decode_timing = msgspec.json.Decoder(Timing).decode


async def missed_schedules(inquiry: Inquiry) -> AsyncIterator[Finding]:
    if inquiry.run_uids is not None:
        return
    for row in await inquiry.rows("armed_schedules", PATIENCE_WITH_REASON):
        timing, until = _decode_timing(row["timing"]), inquiry.current_until(row["cluster"])
        after = max(row["quiet_since"], timing.fired_at or row["quiet_since"])
        due = next_firing(timing, after)
        if until and is_in_unknown_zone(timing):
            until -= WIDEST_ZONE_DIFFERENCE
        if timing.conditional or not (until and due and until - due > PATIENCE_WITH_REASON):
            continue
        runs = await inquiry.reader.rows(QUERIES["schedule_runs"], **row)
        # The controller needs a moment to notice that a run has ended.
        holding = [
            run for run in runs if (run["finished_at"] or until) > until - PATIENCE_WITH_REASON
        ]
        is_held = timing.most_at_once is not None and len(holding) >= timing.most_at_once
        if until - due > PATIENCE or (is_held and not holding[-1]["finished_at"]):
            missed = list(islice(takewhile(until.__gt__, firings(timing, after)), COUNTED))
            yield _finding(row, missed, holding[-1]["name"] if is_held else None, runs)


def _finding(row: Row, missed: list[datetime], holder: str | None, runs: list[Row]) -> Finding:
    count = f"{'at least ' * (len(missed) == COUNTED)}{len(missed)} firings, the first"
    summary = (
        f"{row['kind']} {row['name']} missed {count if missed[1:] else 'its firing'} "
        f"at {moment(missed[0])}"
    )
    cause, remedy = None, remedies.SILENT_SCHEDULE
    if holder:
        cause, remedy = "earlier_run", remedies.HELD_SCHEDULE
        summary += f": its earlier run {holder} is open, and its concurrency policy forbids another"
    elif row["message"]:
        cause, summary = "controller_error", f"{summary}: {row['message'].rstrip('.')}"
    return Finding(
        id=finding_id("missed_schedule", row["cluster"], row["uid"]),
        kind="missed_schedule",
        cluster=row["cluster"],
        namespace=row["namespace"],
        engine=row["engine"],
        since=missed[0],
        summary=f"{summary}.",
        remedy=remedy.format(
            kind=row["kind"].lower(), namespace=row["namespace"], name=row["name"]
        ),
        evidence={
            "schedule": row["name"],
            "schedule_uid": row["uid"],
            "missed": len(missed),
            "cause": cause,
            "held_by": holder,
            "last_run_uid": runs[0]["uid"] if runs else None,
        },
    )
