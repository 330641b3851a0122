"""Removes old runs whole, between the writers' batches, and notes each one for the audit.

Whatever a late event writes for a removed run is itself removed in a later round.
"""

import asyncio
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pytimeparse2 import parse as parse_duration

from runwake_processor.store.database import Connection, Database
from runwake_processor.store.loading import CACHE_SECONDS
from runwake_processor.store.positions import read_positions
from runwake_processor.store.queries import load_queries
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.kafka import Kafka
from runwake_runtime.logs import log
from runwake_runtime.reading import offset_ranges

QUERIES = load_queries(__file__)
SHORTEST = timedelta(hours=1)
LONGEST = timedelta(days=36500)
ROUND_SECONDS = 600
RETRY_SECONDS = 30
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


async def keep_pruning(kafka: Kafka, database: Database, retention: timedelta | None) -> None:
    """Never returns. An outage only delays it, and does not make the processor unready."""
    if retention is None:
        await asyncio.Event().wait()
        return
    while True:
        now = datetime.now(UTC)
        try:
            # In a backlog every run looks old, even one whose next event is about to be read.
            await wait_until_caught_up(kafka, database)
            if removed := await prune(database, retention, now):
                log.info("removed runs past their retention", count=removed)
        except OutageError as error:
            log.warning("retention will try again", cause=str(error))
            await asyncio.sleep(RETRY_SECONDS)
        else:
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


async def prune(database: Database, retention: timedelta, now: datetime) -> int:
    """One round. Returns how many runs, or sets of stray rows, it removed."""
    times = now - retention, now - timedelta(seconds=CACHE_SECONDS)
    removed = 0
    async with database.connection() as connection:
        for kind in ("runs", "stray_pods", "stray_tasks"):
            page, remove = (
                database.sql(QUERIES[name].format(expired=QUERIES[kind]))
                for name in ("page", "remove")
            )
            after = "", ""
            while due := await connection.fetch(
                page, *times, *after, PAGE_RUNS, timeout=SCAN_SECONDS
            ):
                for uids in _batches(due):
                    removed += await _between_writers(database, connection, remove, *times, uids)
                after = due[-1]["run_uid"], due[-1]["cluster"]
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
