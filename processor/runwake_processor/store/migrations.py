"""Brings the schema up to date in one transaction, one migrator at a time."""

from pathlib import Path

import asyncpg
import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

import runwake_migrations
from runwake_processor.store.database import Connection, Database, explain
from runwake_processor.store.queries import load_queries
from runwake_runtime.errors import OutageError, UserError

QUERIES = load_queries(__file__)


async def migrate(database: Database) -> None:
    """Needs no right to change the schema if it is current already."""
    if await is_current(database):
        return
    engine = create_async_engine("postgresql+asyncpg://", async_creator=database.open)
    try:
        with database.faults_as_outages():
            async with engine.begin() as migrator:
                await migrator.run_sync(_upgrade, database)
    except DBAPIError as error:
        cause = error.orig.__cause__ if error.orig else None
        raise OutageError(str(database), f"migrating: {explain(cause or error)}") from error
    except asyncpg.PostgresError as error:  # As when the schema holds somebody else's `runs`.
        raise UserError(f"can't migrate {database}: {explain(error)}") from error
    finally:
        await engine.dispose()


async def is_current(database: Database) -> bool:
    """Whether no migration is due. A schema that is newer than this code is refused."""
    revisions = known_revisions()
    async with database.connection() as connection:
        current = await _current_revision(database, connection)
    if current is not None and current not in revisions:
        raise UserError(
            f"{database} has schema revision {current}, which is newer than this runwake's "
            f"{revisions[0]}; upgrade runwake"
        )
    return current == revisions[0]


def known_revisions() -> list[str]:
    """Newest first."""
    return [each.revision for each in ScriptDirectory.from_config(_config()).walk_revisions()]


async def grant(database: Database, role: str) -> None:
    """Let another role run the processor, now and after later migrations, but not migrate."""
    async with database.connection() as connection, connection.transaction():
        await connection.execute(database.sql(QUERIES["lock"]))
        if not await connection.fetchval(QUERIES["has_role"], role):
            raise UserError(f"{database} has no role {role!r}; create it first")
        if not await connection.fetchval(database.sql(QUERIES["is_owner"])):
            raise UserError(f"only the role that owns runwake's tables in {database} can grant")
        for row in await connection.fetch(database.sql(QUERIES["grants"]), role):
            await connection.execute(row["statement"])


async def unwritable_tables(database: Database) -> list[str]:
    async with database.connection() as connection:
        return [row["name"] for row in await connection.fetch(database.sql(QUERIES["unwritable"]))]


async def may_migrate(database: Database) -> bool:
    async with database.connection() as connection:
        return bool(await connection.fetchval(database.sql(QUERIES["may_migrate"])))


def _config() -> Config:
    config = Config()
    location = str(Path(runwake_migrations.__file__).parent)
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config


async def _current_revision(database: Database, connection: Connection) -> str | None:
    if not await connection.fetchval(database.sql(QUERIES["has_revision"])):
        return None
    revision: str | None = await connection.fetchval(database.sql(QUERIES["revision"]))
    return revision


def _upgrade(connection: sqlalchemy.Connection, database: Database) -> None:
    def run(name: str) -> sqlalchemy.CursorResult[tuple[bool]]:
        return connection.exec_driver_sql(database.sql(QUERIES[name]))

    run("lock")
    if not run("has_schema").scalar():
        run("create_schema")
    run("enter_schema")
    config = _config()
    config.attributes.update(connection=connection, schema=database.schema)
    command.upgrade(config, "head")
