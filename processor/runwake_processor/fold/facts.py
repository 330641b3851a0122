"""Facts: what the processor keeps of each object, from which all state is derived.

They are the newest event's data, in `view`, and whatever a later event must not erase, such as an
outcome. An object's facts depend only on its own events. So it cannot matter whether a pod's
events arrive before or after its run's.

Facts are stored, so fields are only ever added, with a default.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct, structs

from runwake_schemas import (
    Blocked,
    ClusterWarning,
    Coverage,
    Deletion,
    Envelope,
    Pod,
    Pulse,
    Run,
    Schedule,
    State,
    Task,
    Version,
    Volume,
)

NEVER: Version = (-(2**31) - 1, 0)


class Outcome(Struct, omit_defaults=True, frozen=True, gc=False):
    """How a run or pod ended. `version` is that of the event which first showed it.

    With `timing`, `at` is only when that was seen: late, or with no telling how long after.
    """

    state: State
    reason: str
    at: datetime
    version: Version
    message: str | None = None
    exit_code: int | None = None
    container: str | None = None
    termination_message: str | None = None
    timing: Literal["late", "unknown"] | None = None


class ObjectFacts(Struct, omit_defaults=True, gc=False):
    cluster: str
    uid: str
    namespace: str
    name: str
    first_seen_at: datetime
    version: Version = NEVER
    untracked: str | None = None
    deleted_at: datetime | None = None
    inferred: bool = False
    cluster_id: str | None = None
    warning: ClusterWarning | None = None
    warning_version: Version = NEVER

    def accept(self, event: Envelope, version: Version) -> bool:
        """Take in what every event says, unless this version or a newer one is known."""
        if version <= self.version:
            return False
        self.version = version
        self.untracked = event.untracked
        self.cluster_id = event.clusterid or self.cluster_id
        if event.action == "DELETED":
            self.deleted_at = self.deleted_at or event.time
            self.inferred = event.inferred
        elif not event.untracked:
            # Only a restore of the cluster from a backup brings a deleted object back.
            self.deleted_at, self.inferred = None, False
        return True


class RunFacts(ObjectFacts):
    """A run reopens when a user retries it in place, after it has ended.

    `reopened` has the version of each reopening. `blind` says that the last one came without its
    tasks, so the engine has not said which results it kept. `restarted_at` is the run's new start
    time, if the engine gave it one. `started_at` is the earliest that it ever gave.

    `sequence` counts the run's changes. For `fold_version` and `rule_changes`, see versions.py.
    """

    view: Run | None = None
    updated_at: datetime | None = None
    unreadable: str | None = None
    has_run: bool = False
    outcome: Outcome | None = None
    outcome_started_at: datetime | None = None
    disagreement: str | None = None
    stop_version: Version | None = None
    deletion_version: Version | None = None
    deletion_requested_at: datetime | None = None
    orphaning: bool = False
    task_per_pod: bool = False
    reopened: tuple[Version, ...] = ()
    blind: bool = False
    restarted_at: datetime | None = None
    started_at: datetime | None = None
    sequence: int = 0
    fold_version: int = 1
    rule_changes: tuple[str, ...] = ()

    def note(self, rule_change: str) -> None:
        if rule_change not in self.rule_changes:
            self.rule_changes += (rule_change,)


class TaskFacts(Struct, omit_defaults=True, gc=False):
    """An engine may call a task succeeded and later take that back. `success` keeps the former.

    An engine may also reject the work of a pod that exited with 0. `rejected` gives, for each such
    pod, the first and the last version that said so.
    """

    view: Task
    version: Version
    first_version: Version
    changed_at: datetime
    failed_version: Version | None = None
    success: Task | None = None
    success_version: Version = NEVER
    started_at: datetime | None = None
    pods: tuple[str, ...] = ()
    rejected: dict[str, tuple[Version, Version]] | None = None
    daemon: bool = False


class EarlierRequests(Struct, gc=False):
    """What a pod requested before a resize."""

    requests: dict[str, float]
    since: datetime | None
    until: datetime


class PodFacts(ObjectFacts):
    """`view.mark` and `view.crash` outlive what they were read from.

    `deletion` is the first request. `last_block` is the block that the pod never got past.
    `preparing_since` is when its node began to create it, or went on after its init containers.
    """

    view: Pod | None = None
    first_version: Version = NEVER
    started: bool = False
    started_at: datetime | None = None
    blocked_since: datetime | None = None
    deletion: Deletion | None = None
    outcome: Outcome | None = None
    last_block: Blocked | None = None
    preparing_since: datetime | None = None
    resizes: tuple[EarlierRequests, ...] = ()


class ScheduleFacts(ObjectFacts):
    """`armed_at` is since when it has been seen enabled, with the times that it has now."""

    view: Schedule | None = None
    armed_at: datetime | None = None

    def rearm(self, new: Schedule, time: datetime) -> None:
        if not (new.enabled and new.timing):
            self.armed_at = None
        elif not (self.armed_at and self.view and _rule_of(self.view) == _rule_of(new)):
            self.armed_at = time


def _rule_of(schedule: Schedule) -> object:
    return schedule.timing and structs.replace(schedule.timing, fired_at=None)


class VolumeFacts(ObjectFacts):
    view: Volume | None = None


class ClusterFacts(ObjectFacts):
    view: Coverage | None = None
    reported_at: datetime | None = None
    pulse: Pulse | None = None
