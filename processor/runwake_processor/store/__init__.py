"""PostgreSQL: the connection, migrations, and the one writer of state."""
