"""Which changes a controller can act on, gathered so that a burst wakes it once for each run."""

from collections.abc import Iterable
from dataclasses import dataclass

from runwake_schemas import OUTCOMES, Change

# Waiting does not end these; somebody has to change something.
FATAL_BLOCKS = frozenset(
    {"invalid_image", "config", "missing_claim", "terminating_claim", "lost_claim"}
)


@dataclass(frozen=True)
class Wakeup:
    """A run that needs a look, with the changes that call for it, oldest first."""

    cluster: str
    namespace: str
    run_uid: str
    run_name: str
    changes: tuple[Change, ...]


def is_worth_waking(change: Change) -> bool:
    if change.trigger in ("deleting", "deleted"):
        return True
    if change.state in OUTCOMES:
        return change.trigger in ("state", "confirmed", "reopened")
    fatal = change.blocked is not None and change.blocked.cause in FATAL_BLOCKS
    return fatal and change.trigger in ("state", "blocked")


def wakeups_from(changes: Iterable[Change]) -> list[Wakeup]:
    runs: dict[tuple[str, str], list[Change]] = {}
    for change in changes:
        runs.setdefault((change.cluster, change.run_uid), []).append(change)
    return [
        Wakeup(cluster, news[-1].namespace, uid, news[-1].run_name, tuple(news))
        for (cluster, uid), news in runs.items()
    ]
