"""Named queries from .sql files, and their parameters.

A query starts with `-- name: x`. In it, `$schema.table` is one of runwake's tables, `:name` is a
parameter, and `$include(x)` is an earlier query of the same file. What can't be a parameter, such
as a table's name, is written `{name}` and filled in with `str.format`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

_PARAMETER = re.compile(r"(?<![:\w]):([a-z_][a-z0-9_]*)")


def load_queries(module_file: str) -> dict[str, str]:
    """Read the .sql file that has the module's own name."""
    text = Path(module_file).with_suffix(".sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    queries: dict[str, str] = {}
    for name, query in zip(parts[::2], parts[1::2], strict=True):
        bare = re.sub(r"(?m)^\s*--.*\n", "", query)
        queries[name] = re.sub(r"\$include\((\w+)\)", lambda part: queries[part[1]], bare)
    return queries


def bind(query: str, schema: str, parameters: Mapping[str, object]) -> tuple[Any, ...]:
    """The arguments for asyncpg: the text with numbered parameters, then their values."""
    numbers: dict[str, int] = {}
    text = _PARAMETER.sub(lambda found: f"${numbers.setdefault(found[1], len(numbers) + 1)}", query)
    return text.replace("$schema", f'"{schema}"'), *(parameters[name] for name in numbers)


def as_columns(rows: Sequence[dict[str, Any]]) -> dict[str, tuple[Any, ...]]:
    """Rows that have the same keys in the same order, as one array for each key, for `unnest`."""
    return dict(zip(rows[0], zip(*map(dict.values, rows), strict=True), strict=True))


def key_columns(keys: Collection[tuple[str, str]]) -> dict[str, list[str]]:
    """Pairs of a uid and a cluster, as the parameters :uids and :clusters."""
    return {"uids": [uid for uid, _ in keys], "clusters": [cluster for _, cluster in keys]}
