"""Where PostgreSQL is. Connections keep no session state, so a pooler may share them."""

import contextlib
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import urlsplit

import asyncpg

from runwake_runtime.errors import OutageError, UserError

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"
Pool: TypeAlias = "asyncpg.Pool[asyncpg.Record]"

CONNECT_SECONDS = 5
COMMAND_SECONDS = 30
DATABASE_FAULTS = (
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
    TimeoutError,
)


@dataclass(frozen=True)
class Database:
    url: str = field(repr=False)
    schema: str = "public"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", self.schema):
            raise UserError(
                f"the schema {self.schema!r} may hold only lower-case letters, digits and '_'"
            )
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("postgres", "postgresql") and (
                "," in parts.netloc or parts.port != 0
            )
        except ValueError:
            valid = False
        if not valid:
            raise UserError(
                "the database URL must look like postgresql://user:password@host:5432/name, "
                "with special characters percent-encoded"
            )

    def __str__(self) -> str:
        """Names the server without its credentials."""
        parts = urlsplit(self.url)
        return f"PostgreSQL at {(parts.netloc + parts.path).rpartition('@')[2]}"

    def sql(self, query: str) -> str:
        return query.replace("$schema", f'"{self.schema}"')

    @contextlib.contextmanager
    def faults_as_outages(self) -> Iterator[None]:
        try:
            yield
        except DATABASE_FAULTS as error:
            raise OutageError(str(self), error) from error

    async def open(self) -> Connection:
        with self.faults_as_outages():
            connection: Connection = await asyncpg.connect(self.url, **self._options())
        return connection

    @contextlib.asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """One connection. Any database error inside the block becomes an OutageError."""
        connection = await self.open()
        try:
            with self.faults_as_outages():
                yield connection
        finally:
            # A polite close would wait for a server that may be gone.
            connection.terminate()

    def pool(self, size: int) -> Pool:
        """A pool that connects on demand; use it with `async with`."""
        return asyncpg.create_pool(self.url, min_size=0, max_size=size, **self._options())

    def _options(self) -> dict[str, Any]:
        return {
            "timeout": CONNECT_SECONDS,
            "command_timeout": COMMAND_SECONDS,
            "server_settings": {"application_name": "runwake"},
        }
