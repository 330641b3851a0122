"""Reads for one caller: in one snapshot, within a time limit, and only what they may see.

A query may write `$visible(table)` for the caller's filter on a table that has `cluster`,
`namespace` and `created_at`.
"""

import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, TypeVar

import asyncpg
import msgspec

from runwake_processor.query.errors import TooCostlyError
from runwake_processor.query.visibility import EVERYTHING, Visibility
from runwake_processor.store.database import CONNECT_SECONDS, Connection, Database, Pool
from runwake_processor.store.queries import bind, load_queries
from runwake_runtime.errors import UserError

T = TypeVar("T")

BEGIN = load_queries(__file__)["begin"]
_VISIBLE = re.compile(r"\$visible\((\w+)\)")


@dataclass(frozen=True)
class Reader:
    connection: Connection
    database: Database
    visibility: Visibility

    async def rows(self, query: str, /, **parameters: object) -> list[Any]:
        def as_parameter(value: object) -> str:
            parameters[name := f"visible_{len(parameters)}"] = value
            return f":{name}"

        query = _VISIBLE.sub(lambda found: self.visibility.condition(found[1], as_parameter), query)
        return await self.connection.fetch(*bind(query, self.database.schema, parameters))

    async def documents(self, query: str, /, **parameters: object) -> list[str]:
        """Each row as a JSON object."""
        rows = await self.rows(f"SELECT to_json(found) FROM ({query}) found", **parameters)
        return [row[0] for row in rows]

    async def all(self, view: type[T], query: str, /, **parameters: object) -> list[T]:
        """Each row as a view whose fields have the names of the columns."""
        documents = await self.documents(query, **parameters)
        return [msgspec.json.decode(document, type=view) for document in documents]


class Record:
    """The database as one caller may read it: `async with record.open() as reader`."""

    def __init__(self, database: Database, pool: Pool, visibility: Visibility = EVERYTHING) -> None:
        self.database, self.pool, self.visibility = database, pool, visibility

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Reader]:
        with self.database.faults_as_outages():
            connection: Any = await self.pool.acquire(timeout=CONNECT_SECONDS)
            try:
                await connection.execute(BEGIN)
                yield Reader(connection, self.database, self.visibility)
            except asyncpg.QueryCanceledError as error:
                raise TooCostlyError(
                    "the query took too long; narrow it by namespace or time"
                ) from error
            except asyncpg.DataError as error:
                cause = "a parameter holds text or a number out of range"
                raise UserError(cause) from error
            except (TimeoutError, OSError):
                connection.terminate()
                raise
            finally:
                await self._release(connection)

    async def _release(self, connection: Any) -> None:
        try:
            # A lost connection refuses every call, and its pool has already taken it back.
            with contextlib.suppress(asyncpg.InterfaceError):
                await connection.execute("ROLLBACK", timeout=CONNECT_SECONDS)
        finally:
            await self.pool.release(connection, timeout=CONNECT_SECONDS)
