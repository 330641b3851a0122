"""Volume claims, deleted ones included, and the answer that a cache needs before it reuses one."""

from datetime import datetime
from typing import Annotated, Literal

from litestar import get
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException, ValidationException
from litestar.params import FromPath, QueryParameter
from msgspec import Struct
from msgspec.structs import asdict

from runwake_processor.api import parameters
from runwake_processor.findings.inquiry import CLAIMS, Inquiry
from runwake_processor.findings.origins import Lifetime, Origin, origins
from runwake_processor.query.observation import Observation, observation_of
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader, Record, read_queries

QUERIES = read_queries(__file__)
MOUNT_LIMIT = 100

Answer = Literal["exists", "replaced", "gone", "unknown"]
Required = Annotated[str, QueryParameter(min_length=1)]
ExpectedUid = Annotated[
    str | None, QueryParameter(description="The uid of the claim that you knew.")
]


class Volume(Struct, kw_only=True):
    """A PersistentVolumeClaim. `created_by` is null unless a step names it or a run owns it."""

    uid: str
    cluster: str
    namespace: str
    name: str
    state: Literal["pending", "bound", "lost", "terminating", "deleted", "untracked"]
    storage_class: str | None
    owner_uid: str | None
    untracked: str | None
    created_at: datetime
    deletion_requested_at: datetime | None
    deleted_at: datetime | None
    deletion_inferred: bool
    created_by: Origin | None = None


class Mount(Struct):
    run_uid: str
    run_name: str
    task_id: str | None
    task_name: str | None
    pod: str
    state: str
    started_at: datetime
    finished_at: datetime | None


class VolumeView(Volume, kw_only=True):
    """`mounted_by` holds the newest 100 pods."""

    mounted_by: list[Mount]
    observation: Observation


class VolumeCheck(Struct):
    """Reuse a result only on `exists`. `exists` and `same` are null where they are not known."""

    answer: Answer
    exists: bool | None
    same: bool | None
    reason: str
    volume: Volume | None
    observation: Observation


class VolumeKey(Struct):
    created_at: datetime
    uid: str
    cluster: str


@get("/volumes")
async def list_volumes(
    record: NamedDependency[Record],
    paging: NamedDependency[Paging],
    cluster: parameters.Cluster = None,
    namespace: parameters.Namespace = None,
    name: parameters.Name = None,
    deleted: parameters.Deleted = None,
) -> Page[Volume]:
    """Volume claims, newest first."""
    wanted = {"cluster": cluster or None, "namespace": namespace or None, "name": name or None}
    async with record.open() as reader:
        page = await paging.read(
            reader, Volume, VolumeKey, QUERIES["list"], **wanted, deleted=deleted
        )
        await _add_origins(reader, page.items)
        return page


@get("/volumes/{uid:str}")
async def show_volume(
    record: NamedDependency[Record], uid: FromPath[str], cluster: parameters.Cluster = None
) -> VolumeView:
    """A claim, with the task that created it and those that mounted it."""
    async with record.open() as reader:
        found = await reader.all(Volume, QUERIES["by_uid"], uid=uid, cluster=cluster or None)
        if not found:
            raise NotFoundException(f"no volume claim has the uid {uid}")
        if len(found) > 1:
            raise ValidationException("several clusters have a claim with this uid; give `cluster`")
        await _add_origins(reader, found)
        volume = asdict(found[0])
        return VolumeView(
            **volume,
            mounted_by=await reader.all(Mount, QUERIES["mounts"], **volume, limit=MOUNT_LIMIT),
            observation=await observation_of(reader, volume["cluster"], volume["namespace"]),
        )


@get("/volumes/check")
async def check_volume(
    record: NamedDependency[Record],
    namespace: Required,
    name: Required,
    uid: ExpectedUid = None,
    cluster: Annotated[
        str | None, QueryParameter(description="Needed if there are several.")
    ] = None,
) -> VolumeCheck:
    """Does this claim still exist, and is it the same one? `unknown` if the record can't tell."""
    async with record.open() as reader:
        inquiry = await Inquiry.begin(reader)
        cluster = cluster or _only_cluster(inquiry)
        place = {"cluster": cluster, "namespace": namespace, "name": name}
        found = await reader.all(Volume, QUERIES["newest_named"], **place)
        await _add_origins(reader, found)
        seen = await observation_of(reader, cluster, namespace)
    volume = next(iter(found), None)
    if seen.stale:
        return VolumeCheck("unknown", None, None, "stale_cluster", volume, seen)
    in_sight = record.visibility.includes(cluster, namespace)
    if not (in_sight and inquiry.sees(CLAIMS, cluster, namespace)):
        return VolumeCheck("unknown", None, None, "not_watched", volume, seen)
    if volume is None and record.visibility.cut_short:
        return VolumeCheck("unknown", None, None, "cut_short", None, seen)
    if volume is None:
        return VolumeCheck("gone", False, None, "never_seen", None, seen)
    if volume.state == "untracked":
        return VolumeCheck("unknown", None, None, "untracked", volume, seen)
    same = volume.uid == uid if uid else None
    if volume.state not in ("pending", "bound"):
        return VolumeCheck("gone", False, same, volume.state, volume, seen)
    answer: Answer = "replaced" if same is False else "exists"
    return VolumeCheck(answer, True, same, volume.state, volume, seen)


def _only_cluster(inquiry: Inquiry) -> str:
    names = [name for name, report in inquiry.reports.items() if not report.retired]
    if len(names) > 1:
        raise ValidationException("the record holds several clusters; give `cluster`")
    return names[0] if names else ""


async def _add_origins(reader: Reader, volumes: list[Volume]) -> None:
    lifetimes = [
        Lifetime(each.cluster, each.namespace, each.name, each.created_at, None, each.owner_uid)
        for each in volumes
    ]
    found = await origins(reader, lifetimes)
    for volume, lifetime in zip(volumes, lifetimes, strict=True):
        volume.created_by = found.get(lifetime)


ROUTES = [list_volumes, show_volume, check_volume]
