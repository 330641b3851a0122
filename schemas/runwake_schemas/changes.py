"""The records of the change feed: one for each thing that somebody could act on."""

from typing import Literal

from msgspec import Struct

from runwake_schemas.events import source_of
from runwake_schemas.fields import State, Time
from runwake_schemas.subjects import Blocked

Trigger = Literal[
    "state",
    "reason",
    "confirmed",
    "blocked",
    "unblocked",
    "attempt",
    "repeat",
    "restart",
    "deleting",
    "deleted",
    "reopened",
    "disagreement",
]


class Explanation(Struct, kw_only=True, gc=False):
    """Why a run ended as it did. Only `message` can hold what a container wrote."""

    reason: str | None
    summary: str
    remedy: str | None = None
    node: str | None = None
    pod: str | None = None
    message: str | None = None


class Change(Struct, kw_only=True, gc=False):
    """A change to a run, to one of its tasks, or to a pod that belongs to no task.

    `trigger` says what happened; unless it is "state" or "reopened", `previous` equals
    `state`. `final` is true for an outcome that the engine will not retry or reject. A
    "confirmed" change only makes an outcome final, and is the one kind that is not kept as
    history. `sequence` rises with each change of a run. `backfill` marks old news, from a first
    list or a restored backup, and `event_id` is the event that caused the change.
    `cached`, `repeats`, `started_at` and `finished_at` are a task's, and `labels` the run's.
    Only on Kafka, a run's own change says whether it is `nested` in another, and has a `cause`.
    """

    id: str
    time: Time
    sequence: int
    cluster: str
    namespace: str
    run_uid: str
    run_name: str
    run_attempt: int
    engine: str
    subject: Literal["run", "task", "pod"]
    trigger: Trigger
    previous: State | None
    state: State
    reason: str | None
    message: str | None
    final: bool
    backfill: bool
    event_id: str
    task_id: str | None = None
    task_name: str | None = None
    pod: str | None = None
    blocked: Blocked | None = None
    run_created_at: Time | None = None
    cached: bool = False
    repeats: int = 0
    started_at: Time | None = None
    finished_at: Time | None = None
    pipeline: str | None = None
    labels: dict[str, str] = {}
    nested: bool = False
    cause: Explanation | None = None


class ChangeEvent(Struct, kw_only=True, tag_field="type", tag="io.runwake.v1.change"):
    """A change as a CloudEvent. `subject` is the run's uid."""

    specversion: Literal["1.0"]
    id: str
    source: str
    time: Time
    subject: str
    data: Change

    @classmethod
    def of(cls, change: Change) -> "ChangeEvent":
        return cls(
            specversion="1.0",
            id=change.id,
            source=source_of(change.cluster),
            time=change.time,
            subject=change.run_uid,
            data=change,
        )
