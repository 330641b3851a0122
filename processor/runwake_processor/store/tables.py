"""Writes many rows in one statement, which it builds from the table's own definition.

So a new column needs a migration and a key in rows.py, and no SQL of its own.
"""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import Literal

from more_itertools import chunked

from runwake_processor.store.queries import load_queries
from runwake_processor.store.rows import Row
from runwake_processor.store.session import Session

QUERIES = load_queries(__file__)

Action = Literal["upsert", "insert", "delete"]
# For one statement. With fewer, COPY's extra round trips also take longer than it saves.
ROWS_AT_ONCE = 100


class Tables:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._statements: dict[tuple[Action, str], str] = {}

    async def write(self, action: Action, table: str, rows: Iterable[Row]) -> None:
        """Every row for one action and table has the same keys, in the same order."""
        rest = iter(rows)
        chunks = chunked(rest, ROWS_AT_ONCE)
        if not (first := next(chunks, None)):
            return
        if action == "insert" and len(first) == ROWS_AT_ONCE:
            values = map(tuple, map(dict.values, chain(first, rest)))
            await self._session.copy(table, list(first[0]), values)
            return
        if (action, table) not in self._statements:
            self._statements[action, table] = await self._statement(action, table, first[0])
        await self._session.execute_each(self._statements[action, table], chain([first], chunks))

    async def _statement(self, action: Action, table: str, given: Collection[str]) -> str:
        key = [name for (name,) in await self._session.rows(QUERIES["key"].format(table=table))]
        return QUERIES[action].format(
            table=table,
            given=", ".join(f'"{name}"' for name in given),
            key=", ".join(f'"{name}"' for name in key),
            replacements=", ".join(
                f'"{name}" = excluded."{name}"' for name in given if name not in key
            ),
        )
