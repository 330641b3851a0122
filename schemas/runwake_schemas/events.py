"""The records of the event log: CloudEvents 1.0, each whole without an earlier one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from xxhash import xxh3_128_hexdigest

from runwake_schemas.fields import Int32, Name, Time, Word
from runwake_schemas.subjects import Coverage, Pod, Run, Schedule, Task, Volume

Action = Literal["ADDED", "MODIFIED", "DELETED"]
Revision = Annotated[str, Meta(pattern=r"^[0-9]{1,19}$")]
Version = tuple[int, int]


class Envelope(Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    """Identity, version and action. `subject` is the uid of the Kubernetes object.

    `time` is when the watcher saw it, and never orders versions: (`epoch`, `revision`) does.
    `inferred` marks a deletion deduced from a list, `untracked` says why the object is out of
    sight, and both come without `data`. `backfill` marks what a first list found. `runuid` is
    the run that a pod belongs to.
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


class ScheduleEvent(Envelope, kw_only=True, tag="io.runwake.v1.schedule"):
    data: Schedule | None = None


class VolumeEvent(Envelope, kw_only=True, tag="io.runwake.v1.volume"):
    data: Volume | None = None


class CoverageEvent(Envelope, kw_only=True, tag="io.runwake.v1.coverage"):
    """`subject` is the cluster's name, and `revision` counts the reports."""

    data: Coverage


Event = RunEvent | TaskEvent | PodEvent | ScheduleEvent | VolumeEvent | CoverageEvent


def source_of(cluster: str) -> str:
    return f"/runwake/clusters/{cluster}"


def event_id(cluster: str, uid: str, task: str, epoch: int, revision: str, action: str) -> str:
    """The same observation always gets the same id."""
    return xxh3_128_hexdigest(f"{cluster}/{uid}/{epoch}/{revision}/{action}/{task}".encode())


def record_key(cluster: str, uid: str) -> bytes:
    """The Kafka key. A run, its tasks, its pods and its changes all use the run's uid."""
    return f"{cluster}/{uid}".encode()


def run_uid_of(event: Event) -> str | None:
    if isinstance(event, PodEvent):
        return event.runuid
    return event.subject if isinstance(event, RunEvent | TaskEvent) else None


def subject_of(event: Event) -> str:
    """One of run, task, pod, schedule, volume and coverage."""
    return str(event.__struct_config__.tag).rpartition(".")[2]
