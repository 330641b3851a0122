"""Writes many rows in one statement, which it builds from the table's own definition.

So a new column needs a migration and a key in rows.py, and no SQL of its own.
"""

from collections.abc import Collection, Iterable
from itertools import chain, islice
from typing import Literal

from runwake_processor.store.queries import as_columns, load_queries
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
        if not (first := list(islice(rest, ROWS_AT_ONCE))):
            return
        if action == "insert" and len(first) == ROWS_AT_ONCE:
            values = map(tuple, map(dict.values, chain(first, rest)))
            await self._session.copy(table, list(first[0]), values)
            return
        if (action, table) not in self._statements:
            self._statements[action, table] = await self._statement(action, table, first[0])
        later = iter(lambda: list(islice(rest, ROWS_AT_ONCE)), [])
        columns = (tuple(as_columns(some).values()) for some in chain([first], later))
        await self._session.execute_each(self._statements[action, table], columns)

    async def _statement(self, action: Action, table: str, given: Collection[str]) -> str:
        columns = await self._session.rows(QUERIES["columns"].format(table=table))
        types = {name: its_type for name, its_type, _ in columns}
        return QUERIES[action].format(
            table=table,
            given=", ".join(f'"{name}"' for name in given),
            # PostgreSQL has the better words for a column that is missing.
            arrays=", ".join(
                f"${number}::{types.get(name, 'text')}[]" for number, name in enumerate(given, 1)
            ),
            key=", ".join(f'"{name}"' for name, _, is_key in columns if is_key),
            replacements=", ".join(
                f'"{name}" = excluded."{name}"'
                for name, _, is_key in columns
                if name in given and not is_key
            ),
        )
