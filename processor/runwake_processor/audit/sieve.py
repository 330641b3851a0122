"""Picks the events that an audit folds, and notes on the way which objects it sees whole.

An object is whole if no event of it can lie before the first one read. If reading began at the
log's beginning, all are. Otherwise the log itself must show it: the watcher saw the object being
created, or it was created after the `horizon`, from which on nothing is missing.
"""

from dataclasses import dataclass, field
from datetime import datetime

from runwake_processor.fold.batch import Key
from runwake_processor.replay.selection import SLACK, Selection
from runwake_schemas import Event, RunEvent, ScheduleEvent, VolumeEvent, run_uid_of

FirstEvent = RunEvent | ScheduleEvent | VolumeEvent


@dataclass
class Afterlife:
    """Of a run that retention may have removed: when something of it first went, and what came
    last. Only a late event can have brought its rows back.
    """

    last_at: datetime
    went_at: datetime | None = None
    run_exists: bool = False

    def note(self, event: Event) -> None:
        has_gone = event.action == "DELETED"
        if isinstance(event, RunEvent):
            self.run_exists = not has_gone
        if not self.run_exists and (has_gone or event.untracked):
            self.went_at = self.went_at or event.time
        self.last_at = max(self.last_at, event.time)


@dataclass
class Sieve:
    """`selected` are the runs that the record puts in the selection, and `returned` those that it
    holds although it lists them as removed.
    """

    selection: Selection
    selected: set[Key]
    returned: set[Key]
    horizon: datetime | None
    whole: dict[Key, bool] = field(default_factory=dict)
    afterlives: dict[Key, Afterlife] = field(default_factory=dict)

    @property
    def sees_all(self) -> bool:
        return not self.selection and self.horizon is None

    def admits(self, event: Event) -> bool:
        run_uid = run_uid_of(event)
        key = run_uid or event.subject, event.cluster
        if self.selection and not (
            self._admits_of_run(event, key) if run_uid else self._admits(event)
        ):
            return False
        if isinstance(event, FirstEvent) and not self.sees_all and key not in self.whole:
            self.whole[key] = self._is_first(event, key)
        if run_uid and (self.selection or key in self.returned):
            self.afterlives.setdefault(key, Afterlife(event.time)).note(event)
        return True

    def _admits_of_run(self, event: Event, key: Key) -> bool:
        """The log has its own say, or a run would escape by a change of its row."""
        if key in self.selected or key in self.afterlives:
            return True
        return not self.selection.runs and self.selection.covers(event)

    def _admits(self, event: Event) -> bool:
        if isinstance(event, ScheduleEvent | VolumeEvent):
            return includes_standalone(self.selection) and self.selection.covers(event)
        return not self.selection.clusters or event.cluster in self.selection.clusters

    def _is_first(self, event: FirstEvent, key: Key) -> bool:
        created_at = event.data.created_at if event.data else None
        # A run is also added when it comes into a watcher's selector, long after its pods.
        is_new = created_at is None or created_at > event.time - SLACK
        if event.action == "ADDED" and is_new and not (event.backfill or event.restated):
            return True
        if self.selection.since and key not in self.selected:
            return False
        if self.horizon is None:
            return True
        return created_at is not None and self.horizon + SLACK < created_at <= event.time + SLACK


def includes_standalone(selection: Selection) -> bool:
    """Schedules and claims can be compared only if the log is read to its end."""
    return not (selection.runs or selection.until)
