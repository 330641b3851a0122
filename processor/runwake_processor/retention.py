"""Removes what is over and old: runs, claims, schedules, gaps, dead letters, retired clusters.

A run goes whole, between the writers' batches, and is noted for the audit. Whatever a late event
writes for a removed run is itself removed in a later round.
"""

import asyncio
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from pytimeparse2 import parse as parse_duration

from runwake_processor.store.database import Connection, Database
from runwake_processor.store.loader import CACHE_SECONDS
from runwake_processor.store.positions import read_positions
from runwake_processor.store.queries import load_queries
from runwake_runtime.bugs import report_bug
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
from runwake_runtime.logs import log

QUERIES = load_queries(__file__)
PART = "retention"
SHORTEST = timedelta(hours=1)
LONGEST = timedelta(days=36500)
# No writer still remembers a run that has been quiet since the last round.
ROUND_SECONDS = CACHE_SECONDS
RETRY_SECONDS = 15
SCAN_SECONDS = 600
PAGE_RUNS = 2000
BATCH_ROWS = 2000


def parse_retention(text: str | None) -> timedelta | None:
    if not text or text.lower() == "off":
        return None
    # Without a unit, 3650 would be an hour to this and ten years to its author.
    seconds = parse_duration(text) if text.strip()[-1:].isalpha() else None
    if seconds is None or not SHORTEST.total_seconds() <= seconds <= LONGEST.total_seconds():
        raise UserError(
            f"--retention must be like 90d, from an hour to 100 years, or off; not {text!r}"
        )
    return timedelta(seconds=seconds)


async def keep_pruning(
    kafka: Kafka, database: Database, retention: timedelta | None, readiness: Readiness
) -> None:
    """Never returns. An outage only delays it, and does not make the processor unready."""
    if retention is None:
        await asyncio.Event().wait()
        return
    last_round = None
    while True:
        now = datetime.now(UTC)
        try:
            # In a backlog every run looks old, even one whose next event is about to be read.
            await wait_until_caught_up(kafka, database)
            this_round = await mark_writes(database)
            if removed := await prune(database, retention, now, last_round):
                log.info("removed what was past its retention", count=removed)
        except OutageError as error:
            log.warning("retention will try again", cause=str(error))
            await asyncio.sleep(RETRY_SECONDS)
        except Exception as error:
            readiness.fail(PART)
            report_bug(PART, error)
            await asyncio.sleep(RETRY_SECONDS)
        else:
            last_round = this_round
            await asyncio.sleep(ROUND_SECONDS)


async def wait_until_caught_up(kafka: Kafka, database: Database) -> None:
    """Returns once the database holds all that the log held at the call."""
    ranges = await offset_ranges(kafka, kafka.events_topic)
    async with database.connection() as connection:
        while True:
            at = await read_positions(database, connection)
            if all(n in at and at[n].next_offset >= held.stop for n, held in ranges.items()):
                return
            await asyncio.sleep(0.5)


async def mark_writes(database: Database) -> int:
    """A mark that tells the rows written so far from those written later."""
    async with database.connection() as connection:
        mark: int = await connection.fetchval(QUERIES["mark"])
    return mark


async def prune(
    database: Database, retention: timedelta, now: datetime, last_round: int | None = None
) -> int:
    """One round. Returns how many things it removed, counting a run with its rows as one.

    A retired cluster loses only what has not been written since the mark `last_round`.
    """
    cut_off, settled = now - retention, now - timedelta(seconds=CACHE_SECONDS)
    removed = 0
    async with database.connection() as connection:
        runs = partial(_remove_runs, database, connection)
        rows = partial(_remove_rows, database, connection)
        for kind in ("runs", "stray_pods", "stray_tasks"):
            removed += await runs(kind, cut_off, settled)
        retired = await connection.fetch(database.sql(QUERIES["retired"]), cut_off)
        if retired and last_round is not None:
            removed += await runs("retired_runs", cut_off, last_round)
            for table in ("volumes", "schedules"):
                removed += await rows(table, "retired_objects", cut_off, last_round)
        for table, kind in (
            ("volumes", "gone_objects"),
            ("schedules", "gone_objects"),
            ("gaps", "old_gaps"),
            ("dead_letters", "old_dead_letters"),
            ("clusters", "emptied_clusters"),
        ):
            removed += await rows(table, kind, cut_off)
    return removed


def _query(database: Database, name: str, kind: str, **parts: object) -> str:
    """The query `name`, for what the query `kind` finds expired."""
    expired = QUERIES[kind].format_map(QUERIES)
    return database.sql(QUERIES[name].format(expired=expired, **parts))


async def _remove_runs(
    database: Database, connection: Connection, kind: str, *limits: object
) -> int:
    page, remove = (_query(database, name, kind) for name in ("page", "remove"))
    removed, after = 0, ("", "")
    while due := await connection.fetch(page, *limits, *after, PAGE_RUNS, timeout=SCAN_SECONDS):
        for uids in _batches(due):
            removed += await _between_writers(database, connection, remove, *limits, uids)
        after = due[-1]["run_uid"], due[-1]["cluster"]
    return removed


async def _remove_rows(
    database: Database, connection: Connection, table: str, kind: str, *limits: object
) -> int:
    sql = _query(database, "remove_rows", kind, table=table, batch=BATCH_ROWS)
    removed = 0
    while count := await connection.fetchval(sql, *limits, timeout=SCAN_SECONDS):
        removed += count
    return removed


def _batches(due: Iterable[Any]) -> Iterator[list[str]]:
    uids, rows = [], 0
    for uid, _, size in due:
        uids.append(uid)
        rows += size
        if rows >= BATCH_ROWS:
            yield uids
            uids, rows = [], 0
    if uids:
        yield uids


async def _between_writers(
    database: Database, connection: Connection, sql: str, *arguments: object
) -> int:
    clock = asyncio.get_running_loop().time
    async with connection.transaction():
        await connection.execute(database.sql(QUERIES["lock"]))
        locked_at = clock()
        count: int = await connection.fetchval(sql, *arguments)
    # The writers get at least four fifths of the time.
    await asyncio.sleep(4 * (clock() - locked_at))
    return count
