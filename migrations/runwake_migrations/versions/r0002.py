"""What the record needs to heal after a loss, and to forget what is old."""

from runwake_migrations.scripts import run_scripts

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    run_scripts(__file__)
