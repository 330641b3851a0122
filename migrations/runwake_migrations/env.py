"""Alembic's entry point. The caller supplies a connection, in a transaction and under a lock."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="runwake_schema_version",
    version_table_schema=context.config.attributes["schema"],
)
context.run_migrations()
