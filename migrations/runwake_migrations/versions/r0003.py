"""Finds a pipeline's last runs in one namespace without reading those of the others."""

from runwake_migrations.scripts import run_scripts

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    run_scripts(__file__)
