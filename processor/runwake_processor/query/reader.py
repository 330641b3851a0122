"""Reads for one caller: in one snapshot, within a time limit, and only what they may see.

Besides `$schema`, a query may write `:name` for a parameter, `$visible(table)` for the caller's
filter on a table with `cluster`, `namespace` and `created_at`, and `$include(name)` for another
query of the same file.
"""

import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, TypeVar

import asyncpg
import msgspec
from litestar.exceptions import ServiceUnavailableException, ValidationException

from runwake_processor.query.visibility import EVERYTHING, Visibility
from runwake_processor.store.database import CONNECT_SECONDS, Connection, Database, Pool
from runwake_processor.store.queries import load_queries

T = TypeVar("T")

_SLOT = re.compile(r"(?<![:\w]):([a-z_]+)|\$visible\((\w+)\)")


def read_queries(module_file: str) -> dict[str, str]:
    """The queries beside a module, each with the earlier ones that it includes."""
    queries: dict[str, str] = {}
    for name, text in load_queries(module_file).items():
        bare = re.sub(r"(?m)^\s*--.*\n", "", text)
        queries[name] = re.sub(r"\$include\((\w+)\)", lambda part: queries[part[1]], bare)
    return queries


BEGIN = read_queries(__file__)["begin"]


@dataclass(frozen=True)
class Reader:
    connection: Connection
    database: Database
    visibility: Visibility

    async def rows(self, query: str, /, **parameters: object) -> list[Any]:
        values: list[object] = []
        slots: dict[str, str] = {}

        def bind(value: object) -> str:
            values.append(value)
            return f"${len(values)}"

        def fill(slot: re.Match[str]) -> str:
            name, table = slot.groups()
            if slot[0] not in slots:
                slots[slot[0]] = (
                    bind(parameters[name]) if name else self.visibility.condition(table, bind)
                )
            return slots[slot[0]]

        return await self.connection.fetch(_SLOT.sub(fill, self.database.sql(query)), *values)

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
                raise ServiceUnavailableException(
                    "the query took too long; narrow it by namespace or time"
                ) from error
            except asyncpg.DataError as error:
                cause = "a parameter holds text or a number out of range"
                raise ValidationException(cause) from error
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
