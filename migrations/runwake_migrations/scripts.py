"""Runs a revision's SQL: the files, in order, in the folder that has the revision's name."""

from pathlib import Path

from alembic import op
from sqlalchemy.util import await_only


def run_scripts(revision_file: str) -> None:
    # Only the driver itself takes several statements at once.
    driver = op.get_bind().connection.driver_connection
    assert driver is not None
    for script in sorted(Path(revision_file).with_suffix("").glob("*.sql")):
        await_only(driver.execute(script.read_text(encoding="utf-8")))
