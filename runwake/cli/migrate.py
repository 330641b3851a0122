"""`runwake migrate`."""

from typing import Annotated

import typer

from runwake.cli import options


def migrate(
    database_url: options.DatabaseUrl = None,
    database_schema: options.DatabaseSchema = "public",
    grant_to: Annotated[
        str | None,
        typer.Option(
            metavar="ROLE",
            help="Let this role read and write the tables that the migrating role owns there.",
        ),
    ] = None,
) -> None:
    """Create or upgrade the tables, so that the processor needs no right to."""
    import asyncio

    from runwake_processor.store import migrations

    database = options.database_from(database_url, database_schema)
    asyncio.run(migrations.migrate(database))
    print(
        f"Schema {database.schema} of {database} is at revision {migrations.known_revisions()[0]}."
    )
    if grant_to:
        asyncio.run(migrations.grant(database, grant_to))
        print(f"The role {grant_to} can now run the processor.")
