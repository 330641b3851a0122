"""Removes what is over and old: runs, claims, schedules, gaps, dead letters, retired clusters.

A run goes whole, between the writers' batches, and is noted for the audit. Whatever a late event
writes for a removed run is itself removed in a later round.
"""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from runwake_processor import explainer
from runwake_processor.ingest.log_loss import wait_until_caught_up
from runwake_processor.store.database import Database
from runwake_processor.store.loader import CACHE_SECONDS
from runwake_processor.store.queries import load_queries
from runwake_processor.store.session import Session, open_session
from runwake_runtime.bugs import report_bug
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.logs import log
from runwake_runtime.times import parse_seconds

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
RUN_KINDS = ("runs", "stray_pods", "stray_tasks", "stray_acts")


def parse_retention(text: str | None) -> timedelta | None:
    if not text or text.lower() == "off":
        return None
    # Without a unit, 3650 would be an hour to this and ten years to its author.
    seconds = parse_seconds(text) if text.strip()[-1:].isalpha() else None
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


async def mark_writes(database: Database) -> int:
    """A mark that tells the rows written so far from those written later."""
    async with open_session(database) as session:
        return int(await session.value(QUERIES["mark"]))


async def prune(
    database: Database, retention: timedelta, now: datetime, last_round: int | None = None
) -> int:
    """One round. Returns how many things it removed, counting a run with its rows as one.

    A retired cluster loses only what has not been written since the mark `last_round`.
    """
    settled = now - timedelta(seconds=CACHE_SECONDS)
    limits = {"cut_off": now - retention, "settled": settled, "last_round": last_round}
    removed = 0
    async with open_session(database) as session:
        await session.execute(QUERIES["note_cut_off"], **limits)
        runs, rows = partial(_remove_runs, session, limits), partial(_remove_rows, session, limits)
        for kind in RUN_KINDS:
            removed += await runs(kind)
        if last_round is not None and await session.rows(QUERIES["retired"], **limits):
            removed += await runs("retired_runs")
            for table in ("volumes", "schedules"):
                removed += await rows(table, "retired_objects")
        for table, kind in (
            ("volumes", "gone_objects"),
            ("schedules", "gone_objects"),
            ("gaps", "old_gaps"),
            ("dead_letters", "old_dead_letters"),
            ("clusters", "emptied_clusters"),
        ):
            removed += await rows(table, kind)
    return removed


async def _remove_runs(session: Session, limits: Mapping[str, object], kind: str) -> int:
    page, remove = (QUERIES[name].format(expired=QUERIES[kind]) for name in ("page", "remove"))
    patient, removed, uid, cluster = replace(session, timeout=SCAN_SECONDS), 0, "", ""
    while due := await patient.rows(page, **limits, uid=uid, cluster=cluster, limit=PAGE_RUNS):
        for uids in _batches(due):
            removed += await _between_writers(session, remove, **limits, uids=uids)
        uid, cluster, _ = due[-1]
    return removed


async def _remove_rows(
    session: Session, limits: Mapping[str, object], table: str, kind: str
) -> int:
    then = QUERIES["explain_runs_of_schedules"] if table == "schedules" else ""
    query = QUERIES["remove_rows"].format(expired=QUERIES[kind], table=table, then=then)
    patient, removed = replace(session, timeout=SCAN_SECONDS), 0
    while count := await patient.value(query, **limits, limit=BATCH_ROWS):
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


async def _between_writers(session: Session, query: str, **parameters: object) -> int:
    clock = asyncio.get_running_loop().time
    async with session.transaction():
        await session.execute(QUERIES["lock"].format(explainer_lock=explainer.QUERIES["lock_key"]))
        locked_at = clock()
        count: int = await session.value(query, **parameters)
    # The writers get at least four fifths of the time.
    await asyncio.sleep(4 * (clock() - locked_at))
    return count
