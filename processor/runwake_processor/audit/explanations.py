"""Checks what the explainer stored: causes, families and summaries.

They join runs of several partitions, so no twin can give them. But they follow from the live
rows, which the twins vouch for, and are worked out again from those.
"""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

import msgspec
from more_itertools import chunked

from runwake_processor import summaries
from runwake_processor.audit.differences import Suspect, differences_in
from runwake_processor.audit.tables import SUMMARIES, TABLES, Table
from runwake_processor.explainer import explanations, tops_of
from runwake_processor.fold.batch import Key
from runwake_processor.store.queries import as_columns, key_columns, load_queries
from runwake_processor.store.session import Session

QUERIES = load_queries(__file__)
RUNS_AT_ONCE = 1000
UNEQUAL_SUMMARIES = QUERIES["unequal_summaries"].format(
    summed=summaries.QUERIES["summed"],
    columns=", ".join(summaries.COLUMNS),
    live_columns=", ".join(f"live.{name}" for name in summaries.COLUMNS),
    due_columns=", ".join(f"due.{name}" for name in summaries.COLUMNS),
)


async def queued_families(live: Session) -> set[Key]:
    """The top runs that the explainer has yet to work out."""
    return await families_of(live, map(tuple, await live.rows(QUERIES["queued"])))


async def families_of(live: Session, keys: Iterable[Key]) -> set[Key]:
    tops = set[Key]()
    for page in chunked(keys, RUNS_AT_ONCE):
        tops.update(await tops_of(live, page))
    return tops


async def wrong_explanations(live: Session, passed_over: set[Key]) -> AsyncIterator[Suspect]:
    """Of the runs that the portion has seen, but for the families of the top runs `passed_over`."""
    for suspect in _suspects(SUMMARIES, await live.rows(QUERIES["needless_summaries"])):
        yield suspect
    await live.execute(QUERIES["prepare"])
    keys, families = [("", "")], set(passed_over)
    while page := await live.rows(
        QUERIES["page"], uid=keys[-1][0], cluster=keys[-1][1], limit=RUNS_AT_ONCE
    ):
        keys = [(uid, cluster) for uid, cluster in page]
        tops = await tops_of(live, keys)
        own = [key for key in keys if key in tops and key not in passed_over]
        unequal = await live.rows(UNEQUAL_SUMMARIES, **key_columns(own))
        for suspect in _suspects(SUMMARIES, unequal):
            yield suspect
        rows = await explanations(live, {k: odd for k, odd in tops.items() if k not in families})
        families.update(key for key, is_odd in tops.items() if is_odd)
        unequal = await live.rows(QUERIES["unequal_runs"], **as_columns(rows)) if rows else []
        for suspect in _suspects(TABLES[0], unequal):
            yield suspect


def _suspects(table: Table, unequal: Iterable[Any]) -> Iterator[Suspect]:
    for sides in unequal:
        live, due = (msgspec.json.decode(side or "null") or {} for side in sides)
        yield from map(Suspect, differences_in(table, live, due, due))
