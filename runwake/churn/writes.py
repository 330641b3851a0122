"""What one write changed and who made it. Only field paths and managers leave, never values."""

from itertools import zip_longest
from typing import Any, NamedTuple

from runwake.churn.versions import Manager, Version

PATHS_PER_WRITE = 200
DEPTH_LIMIT = 12
PATH_LIMIT = 200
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
    fields: set[str]
    manager: str | None


def describe_write(before: Version | None, after: Version) -> Write:
    """With no earlier version there is a manager, but no fields."""
    fields: set[str] = set()
    changed = set()
    before = before or Version(after.sections, [])
    for name in before.sections | after.sections:
        one, other = before.sections.get(name), after.sections.get(name)
        if one is not other:
            old, new = one and one.parsed(), other and other.parsed()
            if old != new:
                changed.add(f"f:{name}")
                _add_changes(fields, old, new, name, name, 1)
    return Write(fields, _manager(before.managers, after.managers, changed))


def _add_changes(
    found: set[str], before: Any, after: Any, path: str, name: str, depth: int
) -> None:
    """The two values differ. `name` is the last part of their path."""
    kind = type(before) if depth < DEPTH_LIMIT and type(before) is type(after) else None
    if kind is dict:
        named = name in KEYED_BY_NAME
        for key in before | after:
            if (old := before.get(key)) != (new := after.get(key)):
                inner = "*" if named else key
                _add_changes(found, old, new, f"{path}.{inner}", inner, depth + 1)
    elif kind is list:
        for old, new in zip_longest(before, after):
            if old != new:
                _add_changes(found, old, new, f"{path}[]", "", depth + 1)
    elif len(found) < PATHS_PER_WRITE:
        found.add(path[:PATH_LIMIT])


def _manager(before: list[Manager], after: list[Manager], changed: set[str]) -> str | None:
    """The writer's entry is restamped, but only to the second, so it may look untouched."""

    def likelihood(entry: Manager) -> tuple[str, bool, bool]:
        return entry.time, not changed.isdisjoint(entry.sections), entry not in before

    return max(after, key=likelihood).name if after else None
