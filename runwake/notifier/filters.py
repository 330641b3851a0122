"""Which news a route posts. It must pass every filter, and may match any value of each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import get_args

from runwake_runtime.errors import UserError
from runwake_runtime.selectors import Requirement
from runwake_schemas import (
    OUTCOMES,
    Change,
    FindingChange,
    FindingKind,
    RunState,
    TaskState,
    Trigger,
)

News = Change | FindingChange
WORDS = {
    "subject": ("run", "task", "pod"),
    "state": tuple(dict.fromkeys(get_args(RunState) + get_args(TaskState))),
    "trigger": get_args(Trigger),
    "finding": (*get_args(FindingKind), "any"),
}
# After an outcome, these say nothing that it did not.
ECHOES = ("deleting", "deleted", "reason")


def check_words(name: str, given: Collection[str]) -> None:
    if unknown := set(given) - set(WORDS.get(name, given)):
        raise UserError(f"{name} takes {', '.join(WORDS[name])}; not {min(unknown)!r}")


@dataclass(frozen=True, kw_only=True)
class Filters:
    """An empty filter passes everything, but no finding passes without `finding`.

    `run` holds shell patterns for the run's name.
    """

    cluster: Collection[str] = ()
    namespace: Collection[str] = ()
    engine: Collection[str] = ()
    pipeline: Collection[str] = ()
    label: Sequence[Requirement] = ()
    run: Collection[str] = ()
    cause: Collection[str] = ()
    finding: Collection[str] = ()
    subject: Collection[str] = ()
    state: Collection[str] = ()
    trigger: Collection[str] = ()
    top: bool = False
    final_only: bool = False
    backfill: bool = False
    provisional: bool = False

    def __post_init__(self) -> None:
        for name in WORDS:
            try:
                check_words(name, getattr(self, name))
            except UserError as error:
                raise UserError(f"--{error}") from None

    @property
    def wants_changes(self) -> bool:
        return bool(self.state or self.trigger or not self.finding)

    def wants(self, news: News) -> bool:
        if isinstance(news, Change):
            name, cause = news.run_name, news.cause.reason if news.cause else news.reason
            is_its_kind = self._wants_change(news)
        else:
            name, cause = news.name, news.cause
            is_its_kind = news.kind in self.finding or "any" in self.finding
        return (
            is_its_kind
            and _passes(self.cluster, news.cluster)
            and _passes(self.namespace, news.namespace)
            and _passes(self.engine, news.engine)
            and _passes(self.pipeline, news.pipeline)
            and _passes(self.cause, cause)
            and all(each.holds(news.labels) for each in self.label)
            and (not self.run or any(fnmatchcase(name, pattern) for pattern in self.run))
        )

    def _wants_change(self, change: Change) -> bool:
        may_be_retried = change.state in ("failed", "terminated") and not self.provisional
        return (
            _passes(self.subject, change.subject)
            and _passes(self.state, change.state)
            and (change.trigger in self.trigger if self.trigger else self._is_news(change))
            and (self.backfill or not change.backfill)
            and (change.final or not (self.final_only or may_be_retried))
            and not (self.top and change.nested)
        )

    def _is_news(self, change: Change) -> bool:
        """Whether it does more than repeat an outcome that this route has posted."""
        if change.state not in OUTCOMES or change.previous != change.state:
            return True
        if change.trigger == "confirmed":
            was_posted = self.provisional or change.state not in ("failed", "terminated")
            return self.final_only or not was_posted
        return not self.state and change.trigger not in ECHOES


def _passes(wanted: Collection[str], value: str | None) -> bool:
    return not wanted or value in wanted
