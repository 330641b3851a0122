"""Named queries from .sql files. Each starts with `-- name: x` and writes `$schema.table`."""

import re
from pathlib import Path


def load_queries(module_file: str) -> dict[str, str]:
    """Read the .sql file that has the module's own name."""
    text = Path(module_file).with_suffix(".sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))
