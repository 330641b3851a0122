"""Brings the schema up to date in one transaction, one migrator at a time."""

from pathlib import Path

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

import runwake_migrations
from runwake_processor.store.database import Connection, Database
from runwake_processor.store.queries import load_queries
from runwake_runtime.errors import UserError, one_line

QUERIES = load_queries(__file__)


async def migrate(database: Database) -> None:
    """Needs no right to change the schema if it is current already."""
    config = Config(attributes={"schema": database.schema})
    location = str(Path(runwake_migrations.__file__).parent)
    config.set_main_option("script_location", location.replace("%", "%%"))
    revisions = [each.revision for each in ScriptDirectory.from_config(config).walk_revisions()]
    async with database.connection() as connection:
        current = await _current_revision(database, connection)
    if current == revisions[0]:
        return
    if current is not None and current not in revisions:
        raise UserError(
            f"{database} has schema revision {current}, which is newer than this runwake's "
            f"{revisions[0]}; upgrade runwake"
        )
    engine = create_async_engine("postgresql+asyncpg://", async_creator=database.open)
    try:
        with database.faults_as_outages():
            async with engine.begin() as migrator:
                await migrator.run_sync(_upgrade, database, config)
    except DBAPIError as error:
        raise UserError(f"can't migrate {database}: {one_line(error.orig or error)}") from error
    finally:
        await engine.dispose()


async def _current_revision(database: Database, connection: Connection) -> str | None:
    if not await connection.fetchval(database.sql(QUERIES["has_revision"])):
        return None
    revision: str | None = await connection.fetchval(database.sql(QUERIES["revision"]))
    return revision


def _upgrade(connection: sqlalchemy.Connection, database: Database, config: Config) -> None:
    def run(name: str) -> sqlalchemy.CursorResult[tuple[bool]]:
        return connection.exec_driver_sql(database.sql(QUERIES[name]))

    run("lock")
    if not run("has_schema").scalar():
        run("create_schema")
    run("enter_schema")
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
