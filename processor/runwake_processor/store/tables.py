"""Writes many rows in one statement, which it builds from the table's own definition.

So a new column needs a migration and a key in rows.py, and no SQL of its own.
"""

from collections.abc import Collection
from typing import Literal

from runwake_processor.store.queries import as_columns, load_queries
from runwake_processor.store.rows import Row
from runwake_processor.store.session import Session

QUERIES = load_queries(__file__)

Action = Literal["upsert", "insert", "delete"]
# With fewer, COPY's extra round trips take longer than it saves.
ROWS_FOR_COPY = 100


class Tables:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._statements: dict[tuple[Action, str], str] = {}

    async def write(self, action: Action, table: str, rows: list[Row]) -> None:
        """Every row for one action and table has the same keys, in the same order."""
        if action == "insert" and len(rows) >= ROWS_FOR_COPY:
            await self._session.copy(table, list(rows[0]), map(tuple, map(dict.values, rows)))
            return
        if (action, table) not in self._statements:
            self._statements[action, table] = await self._statement(action, table, rows[0])
        await self._session.execute(self._statements[action, table], **as_columns(rows))

    async def _statement(self, action: Action, table: str, given: Collection[str]) -> str:
        columns = await self._session.rows(QUERIES["columns"].format(table=table))
        types = {name: its_type for name, its_type, _ in columns}
        return QUERIES[action].format(
            table=table,
            given=", ".join(f'"{name}"' for name in given),
            # PostgreSQL has the better words for a column that is missing.
            arrays=", ".join(f":{name}::{types.get(name, 'text')}[]" for name in given),
            key=", ".join(f'"{name}"' for name, _, is_key in columns if is_key),
            replacements=", ".join(
                f'"{name}" = excluded."{name}"'
                for name, _, is_key in columns
                if name in given and not is_key
            ),
        )
