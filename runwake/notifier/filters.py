"""Which changes are posted. One must pass every filter, and may match any value of each."""

from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import get_args

from runwake_runtime.errors import UserError
from runwake_schemas import Change, RunState, TaskState, Trigger

WORDS = {
    "subject": ("run", "task", "pod"),
    "state": tuple(dict.fromkeys(get_args(RunState) + get_args(TaskState))),
    "trigger": get_args(Trigger),
}


@dataclass(frozen=True, kw_only=True)
class Filters:
    """An empty filter passes everything. `run` holds shell patterns for the run's name."""

    cluster: Collection[str] = ()
    namespace: Collection[str] = ()
    engine: Collection[str] = ()
    subject: Collection[str] = ()
    state: Collection[str] = ()
    trigger: Collection[str] = ()
    run: Collection[str] = ()
    final_only: bool = False
    backfill: bool = False
    provisional: bool = False

    def __post_init__(self) -> None:
        for name, words in WORDS.items():
            if unknown := set(getattr(self, name)) - set(words):
                raise UserError(f"--{name} takes {', '.join(words)}; not {min(unknown)!r}")

    def wants(self, change: Change) -> bool:
        if change.backfill and not self.backfill:
            return False
        may_be_retried = change.state in ("failed", "terminated") and not self.provisional
        if not change.final and (self.final_only or may_be_retried):
            return False
        if self.run and not any(fnmatchcase(change.run_name, pattern) for pattern in self.run):
            return False
        filters = (
            (self.cluster, change.cluster),
            (self.namespace, change.namespace),
            (self.engine, change.engine),
            (self.subject, change.subject),
            (self.state, change.state),
            (self.trigger, change.trigger),
        )
        return all(not wanted or value in wanted for wanted, value in filters)
