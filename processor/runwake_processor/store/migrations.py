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
from runwake_processor.store.database import Database, explain
from runwake_processor.store.queries import bind, load_queries
from runwake_processor.store.session import Session, open_session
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
    async with open_session(database) as session:
        current = await _current_revision(session)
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
    async with open_session(database) as session, session.transaction():
        await session.execute(QUERIES["lock"])
        if not await session.value(QUERIES["has_role"], role=role):
            raise UserError(f"{database} has no role {role!r}; create it first")
        if not await session.value(QUERIES["is_owner"]):
            raise UserError(f"only the role that owns runwake's tables in {database} can grant")
        for row in await session.rows(QUERIES["grants"], role=role):
            # As it is: a role's name may hold what looks like a parameter.
            await session.connection.execute(row["statement"])


async def unwritable_tables(database: Database) -> list[str]:
    async with open_session(database) as session:
        return [row["name"] for row in await session.rows(QUERIES["unwritable"])]


async def may_migrate(database: Database) -> bool:
    async with open_session(database) as session:
        return bool(await session.value(QUERIES["may_migrate"]))


def _config() -> Config:
    config = Config()
    location = str(Path(runwake_migrations.__file__).parent)
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config


async def _current_revision(session: Session) -> str | None:
    if not await session.value(QUERIES["has_revision"]):
        return None
    revision: str | None = await session.value(QUERIES["revision"])
    return revision


def _upgrade(connection: sqlalchemy.Connection, database: Database) -> None:
    def run(name: str) -> sqlalchemy.CursorResult[tuple[bool]]:
        return connection.exec_driver_sql(*bind(QUERIES[name], database.schema, {}))

    run("lock")
    if not run("has_schema").scalar():
        run("create_schema")
    run("enter_schema")
    config = _config()
    config.attributes.update(connection=connection, schema=database.schema)
    command.upgrade(config, "head")
