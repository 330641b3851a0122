"""The records of the event log: CloudEvents 1.0, each whole without an earlier one."""

from typing import Literal

from msgspec import Struct
from xxhash import xxh3_64_digest, xxh3_64_intdigest, xxh3_128_hexdigest

from runwake_schemas.fields import Int32, Name, Time, Word
from runwake_schemas.subjects import (
    Act,
    ClusterWarning,
    Coverage,
    Pod,
    Pulse,
    Revision,
    RollCall,
    Run,
    Schedule,
    Task,
    Volume,
)

Action = Literal["ADDED", "MODIFIED", "DELETED"]
Version = tuple[int, int]

UID_DIGEST_BYTES = 8
CLUSTER_REPLACED, LEFT_SELECTOR = "cluster_replaced", "left_selector"


class Envelope(Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    """Identity, version and action. `subject` is the uid of the Kubernetes object.

    `time` is when the watcher saw it, and never orders versions: (`epoch`, `revision`) does.
    `inferred` marks a deletion deduced from a list, `untracked` says why the object is out of
    sight, and both come without `data`. `restated` marks an object that is sent whether or
    not it changed, and `backfill` one that may be old. `runuid` is the run that a pod belongs to.
    `clusterid` comes with an object's first and restated events, and tells two clusters apart
    that have had one name. `late` says that a run's update may have been made well before `time`.
    """

    specversion: Literal["1.0"]
    id: Word
    source: Name
    time: Time
    subject: Word
    action: Action
    cluster: Word
    epoch: Int32
    revision: Revision
    namespace: Word = ""
    name: Name = ""
    resource: Name = ""
    runuid: Word | None = None
    inferred: bool = False
    untracked: Word | None = None
    backfill: bool = False
    restated: bool = False
    clusterid: Word | None = None
    late: bool = False

    @property
    def version(self) -> Version:
        return self.epoch, int(self.revision)


class RunEvent(Envelope, kw_only=True, tag="io.runwake.v1.run"):
    data: Run | None = None


class TaskEvent(Envelope, kw_only=True, tag="io.runwake.v1.task"):
    """Identity and version are those of the task's run."""

    data: Task


class PodEvent(Envelope, kw_only=True, tag="io.runwake.v1.pod"):
    runuid: Word
    data: Pod | None = None


class WarningEvent(Envelope, kw_only=True, tag="io.runwake.v1.warning"):
    """Identity is that of the run or pod, and `revision` that of the Kubernetes Event."""

    data: ClusterWarning


class ActEvent(Envelope, kw_only=True, tag="io.runwake.v1.act"):
    """Identity is that of the object acted on. No watcher sends it, so it has no version."""

    data: Act


class ScheduleEvent(Envelope, kw_only=True, tag="io.runwake.v1.schedule"):
    data: Schedule | None = None


class VolumeEvent(Envelope, kw_only=True, tag="io.runwake.v1.volume"):
    data: Volume | None = None


class CoverageEvent(Envelope, kw_only=True, tag="io.runwake.v1.coverage"):
    """Here and in pulses and roll calls, `subject` is the cluster's name. `revision` rises."""

    data: Coverage


class PulseEvent(Envelope, kw_only=True, tag="io.runwake.v1.pulse"):
    data: Pulse


class RollCallEvent(Envelope, kw_only=True, tag="io.runwake.v1.rollcall"):
    data: RollCall


Event = (
    RunEvent
    | TaskEvent
    | PodEvent
    | WarningEvent
    | ActEvent
    | ScheduleEvent
    | VolumeEvent
    | CoverageEvent
    | PulseEvent
    | RollCallEvent
)
EVENT_TYPES: dict[str, type[Envelope]] = {
    "run": RunEvent,
    "pod": PodEvent,
    "schedule": ScheduleEvent,
    "volume": VolumeEvent,
}
"""By subject, for those subjects that are Kubernetes objects."""


def source_of(cluster: str) -> str:
    return f"/runwake/clusters/{cluster}"


def event_id(cluster: str, uid: str, task: str, epoch: int, revision: str, action: str) -> str:
    """The same observation always gets the same id."""
    return xxh3_128_hexdigest(f"{cluster}/{uid}/{epoch}/{revision}/{action}/{task}".encode())


def record_key(cluster: str, uid: str) -> bytes:
    """The Kafka key. A run, its tasks, its pods and its changes all use the run's uid."""
    return f"{cluster}/{uid}".encode()


def partition_for(key: bytes, partitions: int) -> int:
    return xxh3_64_intdigest(key) % partitions


def uid_digest(uid: str) -> bytes:
    """How a roll call names an object."""
    return xxh3_64_digest(uid.encode())


def part_for(digest: bytes, parts: int) -> int:
    return int.from_bytes(digest) % parts


def run_uid_of(event: Event) -> str | None:
    if isinstance(event, (PodEvent, TaskEvent, RunEvent, WarningEvent, ActEvent)):
        return event.runuid or event.subject
    return None


def subject_of(event: Event) -> str:
    """One of run, task, pod, warning, act, schedule, volume, coverage, pulse and rollcall."""
    return str(event.__struct_config__.tag).rpartition(".")[2]
