"""Runs, tasks, pods and schedules as the API shows them."""

from datetime import UTC, datetime
from typing import Self

from msgspec import Struct

from runwake_processor.fold.pods import Delay
from runwake_runtime.links import Link
from runwake_schemas import Exit, Role, RunState, TaskState, Timing


class Owner(Struct):
    kind: str
    name: str
    uid: str


class Blocked(Struct):
    """Why there is no progress. Where the cause is a volume claim, `detail` is its name."""

    cause: str
    detail: str | None = None
    message: str | None = None
    since: datetime | None = None


class PastBlock(Struct):
    """A block that has ended, by when the watcher saw it begin and end."""

    cause: str
    detail: str | None
    since: datetime
    until: datetime


class BriefCause(Struct):
    """`summary` is the answer. `reason` is the root cause, and is null while nothing is wrong."""

    kind: str
    reason: str | None
    summary: str


class Deletion(Struct):
    """The request that removed a run or pod. It may have been for an owner or a namespace.

    `kind` is "deletion", "eviction" or, where a time-to-live had passed, "expiry".
    """

    user: str
    kind: str
    resource: str
    name: str
    uid: str


class Act(Struct):
    """What a guard or the reconciler did or, in a `dry_run`, would have done."""

    time: datetime
    actor: str
    kind: str
    message: str
    dry_run: bool
    user: str | None


class Run(Struct, kw_only=True):
    """`phase` is the engine's own word. `deleted_at` is null while the object exists.

    `duration_seconds` counts from its start or, as not every engine gives one, from its creation.
    With `seen_late` it is null, and the run ended before `finished_at`, if that is known at all.
    `task_counts` include its descendants'. `refusal` says why its last pod was not created.
    `queue_seconds` runs until a node took its first pod; in a list, only a top run has it.
    """

    uid: str
    cluster: str
    namespace: str
    name: str
    display_name: str | None
    engine: str
    kind: str
    engine_run_id: str | None
    state: RunState
    reason: str | None
    phase: str | None
    message: str | None
    disagreement: str | None
    attempt: int
    labels: dict[str, str]
    owner: Owner | None
    partial: bool
    unreadable: str | None
    untracked: str | None
    task_counts: dict[str, int]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    deletion_requested_at: datetime | None
    deleted_at: datetime | None
    updated_at: datetime
    duration_seconds: int | None = None
    seen_late: bool = False
    cause: BriefCause | None = None
    refusal: Blocked | None = None
    queued: bool = False
    role: Role | None = None
    requested_by: str | None = None
    with_namespace: bool = False
    pipeline: str | None = None
    queue_seconds: int | None = None
    deletion: Deletion | None = None
    deleted_by: str | None = None

    def __post_init__(self) -> None:
        self.deleted_by = self.deletion.user if self.deletion else None
        self.timed(datetime.now(UTC))

    @property
    def key(self) -> tuple[str, str]:
        return self.uid, self.cluster

    def timed(self, now: datetime) -> Self:
        end = None if self.seen_late or self.state == "untracked" else self.finished_at or now
        start = self.started_at or self.created_at
        self.duration_seconds = max(0, round((end - start).total_seconds())) if end else None
        return self


class Pod(Struct, kw_only=True):
    """An attempt at a task. A `repeat` came after a success that stands.

    `terminating_since` is set while a pod outlives its deletion: the time its grace ran out,
    or will. `container` is the one whose failure ended it, and `crash` is a container's failure
    that did not. `last_block` is the block that it never got past. `requests` are in cores,
    bytes or units, and null if unknown. `admitted_at` is when its node took it.
    A `stand_in` ran nothing.
    """

    uid: str
    name: str
    task_id: str | None
    attempt: int | None
    repeat: bool
    state: TaskState
    reason: str | None
    phase: str | None
    message: str | None
    exit_code: int | None
    restarts: int
    node: str | None
    claims: list[str]
    blocked: Blocked | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    terminating_since: datetime | None
    deleted_at: datetime | None
    container: str | None = None
    termination_message: str | None = None
    crash: Exit | None = None
    last_block: Blocked | None = None
    delay: Delay | None = None
    requests: dict[str, float] | None = None
    images: list[str] | None = None
    priority_class: str | None = None
    admitted_at: datetime | None = None
    links: list[Link] = []
    stand_in: bool = False
    deletion: Deletion | None = None


class Task(Struct, kw_only=True):
    """`group` is the path of enclosing steps. The engine may yet retry a `provisional` outcome."""

    id: str
    name: str
    group: str | None
    state: TaskState
    reason: str | None
    phase: str | None
    message: str | None
    provisional: bool
    disagreement: str | None
    repeats: int
    cached: bool
    made_claims: list[str]
    blocked: Blocked | None
    started_at: datetime | None
    finished_at: datetime | None
    compiled_name: str | None = None
    role: Role | None = None
    attempts: list[Pod] = []
    past_blocks: list[PastBlock] = []


class Schedule(Struct, kw_only=True):
    """`schedule` is its cron expression or interval. `last_outcome` is of its last run to end."""

    uid: str
    cluster: str
    namespace: str
    name: str
    engine: str | None
    kind: str | None
    enabled: bool | None
    schedule: str | None
    message: str | None
    untracked: str | None
    created_at: datetime
    deletion_requested_at: datetime | None
    deleted_at: datetime | None
    deletion_inferred: bool
    timing: Timing | None
    last_fired_at: datetime | None
    last_outcome: RunState | None
    next_firing_at: datetime | None = None


class Gap(Struct):
    """A time in which changes to a resource went unseen. A null `since` is an unknown start."""

    resource: str
    namespace: str | None
    reason: str
    since: datetime | None
    until: datetime
