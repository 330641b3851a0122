"""Runs the SQL file that lies beside a revision."""

from pathlib import Path

from alembic import op
from sqlalchemy.util import await_only


def run_script(revision_file: str) -> None:
    script = Path(revision_file).with_suffix(".sql").read_text(encoding="utf-8")
    # Only the driver itself takes several statements at once.
    driver = op.get_bind().connection.driver_connection
    assert driver is not None
    await_only(driver.execute(script))
