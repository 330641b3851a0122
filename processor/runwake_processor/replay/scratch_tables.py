"""A snapshot of the live tables beside empty twins of them, all in one transaction.

The twins are temporary tables, so they need no right to create a schema, a pooler keeps them on
one server connection, and PostgreSQL removes them however the client ends.
"""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from runwake_processor.store.database import Database
from runwake_processor.store.loader import TABLES
from runwake_processor.store.queries import load_queries
from runwake_processor.store.session import Session, open_session
from runwake_processor.store.writer import Writer
from runwake_runtime.errors import UserError

QUERIES = load_queries(__file__)
WRITTEN = (
    "runs",
    "tasks",
    "pods",
    "history",
    "acts",
    *TABLES.values(),
    "gaps",
    "dead_letters",
    "offsets",
    "unexplained",
)
SCAN_SECONDS = 3600


@dataclass(frozen=True)
class Scratch:
    """`live` reads the snapshot, and `writer` writes the twins, on the same connection."""

    live: Session
    writer: Writer


@contextlib.asynccontextmanager
async def scratch_beside(database: Database) -> AsyncIterator[Scratch]:
    async with open_session(database) as session:
        await session.execute(QUERIES["begin"])
        await session.execute(QUERIES["prepare"])
        [rights] = await session.rows(QUERIES["rights"])
        if rights["standby"]:
            raise UserError(
                f"{database} is a standby; an audit needs temporary tables on the primary"
            )
        if not rights["allowed"]:
            raise UserError(
                "an audit needs temporary tables: "
                f"GRANT TEMPORARY ON DATABASE {rights['database']} TO {rights['role']}"
            )
        for table in WRITTEN:
            key = await session.value(QUERIES["primary_key"].format(table=table))
            await session.execute(QUERIES["copy_table"].format(table=table, key=key))
        twins = replace(
            session, database=replace(database, schema="pg_temp"), in_one_transaction=True
        )
        yield Scratch(replace(session, timeout=SCAN_SECONDS), Writer(twins, feed=False))
        # After an error the connection is only dropped, which needs no answer from the server.
        await session.execute(QUERIES["end"])
