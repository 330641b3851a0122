"""Who made a volume claim. Names are reused, so a claim is known by its name and its lifetime."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from runwake_processor.query.reader import Reader
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)


class Lifetime(NamedTuple):
    """`created_at` is None for a claim that runwake never saw."""

    cluster: str
    namespace: str
    name: str
    created_at: datetime | None
    ended_at: datetime | None
    owner_uid: str | None


class Origin(msgspec.Struct):
    """`basis` is `output` if the task's result names the claim, and `owner` if the run owns it.

    Only findings use the guesses: `name`, the last task to output this name, and `first_mount`.
    """

    basis: Literal["output", "owner", "name", "first_mount"]
    run_uid: str
    run_name: str
    task_id: str | None
    task_name: str | None


async def origins(
    reader: Reader, claims: Sequence[Lifetime], *, guess: bool = False
) -> dict[Lifetime, Origin]:
    distinct = list(set(claims))
    if not distinct:
        return {}
    columns = dict(zip(Lifetime._fields, zip(*distinct, strict=True), strict=True))
    rows = await reader.rows(QUERIES["origins"], **columns, guess=guess)
    return {distinct[row["number"] - 1]: msgspec.convert(dict(row), Origin) for row in rows}
