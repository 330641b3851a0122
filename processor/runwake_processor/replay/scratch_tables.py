"""A snapshot of the live tables beside empty twins of them, all in one transaction.

The twins are temporary tables, so they need no right to create a schema, a pooler keeps them on
one server connection, and PostgreSQL removes them however the client ends.
"""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, cast

from runwake_processor.store.database import Connection, Database
from runwake_processor.store.loader import TABLES
from runwake_processor.store.queries import load_queries
from runwake_processor.store.writer import Writer
from runwake_runtime.errors import UserError

QUERIES = load_queries(__file__)
WRITTEN = ("runs", "tasks", "pods", "history", *TABLES.values(), "gaps", "dead_letters", "offsets")


class _WithoutSavepoints:
    """Over 64 savepoints in one open transaction would slow every session on the server."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def transaction(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()


class Scratch:
    """`live` and `database`, the twins, are both reached through `connection`."""

    def __init__(self, live: Database, connection: Connection) -> None:
        self.live, self.connection = live, connection
        self.database = replace(live, schema="pg_temp")
        flat = cast("Connection", _WithoutSavepoints(connection))
        self.writer = Writer(self.database, flat, feed=False)


@contextlib.asynccontextmanager
async def scratch_beside(live: Database) -> AsyncIterator[Scratch]:
    async with live.connection() as connection:
        snapshot = connection.transaction(isolation="repeatable_read")
        await snapshot.start()
        await connection.execute(QUERIES["prepare"])
        [rights] = await connection.fetch(QUERIES["rights"])
        if rights["standby"]:
            raise UserError(f"{live} is a standby; an audit needs temporary tables on the primary")
        if not rights["allowed"]:
            raise UserError(
                "an audit needs temporary tables: "
                f"GRANT TEMPORARY ON DATABASE {rights['database']} TO {rights['role']}"
            )
        for table in WRITTEN:
            key = await connection.fetchval(live.sql(QUERIES["primary_key"].format(table=table)))
            await connection.execute(live.sql(QUERIES["copy_table"].format(table=table, key=key)))
        # After an error the connection is dropped instead, which needs no answer from the server.
        yield Scratch(live, connection)
        await snapshot.rollback()
