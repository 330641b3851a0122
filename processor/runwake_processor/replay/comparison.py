"""Finds the differences between live and replayed rows. Only unequal rows leave the server."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import msgspec

from runwake_processor.fold.facts import RunFacts
from runwake_processor.fold.versions import may_differ
from runwake_processor.replay.scratch_tables import Scratch
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)
KEYS = {
    "runs": ("uid", "cluster"),
    "tasks": ("run_uid", "cluster", "id"),
    "pods": ("run_uid", "cluster", "uid"),
    "history": ("run_uid", "cluster", "sequence"),
    "acts": ("run_uid", "cluster", "id", "uid"),
}
LISTED = 100

Row = dict[str, Any]


class Difference(msgspec.Struct):
    """`row` is a task's or an act's id, a pod's uid or a history row's sequence.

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
    """`gaps` and `unreadable` list at most LISTED of those counted.

    `older_rules` counts the runs that differ only because an earlier version folded them.
    """

    events: int
    offsets: dict[int, int]
    runs: int
    pruned: int
    older_rules: int
    gap_count: int
    unreadable_count: int
    gaps: list[Row]
    unreadable: list[Row]


async def differences(scratch: Scratch, excused: set[tuple[str, str]]) -> AsyncIterator[Difference]:
    """Adds to `excused` each run with a difference that a change of the rules explains."""
    for table, key in KEYS.items():
        names = {"table": table, "key": ", ".join(key), "uid": key[0]}
        await scratch.live.execute(QUERIES["analyze"].format(**names))
        columns = await scratch.live.value(QUERIES["columns"].format(**names))
        sql = QUERIES["unequal_rows"].format(
            live_columns=columns.replace("side.", "live."),
            replayed_columns=columns.replace("side.", "replayed."),
            **names,
        )
        async for sides in scratch.live.stream(sql):
            live, replayed = (msgspec.json.decode(side or "{}") for side in sides)
            found = list(_fields(table, live, replayed))
            if not found:  # Unequal in a way that JSON does not show, as with two kinds of null.
                continue
            run = found[0].run_uid, found[0].cluster
            version, rule_changes = await _rules_of(scratch, *run)
            for difference in found:
                if may_differ(version, rule_changes, table, difference.field):
                    excused.add(run)
                else:
                    yield difference


async def _rules_of(scratch: Scratch, uid: str, cluster: str) -> tuple[int, tuple[str, ...]]:
    """The version that folded the stored run, and the changed rules that the replay met in it."""
    rows = await scratch.live.rows(QUERIES["facts"], uid=uid, cluster=cluster)
    try:
        live, replayed = (
            msgspec.msgpack.decode(facts, type=RunFacts) for row in rows for facts in row
        )
    except ValueError:  # One side lacks the run, or its facts were tampered with.
        return 0, ()
    return live.fold_version, replayed.rule_changes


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


async def summarize(scratch: Scratch, events: int, older_rules: int) -> Summary:
    async def fetch(query: str) -> list[Row]:
        return [dict(row) for row in await scratch.live.rows(QUERIES[query], limit=LISTED)]

    [counts] = await fetch("counts")
    positions = sorted(scratch.writer.positions.items())
    return Summary(
        events=events,
        older_rules=older_rules,
        offsets={number: at.next_offset for number, at in positions if number >= 0},
        gaps=await fetch("gaps"),
        unreadable=await fetch("unreadable"),
        **counts,
    )
