"""Stores each run's cause, its place in its family and its summary, for lists and reports.

A parent's cause depends on its children, which other partitions and processors may fold. So the
fold only queues the runs that it wrote, and this works them out afterwards, by the same rules as
a run's view. What is stored depends on the record alone, and never on the order of the queue.
"""

import asyncio
import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import msgspec
from msgspec.structs import asdict

from runwake_processor import summaries
from runwake_processor.causes import cause_of, needs_evidence
from runwake_processor.fold.batch import Key
from runwake_processor.query.evidence import DEEPEST_NESTING, Evidence, gather
from runwake_processor.query.reader import Reader
from runwake_processor.query.views import BriefCause, Run
from runwake_processor.query.visibility import EVERYTHING
from runwake_processor.store.database import Database
from runwake_processor.store.queries import as_columns, key_columns, load_queries
from runwake_processor.store.session import Session, open_session
from runwake_runtime.health import Readiness
from runwake_schemas import encode

QUERIES = load_queries(__file__)
PART = "explainer"
KEYS_AT_ONCE = 500
# Another replica may have died with work in the queue.
IDLE_SECONDS = 2
# Resting leaves most of the time to the fold, and lets a busy run's changes gather.
REST_PER_SECOND_OF_WORK, LONGEST_REST_SECONDS = 4, 1


class Explainer:
    def __init__(self, database: Database, readiness: Readiness) -> None:
        self._database, self._readiness = database, readiness
        self._news = asyncio.Event()

    def wake(self) -> None:
        self._news.set()

    async def run(self) -> NoReturn:
        clock = asyncio.get_running_loop().time
        async with open_session(self._database) as session:
            while True:
                self._news.clear()
                began, worked = clock(), await explain_some(session)
                self._readiness.clear(PART)
                if not worked:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._news.wait(), IDLE_SECONDS)
                elif self._news.is_set():
                    rest = REST_PER_SECOND_OF_WORK * (clock() - began)
                    await asyncio.sleep(min(rest, LONGEST_REST_SECONDS))


async def explain_some(session: Session) -> bool:
    """Returns whether there was any work. After an error, the session must be dropped."""
    await session.execute(QUERIES["begin"])
    taken = await session.rows(QUERIES["take"], keys=KEYS_AT_ONCE)
    news = []
    if keys := {key for (row,) in taken for key in msgspec.json.decode(row, type=list[Key])}:
        tops = await tops_of(session, keys)
        if rows := await explanations(session, tops):
            await session.execute(QUERIES["store"], **as_columns(rows))
        news = await summaries.store_summaries(session, list(tops))
    await session.execute("COMMIT")
    summaries.count(news)
    return bool(taken)


async def tops_of(session: Session, keys: Collection[Key]) -> dict[Key, bool]:
    """The top runs of the families that the keys concern, and whether each needs explaining."""
    tops = await session.rows(QUERIES["due"], **key_columns(keys), deepest=DEEPEST_NESTING)
    return {(uid, cluster): is_odd for uid, cluster, is_odd in tops}


async def explanations(session: Session, tops: Mapping[Key, bool]) -> list[dict[str, Any]]:
    """What each member of these families should have stored."""
    with session.database.faults_as_outages():
        reader = Reader(session.connection, session.database, EVERYTHING)
        families = await gather(reader, [key for key, is_odd in tops.items() if is_odd])
    return [row for family in families.values() for row in _rows(family)]


def _rows(top: Evidence) -> Iterator[dict[str, Any]]:
    for member in top.family(replaced_too=True):
        run, cause = member.run, _brief(member)
        yield {
            "uid": run.uid,
            "cluster": run.cluster,
            "top_uid": None if member is top else top.run.uid,
            "counts": encode(member.task_counts()).decode() if member.children else None,
            # Most runs are never in trouble, and so cost no write.
            "cause": cause.reason and encode({"state": run.state, **asdict(cause)}).decode(),
        }


async def add_causes(reader: Reader, runs: Sequence[Run]) -> None:
    """Give each run that has no stored cause its own, reading evidence only where it can matter."""
    lacking = [run for run in runs if run.cause is None]
    keys = [run.key for run in lacking if needs_evidence(run)]
    found = await gather(reader, keys) if keys else {}
    for run in lacking:
        run.cause = _brief(found.get(run.key) or Evidence(run))


def _brief(evidence: Evidence) -> BriefCause:
    cause = cause_of(evidence)
    return BriefCause(cause.kind, cause.reason, cause.summary)
