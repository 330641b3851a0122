"""Follow workflow runs from Python: `async for change in runwake.changes(group="billing")`.

The names are imported on first use, so that the command does not pay for a Kafka client.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runwake.consumer import (
        Change,
        Event,
        FindingChange,
        LostRecordsError,
        UserError,
        Wakeup,
        changes,
        events,
        findings,
        wakeups,
    )

__all__ = [
    "Change",
    "Event",
    "FindingChange",
    "LostRecordsError",
    "UserError",
    "Wakeup",
    "changes",
    "events",
    "findings",
    "wakeups",
]

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'runwake' has no attribute {name!r}")
        return getattr(import_module("runwake.consumer"), name)
