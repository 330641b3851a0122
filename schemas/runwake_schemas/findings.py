"""The records of the findings feed: one when a finding is raised, and one when it clears."""

from typing import Literal

from msgspec import Struct

from runwake_schemas.events import source_of
from runwake_schemas.fields import Time

FindingKind = Literal[
    "stale_cluster",
    "bad_node",
    "stale_cache",
    "missing_volume",
    "stuck",
    "missed_schedule",
    "overdue",
    "repeated_work",
    "leaked_pod",
]


class FindingChange(Struct, kw_only=True):
    """When it clears, only `id`, `time` and `status` differ from when it was raised.

    `name` is that of the run, schedule, node or cluster. `pipeline` and `labels` are those of the
    top run, or of a schedule's last run.
    """

    id: str
    time: Time
    status: Literal["raised", "cleared"]
    finding_id: str
    kind: FindingKind
    cluster: str
    name: str
    since: Time
    summary: str
    remedy: str
    cause: str | None = None
    namespace: str | None = None
    run_uid: str | None = None
    engine: str | None = None
    pipeline: str | None = None
    labels: dict[str, str] = {}


class FindingEvent(Struct, kw_only=True, tag_field="type", tag="io.runwake.v1.finding"):
    """A finding's change as a CloudEvent. `subject` is the finding's id."""

    specversion: Literal["1.0"]
    id: str
    source: str
    time: Time
    subject: str
    data: FindingChange

    @classmethod
    def of(cls, change: FindingChange) -> "FindingEvent":
        return cls(
            specversion="1.0",
            id=change.id,
            source=source_of(change.cluster),
            time=change.time,
            subject=change.finding_id,
            data=change,
        )
