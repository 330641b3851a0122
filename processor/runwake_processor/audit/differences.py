"""What differs between a live row and the one that the log gives."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from runwake_processor.audit.tables import Table

Row = dict[str, Any]
WHOLE_ROW = "row"


class Difference(msgspec.Struct):
    """`row` is the rest of the row's key: a task's id, a pod's uid, a history row's sequence.

    Where one side lacks the row, `field` is "row" and the values are "present" and "missing".
    """

    run_uid: str | None
    cluster: str | None
    table: str
    row: str | int | None
    name: str | None
    field: str
    live: Any
    replayed: Any


class Suspect(msgspec.Struct):
    """A difference, unless its cluster was retired and not back before the time `unless_retired`.

    Only the partition with the cluster's reports can tell, so it is judged after all portions.
    """

    difference: Difference
    unless_retired: datetime | None = None


def differences_in(
    table: Table, live: Row, replayed: Row, columns: Iterable[str]
) -> Iterator[Difference]:
    """A side that lacks the row is empty."""
    known = replayed or live
    key = {column: known[column] for column in (each.strip('"') for each in table.key)}
    of_run = table.name in ("runs", "run_summaries")
    run_uid = key.pop("uid" if of_run else "run_uid", None)
    rest = [value for column, value in key.items() if column != "cluster"]
    row = "/".join(map(str, rest)) if table.name == "dead_letters" else next(iter(rest), None)
    cluster = row if table.name == "clusters" else known.get("cluster")
    where = run_uid, cluster, table.name, row, known.get("name")
    if not (live and replayed):
        sides = ("present", "missing") if live else ("missing", "present")
        yield Difference(*where, WHOLE_ROW, *sides)
        return
    for column in columns:
        values = [live[column], replayed[column]]
        if column == "facts":
            values = _differing_facts(table, *values)
        if not _are_equal(*values):
            yield Difference(*where, column, *values)


def unpacked(table: Table, facts: str | None) -> Any:
    """Takes PostgreSQL's text for bytes, and returns that text if it holds no facts."""
    try:
        return facts and msgspec.msgpack.decode(bytes.fromhex(facts[2:]), type=table.facts)
    except (ValueError, OverflowError):
        return facts


def _differing_facts(table: Table, *packed: str | None) -> list[Any]:
    """Equal facts may be packed in different ways. Of unequal ones, only what differs is shown."""
    sides = [unpacked(table, each) for each in packed]
    if not all(isinstance(side, msgspec.Struct) for side in sides):
        return list(packed)
    live, replayed = map(msgspec.structs.asdict, sides)
    names = [name for name in live if live[name] != replayed[name]]
    return [{name: side[name] for name in names} for side in (live, replayed)]


def _are_equal(live: Any, replayed: Any) -> bool:
    """The last digits of a sum of hours depend on the order in which they were added."""
    if isinstance(live, list) and isinstance(replayed, list):
        return len(live) == len(replayed) and all(map(_are_equal, live, replayed))
    if all(isinstance(each, int | float) for each in (live, replayed)) and (
        isinstance(live, float) or isinstance(replayed, float)
    ):
        return math.isclose(live, replayed, rel_tol=1e-12)
    return bool(live == replayed)
