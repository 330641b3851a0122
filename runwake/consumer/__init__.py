"""Consumer groups on the change feed and the log. Each item comes at least once, in order per run.

An item counts as handled when the loop asks for the next one. So after `break`, an exception or
a crash, the item in hand comes again.
"""

from collections.abc import AsyncGenerator
from functools import partial
from typing import Unpack

from runwake.consumer.decoding import decode_change, decode_finding
from runwake.consumer.delivery import by_window, deliver, singly
from runwake.consumer.offsets import LostRecordsError
from runwake.consumer.subscription import Settings, Subscription
from runwake.consumer.wakeup_rules import Wakeup, is_worth_waking, wakeups_from
from runwake_runtime.errors import UserError
from runwake_schemas import Change, Event, FindingChange, decode_event

__all__ = [
    "Change",
    "Event",
    "FindingChange",
    "LostRecordsError",
    "Settings",
    "UserError",
    "Wakeup",
    "changes",
    "events",
    "findings",
    "wakeups",
]


def changes(group: str, **settings: Unpack[Settings]) -> AsyncGenerator[Change, None]:
    """Every actionable change to a run, a task or a pod."""
    return deliver(Subscription.to("changes", group, **settings), partial(singly, decode_change))


def events(group: str, **settings: Unpack[Settings]) -> AsyncGenerator[Event, None]:
    """Every event of the log, as the watcher saw it."""
    return deliver(Subscription.to("events", group, **settings), partial(singly, decode_event))


def findings(group: str, **settings: Unpack[Settings]) -> AsyncGenerator[FindingChange, None]:
    """Each finding when it is raised, and when it clears."""
    return deliver(Subscription.to("findings", group, **settings), partial(singly, decode_finding))


def wakeups(
    group: str, *, window: float = 5.0, **settings: Unpack[Settings]
) -> AsyncGenerator[Wakeup, None]:
    """Each run at most once in `window` seconds, and only for what a controller can act on.

    That is an outcome, a fatal block or a deletion. A window opens with the first of those, and
    is committed when all its wake-ups have been handled.
    """
    if not 0 <= window < float("inf"):
        raise UserError(f"the window must be 0 or more seconds, not {window!r}")
    take = partial(by_window, _decode_if_worth_waking, wakeups_from, window)
    return deliver(Subscription.to("changes", group, **settings), take)


def _decode_if_worth_waking(record: bytes) -> Change | None:
    change = decode_change(record)
    return change if is_worth_waking(change) else None
