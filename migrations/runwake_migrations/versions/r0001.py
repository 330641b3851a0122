"""The record: runs, tasks, pods, history, and the position in the log."""

from runwake_migrations.scripts import run_scripts

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_scripts(__file__)
