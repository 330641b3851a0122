"""One snapshot of the live tables, which each portion shares beside its own empty twins of them.

The twins are temporary tables, so they need no right to create a schema, a pooler keeps them on
one server connection, and PostgreSQL removes them however the client ends.
"""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from runwake_processor.audit.tables import TABLES
from runwake_processor.store.database import Database
from runwake_processor.store.queries import load_queries
from runwake_processor.store.session import Session, open_session
from runwake_runtime.errors import UserError

QUERIES = load_queries(__file__)
TWINS = (*(table.name for table in TABLES), "offsets", "unexplained", "pruned")
SCAN_SECONDS = 3600


@contextlib.asynccontextmanager
async def snapshot_of(database: Database, shared: str | None = None) -> AsyncIterator[Session]:
    """A new snapshot, or the one that `share` named."""
    async with open_session(database) as session:
        await session.execute(QUERIES["begin"])
        if shared:
            await session.execute(QUERIES["join"].format(snapshot=shared))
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
        await session.execute(QUERIES["make_seen"])
        yield replace(session, timeout=SCAN_SECONDS, in_one_transaction=True)
        # After an error the connection is only dropped, which needs no answer from the server.
        await session.execute(QUERIES["end"])


async def share(live: Session) -> str:
    return str(await live.value(QUERIES["share"]))


async def make_twins(live: Session) -> Session:
    """A session on the same connection, in which `$schema` means the twins."""
    for table, key in await live.rows(QUERIES["primary_keys"], tables=TWINS):
        await live.execute(QUERIES["copy_table"].format(table=table, key=key))
    return replace(live, database=replace(live.database, schema="pg_temp"))
