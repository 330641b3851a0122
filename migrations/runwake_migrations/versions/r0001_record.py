"""The record: runs, tasks, pods, history, and the position in the log."""

from runwake_migrations.scripts import run_script

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_script(__file__)
