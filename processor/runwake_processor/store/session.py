"""One connection that runs named queries. A fault that waiting can cure is an OutageError."""

import contextlib
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runwake_processor.store.database import Connection, Database
from runwake_processor.store.queries import bind


@dataclass(frozen=True)
class Session:
    """`timeout` replaces the usual limit on one statement.

    With `in_one_transaction`, `transaction` adds nothing. It would add a savepoint, and over 64
    of those in one open transaction slow every session on the server.
    """

    database: Database
    connection: Connection
    timeout: float | None = None
    in_one_transaction: bool = False

    async def rows(self, query: str, /, **parameters: object) -> list[Any]:
        with self.database.faults_as_outages():
            return await self.connection.fetch(*self._bind(query, parameters), timeout=self.timeout)

    async def value(self, query: str, /, **parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = await self.rows(query, **parameters)
        return rows[0][0] if rows else None

    async def execute(self, query: str, /, **parameters: object) -> None:
        """With no parameters, the query may hold several statements."""
        with self.database.faults_as_outages():
            await self.connection.execute(*self._bind(query, parameters), timeout=self.timeout)

    async def execute_each(self, query: str, values: Iterable[object]) -> None:
        """With each value as $1. No execution waits for the one before it."""
        [text] = self._bind(query, {})
        with self.database.faults_as_outages():
            await self.connection.executemany(text, zip(values), timeout=self.timeout)

    async def stream(self, query: str, /, **parameters: object) -> AsyncIterator[Any]:
        with self.database.faults_as_outages():
            arguments = self._bind(query, parameters)
            async for row in self.connection.cursor(*arguments, timeout=self.timeout):
                yield row

    async def copy(self, table: str, columns: Sequence[str], rows: Iterable[Any]) -> None:
        with self.database.faults_as_outages():
            await self.connection.copy_records_to_table(
                table, records=rows, columns=columns, schema_name=self.database.schema
            )

    async def copy_to_file(self, temporary_table: str, path: Path) -> None:
        with self.database.faults_as_outages():
            await self.connection.copy_from_table(
                temporary_table, output=path, schema_name="pg_temp", timeout=self.timeout
            )

    async def copy_from_file(self, temporary_table: str, path: Path) -> None:
        with self.database.faults_as_outages():
            await self.connection.copy_to_table(
                temporary_table, source=path, schema_name="pg_temp", timeout=self.timeout
            )

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        with self.database.faults_as_outages():
            flat = self.in_one_transaction
            async with contextlib.nullcontext() if flat else self.connection.transaction():
                yield

    def _bind(self, query: str, parameters: dict[str, object]) -> tuple[Any, ...]:
        return bind(query, self.database.schema, parameters)


@contextlib.asynccontextmanager
async def open_session(database: Database) -> AsyncIterator[Session]:
    connection = await database.open()
    try:
        yield Session(database, connection)
    finally:
        # A polite close would wait for a server that may be gone.
        connection.terminate()
