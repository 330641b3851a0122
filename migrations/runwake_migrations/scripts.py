"""Runs a revision's SQL: the files, in order, in the folder that has the revision's name."""

from pathlib import Path
from typing import Any

from alembic import op


def run_scripts(revision_file: str) -> None:
    connection: Any = op.get_bind().connection
    for script in sorted(Path(revision_file).with_suffix("").glob("*.sql")):
        # Only the driver itself takes several statements at once.
        text = script.read_text(encoding="utf-8")
        connection.run_async(lambda driver, text=text: driver.execute(text))
