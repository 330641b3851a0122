"""Replays the log to exactly the offsets in a snapshot of the live database, and compares.

Wherever the log can't give a verdict, this raises UserError rather than report a difference.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from runwake_processor.audit import removals
from runwake_processor.audit.currency import currency_of
from runwake_processor.audit.differences import Difference, Row, Suspect
from runwake_processor.audit.explanations import queued_families
from runwake_processor.audit.leftovers import Leftovers
from runwake_processor.audit.planning import folded_part, open_log, plan_portions, require_source
from runwake_processor.audit.portion import Audit, Checked, Portion, run_portion
from runwake_processor.audit.scratch_tables import share, snapshot_of
from runwake_processor.replay.archive import Archive
from runwake_processor.replay.exports import Export
from runwake_processor.replay.selection import Selection
from runwake_processor.replay.sources import OnProgress, Stretch
from runwake_processor.replay.whereabouts import Whereabouts
from runwake_processor.replay.workers import run_portions
from runwake_processor.store.database import Database
from runwake_processor.store.positions import read_positions
from runwake_processor.store.session import Session
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka

KEEP_ALIVE_SECONDS = 60


class AuditReport(msgspec.Struct, kw_only=True):
    """The fields are those of `runwake audit -o json`, which the manual describes."""

    selection: str | None
    holds_until: datetime
    behind_offsets: int
    behind_seconds: int
    incomplete: str | None
    events: int
    offsets: dict[int, int]
    runs: int
    pruned: int
    pruned_before: datetime | None
    older_rules: int
    unexplained: int
    expired_until: datetime | None
    unchecked: dict[str, int]
    gap_count: int
    unreadable_count: int
    gaps: list[Row]
    unreadable: list[Row]


async def audit_database(
    kafka: Kafka,
    database: Database,
    stored: Archive | Export | None,
    selection: Selection,
    on_difference: Callable[[Difference], None],
    on_progress: OnProgress,
    workers: int | None = None,
) -> AuditReport:
    """`stored` stands in for the beginning of the log."""
    now = datetime.now(UTC)
    log = await open_log(kafka, database, stored)
    async with snapshot_of(database) as live:
        positions = await read_positions(live)
        pruned_before = await require_source(live, kafka, positions, log, stored)
        currency = await currency_of(positions, log, now)
        folded = folded_part(log, positions, stored)
        whereabouts = Whereabouts(folded)
        await whereabouts.look_up(live, selection)
        audit = Audit(
            kafka,
            database,
            await share(live),
            selection,
            now,
            removals.cut_off_at(now, pruned_before),
            set() if selection else await removals.returned_runs(live),
            await queued_families(live),
        )
        with TemporaryDirectory() as folder:
            portions = plan_portions(audit, folded, whereabouts, Path(folder))
            results = await _run(live, portions, workers, on_progress)
            horizon = max(filter(None, (each.expired_until for each in results)), default=None)
            leftovers = Leftovers(live, selection, horizon, isinstance(stored, Export))
            await leftovers.load((portion.seen_file for portion in portions), whereabouts.keys)
            async for difference in _confirmed(portions, folded, whereabouts, horizon):
                on_difference(difference)
        async for difference in leftovers.invented():
            on_difference(difference)
        if horizon and not any(each.events for each in results):
            raise UserError(
                f"all that was asked about has expired from {kafka.events_topic}; "
                "an export that holds it can be given with --from-file"
            )
        gap_count, gaps = await leftovers.listed("gaps", whereabouts.selection_of(selection))
        unreadable_count, unreadable = await leftovers.listed("unreadable", selection)
        return AuditReport(
            selection=str(selection) or None,
            holds_until=currency.holds_until,
            behind_offsets=currency.behind,
            behind_seconds=max(0, round((now - currency.holds_until).total_seconds())),
            incomplete=currency.uneven
            or next((each.fault for each in results if each.fault), None),
            events=sum(each.events for each in results),
            offsets={number: at.next_offset for number, at in sorted(positions.items())},
            pruned_before=pruned_before and audit.cut_off,
            older_rules=sum(each.older_rules for each in results),
            unexplained=len(audit.queued & whereabouts.keys if selection else audit.queued),
            expired_until=horizon,
            unchecked=leftovers.unchecked,
            gap_count=gap_count,
            unreadable_count=unreadable_count,
            gaps=gaps,
            unreadable=unreadable,
            **await leftovers.totals(),
        )


async def _run(
    live: Session, portions: Sequence[Portion], workers: int | None, on_progress: OnProgress
) -> list[Checked]:
    """The server ends a transaction that is idle for long, and the snapshot would go with it."""
    sized = [
        (portion, sum(len(each.offsets) for each in portion.stretches)) for portion in portions
    ]
    work = asyncio.create_task(run_portions(run_portion, sized, workers, on_progress))
    try:
        while not (await asyncio.wait([work], timeout=KEEP_ALIVE_SECONDS))[0]:
            await live.execute("SELECT")
    finally:
        work.cancel()
        await asyncio.wait([work])
    return work.result()


async def _confirmed(
    portions: Sequence[Portion],
    log: Mapping[int, Stretch],
    places: Whereabouts,
    horizon: datetime | None,
) -> AsyncIterator[Difference]:
    """What the portions found, but for what went with a retired cluster."""
    retired_until: dict[str, datetime] = {}
    for portion in portions:
        with portion.suspects_file.open("rb") as file:
            for suspect in (msgspec.json.decode(line, type=Suspect) for line in file):
                cluster, seen_at = suspect.difference.cluster or "", suspect.unless_retired
                if seen_at and cluster not in retired_until:
                    reports = [log[number] for number in places.homes((cluster, cluster))]
                    retired_until[cluster] = await removals.retired_until(
                        cluster, reports, portion.audit.cut_off, horizon
                    )
                if not seen_at or seen_at >= retired_until[cluster]:
                    yield suspect.difference
