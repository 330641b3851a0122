"""Whether a processor could use this database as this role."""

from collections.abc import AsyncIterator

from runwake.doctor import Check
from runwake_processor.store import migrations
from runwake_processor.store.database import Database
from runwake_processor.store.queries import load_queries
from runwake_processor.store.session import open_session

QUERIES = load_queries(__file__)


async def check_database(database: Database) -> AsyncIterator[Check]:
    async with open_session(database) as session:
        [server] = await session.rows(QUERIES["server"])
    yield Check("ok", f"connected to {database} as {server['role']}, version {server['version']}")
    if server["standby"]:
        yield Check("failed", "it takes no writes", "use the primary's address")
    if server["encoding"] != "UTF8":
        yield Check(
            "failed",
            f"its encoding is {server['encoding']}, which can't hold every name and message",
            "create the database with ENCODING 'UTF8'",
        )
    schema = f"the schema {database.schema}"
    migrate = (
        f"as a role that may own {schema}, run "
        f"`runwake migrate --database-schema {database.schema} --grant-to {server['role']}`"
    )
    if not await migrations.is_current(database):
        if await migrations.may_migrate(database):
            yield Check("ok", f"{schema} needs migrating, which the processor will do")
        else:
            yield Check("failed", f"{schema} needs migrating, and this role may not", migrate)
    elif tables := await migrations.unwritable_tables(database):
        yield Check("failed", f"may not read and write {', '.join(tables)}", migrate)
    else:
        yield Check("ok", f"{schema} is current, and this role may read and write it")
    if not server["temporary"]:
        yield Check(
            "warning",
            "may not make temporary tables, which `runwake audit` needs",
            f"GRANT TEMPORARY ON DATABASE {server['database']} TO {server['role']}",
        )
