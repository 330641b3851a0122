"""The fold's version, and what each change of its rules may do to a run's rows.

An upgrade does not fold old events again, but an audit does, with the new rules. So a run
remembers the version that first folded it, and the fold notes on the run each changed rule that
made a difference to it. The audit excuses a difference only where such a rule is newer than the
stored run, and only in the columns named here. All else in that run is compared as ever.

To change a rule: raise FOLD_VERSION, add an entry, call `RunFacts.note` where the old rule would
have done otherwise, and add a database revision, which keeps older processors out. A change to a
cause's words or a summary needs no entry: its revision puts all runs in the explainer's queue.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

FOLD_VERSION = 2
ANY = ("*",)


class RuleChange(NamedTuple):
    """For each table, the columns that may differ. ANY also allows a row to be added or missing."""

    version: int
    columns: Mapping[str, tuple[str, ...]]


RULE_CHANGES = {
    # A pod in another namespace is none of the run's.
    "foreign_pod": RuleChange(
        2, {"runs": ("task_counts",), "tasks": ANY, "pods": ANY, "history": ANY}
    ),
    # A restated object has not changed, and is no backfill if it is known.
    "restated": RuleChange(2, {"runs": ("updated_at",), "history": ("backfill",)}),
    # A run that a restore of the cluster brings back finished is no longer one that was deleted.
    "undeleted": RuleChange(2, {"runs": ANY, "tasks": ANY, "pods": ANY, "history": ANY}),
    # A run spans all its tries, and does not end before it starts.
    "whole_span": RuleChange(2, {"runs": ("started_at", "finished_at"), "tasks": ("finished_at",)}),
}
# No run needs to note these: an older fold left them empty in every one.
ADDED_COLUMNS = RuleChange(2, {"runs": ("end_timing",), "pods": ("last_block", "delay")})


def may_differ(stored_version: int, noted: Iterable[str], table: str, column: str) -> bool:
    if column == "facts":
        return stored_version < FOLD_VERSION
    allowed = (
        change.columns.get(table, ())
        for change in (ADDED_COLUMNS, *map(RULE_CHANGES.__getitem__, noted))
        if change.version > stored_version
    )
    return any(columns == ANY or column in columns for columns in allowed)
