"""Finds the differences between live and replayed rows. Only unequal rows leave the server."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import msgspec

from runwake_processor.replay.scratch import Scratch
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)
KEYS = {
    "runs": ("uid", "cluster"),
    "tasks": ("run_uid", "cluster", "id"),
    "pods": ("run_uid", "cluster", "uid"),
    "history": ("run_uid", "cluster", "sequence"),
}
SCAN_SECONDS = 3600
LISTED = 100

Row = dict[str, Any]


class Difference(msgspec.Struct):
    """`row` is a task's id, a pod's uid or a history row's sequence.

    Where one side lacks the row, `field` is "row" and the values are "present" and "missing".
    """

    run_uid: str
    cluster: str
    table: str
    row: str | int | None
    name: str | None
    field: str
    live: Any
    replayed: Any


class Summary(msgspec.Struct):
    """`gaps` and `unreadable` list at most LISTED of those counted."""

    events: int
    offsets: dict[int, int]
    runs: int
    pruned: int
    gap_count: int
    unreadable_count: int
    gaps: list[Row]
    unreadable: list[Row]


async def differences(scratch: Scratch) -> AsyncIterator[Difference]:
    connection = scratch.connection
    for table, key in KEYS.items():
        names = {"table": table, "key": ", ".join(key), "uid": key[0]}
        await connection.execute(QUERIES["analyze"].format(**names), timeout=SCAN_SECONDS)
        columns = await connection.fetchval(QUERIES["columns"].format(**names))
        sql = QUERIES["unequal_rows"].format(
            live_columns=columns.replace("side.", "live."),
            replayed_columns=columns.replace("side.", "replayed."),
            **names,
        )
        async for sides in connection.cursor(scratch.live.sql(sql), timeout=SCAN_SECONDS):
            live, replayed = (msgspec.json.decode(side or "{}") for side in sides)
            for difference in _fields(table, live, replayed):
                yield difference


def _fields(table: str, live: Row, replayed: Row) -> Iterator[Difference]:
    known = replayed or live
    run_uid, cluster, *rest = (known[column] for column in KEYS[table])
    where = run_uid, cluster, table, rest[0] if rest else None, known.get("name")
    if not (live and replayed):
        sides = ("present", "missing") if live else ("missing", "present")
        yield Difference(*where, "row", *sides)
        return
    for field, value in replayed.items():
        if live[field] != value:
            yield Difference(*where, field, live[field], value)


async def summarize(scratch: Scratch, events: int) -> Summary:
    async def fetch(query: str, *arguments: int) -> list[Row]:
        sql = scratch.live.sql(QUERIES[query])
        rows = await scratch.connection.fetch(sql, *arguments, timeout=SCAN_SECONDS)
        return [dict(row) for row in rows]

    [counts] = await fetch("counts")
    positions = sorted(scratch.writer.positions.items())
    return Summary(
        events=events,
        offsets={number: at.next_offset for number, at in positions if number >= 0},
        gaps=await fetch("gaps", LISTED),
        unreadable=await fetch("unreadable", LISTED),
        **counts,
    )
