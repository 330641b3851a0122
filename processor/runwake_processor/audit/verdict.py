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
from runwake_processor.audit.job import Audit, Checked, Job, run_job
from runwake_processor.audit.leftovers import Leftovers
from runwake_processor.audit.planning import folded_part, open_log, plan_jobs, require_source
from runwake_processor.audit.scratch_tables import share, snapshot_of
from runwake_processor.replay.archive import Archive
from runwake_processor.replay.exports import Export
from runwake_processor.replay.scope import Scope
from runwake_processor.replay.sources import OnProgress, Stretch
from runwake_processor.replay.whereabouts import Whereabouts
from runwake_processor.replay.workers import run_jobs
from runwake_processor.store.database import Database
from runwake_processor.store.positions import read_positions
from runwake_processor.store.session import Session
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka

KEEP_ALIVE_SECONDS = 60


class Summary(msgspec.Struct, kw_only=True):
    """The fields are those of `runwake audit -o json`, which the manual describes."""

    scope: str | None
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
    scope: Scope,
    on_difference: Callable[[Difference], None],
    on_progress: OnProgress,
    workers: int | None = None,
) -> Summary:
    """`stored` stands in for the beginning of the log."""
    now = datetime.now(UTC)
    log = await open_log(kafka, database, stored)
    async with snapshot_of(database) as live:
        positions = await read_positions(live)
        pruned_before = await require_source(live, kafka, positions, log, stored)
        currency = await currency_of(positions, log, now)
        folded = folded_part(log, positions, stored)
        whereabouts = Whereabouts(folded)
        await whereabouts.look_up(live, scope)
        audit = Audit(
            kafka,
            database,
            await share(live),
            scope,
            now,
            removals.cut_off_at(now, pruned_before),
            set() if scope else await removals.returned_runs(live),
            await queued_families(live),
        )
        with TemporaryDirectory() as folder:
            jobs = plan_jobs(audit, folded, whereabouts, Path(folder))
            results = await _run(live, jobs, workers, on_progress)
            horizon = max(filter(None, (each.expired_until for each in results)), default=None)
            leftovers = Leftovers(live, scope, horizon, isinstance(stored, Export))
            await leftovers.load((job.seen_file for job in jobs), whereabouts.keys)
            async for difference in _confirmed(jobs, folded, whereabouts, horizon):
                on_difference(difference)
        async for difference in leftovers.invented():
            on_difference(difference)
        if horizon and not any(each.events for each in results):
            raise UserError(
                f"all that was asked about has expired from {kafka.events_topic}; "
                "an export that holds it can be given with --from-file"
            )
        gap_count, gaps = await leftovers.listed("gaps", whereabouts.scope_of(scope))
        unreadable_count, unreadable = await leftovers.listed("unreadable", scope)
        return Summary(
            scope=str(scope) or None,
            holds_until=currency.holds_until,
            behind_offsets=currency.behind,
            behind_seconds=max(0, round((now - currency.holds_until).total_seconds())),
            incomplete=currency.uneven
            or next((each.fault for each in results if each.fault), None),
            events=sum(each.events for each in results),
            offsets={number: at.next_offset for number, at in sorted(positions.items())},
            pruned_before=pruned_before and audit.cut_off,
            older_rules=sum(each.older_rules for each in results),
            unexplained=len(audit.queued & whereabouts.keys if scope else audit.queued),
            expired_until=horizon,
            unchecked=leftovers.unchecked,
            gap_count=gap_count,
            unreadable_count=unreadable_count,
            gaps=gaps,
            unreadable=unreadable,
            **await leftovers.totals(),
        )


async def _run(
    live: Session, jobs: Sequence[Job], workers: int | None, on_progress: OnProgress
) -> list[Checked]:
    """The server ends a transaction that is idle for long, and the snapshot would go with it."""
    sized = [(job, sum(len(each.offsets) for each in job.stretches)) for job in jobs]
    work = asyncio.create_task(run_jobs(run_job, sized, workers, on_progress))
    try:
        while not (await asyncio.wait([work], timeout=KEEP_ALIVE_SECONDS))[0]:
            await live.execute("SELECT")
    finally:
        work.cancel()
        await asyncio.wait([work])
    return work.result()


async def _confirmed(
    jobs: Sequence[Job], log: Mapping[int, Stretch], places: Whereabouts, horizon: datetime | None
) -> AsyncIterator[Difference]:
    """What the jobs found, but for what went with a retired cluster."""
    retired_until: dict[str, datetime] = {}
    for job in jobs:
        with job.suspects_file.open("rb") as file:
            for suspect in (msgspec.json.decode(line, type=Suspect) for line in file):
                cluster, seen_at = suspect.difference.cluster or "", suspect.unless_retired
                if seen_at and cluster not in retired_until:
                    reports = [log[number] for number in places.homes((cluster, cluster))]
                    retired_until[cluster] = await removals.retired_until(
                        cluster, reports, job.audit.cut_off, horizon
                    )
                if not seen_at or seen_at >= retired_until[cluster]:
                    yield suspect.difference
