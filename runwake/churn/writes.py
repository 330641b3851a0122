"""What one write changed and who made it. Only field paths and managers leave, never values."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

PATHS_PER_WRITE = 200
DEPTH_LIMIT = 12
PATH_LIMIT = 200
# The items of a list of built-in objects lack their apiVersion and kind.
BOOKKEEPING = frozenset(
    {
        "apiVersion",
        "kind",
        "metadata.resourceVersion",
        "metadata.generation",
        "metadata.managedFields",
    }
)
# The keys of these maps name nodes and templates, so they would be a new path in every run.
KEYED_BY_NAME = frozenset(
    {
        "nodes",
        "nodeStatus",
        "subNodeStatus",
        "storedTemplates",
        "taskResultsCompletionStatus",
        "taskStatusCount",
        "executorState",
    }
)


class Write(NamedTuple):
    fields: frozenset[str] = frozenset()
    manager: str | None = None


def describe_write(before: dict[str, Any] | None, after: dict[str, Any]) -> Write:
    """With no earlier version there is a manager, but no fields."""
    fields = frozenset(islice(_changes(before, after, "", 0), PATHS_PER_WRITE) if before else ())
    return Write(fields, _manager(before, after, fields))


def _changes(before: Any, after: Any, path: str, depth: int) -> Iterator[str]:
    if before == after or path in BOOKKEEPING:
        return
    if depth < DEPTH_LIMIT and isinstance(before, dict) and isinstance(after, dict):
        named = path.rpartition(".")[2] in KEYED_BY_NAME
        for key in before | after:
            inner = f"{path}.{'*' if named else key}".removeprefix(".")
            yield from _changes(before.get(key), after.get(key), inner, depth + 1)
    elif depth < DEPTH_LIMIT and isinstance(before, list) and isinstance(after, list):
        for old, new in zip_longest(before, after):
            yield from _changes(old, new, f"{path}[]", depth + 1)
    else:
        yield path[:PATH_LIMIT]


def _manager(
    before: dict[str, Any] | None, after: dict[str, Any], fields: frozenset[str]
) -> str | None:
    """The writer's entry is restamped, but only to the second, so it may look untouched."""
    earlier = _entries(before) if before else []
    sections = {"f:" + field.partition(".")[0] for field in fields}

    def likelihood(entry: dict[str, Any]) -> tuple[str, bool, bool]:
        owns = not sections.isdisjoint(entry.get("fieldsV1", ()))
        return entry.get("time", ""), owns, entry not in earlier

    manager: str | None = max(_entries(after), key=likelihood, default={}).get("manager")
    return manager


def _entries(document: dict[str, Any]) -> list[dict[str, Any]]:
    return document.get("metadata", {}).get("managedFields") or []
