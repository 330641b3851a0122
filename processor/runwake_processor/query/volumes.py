"""Volume claims, deleted ones included, with the tasks that made and mounted them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from runwake_processor.query.errors import only_one
from runwake_processor.query.observation import Observation, observation_of
from runwake_processor.query.origins import Lifetime, Origin, origins
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)
MOUNT_LIMIT = 100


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


class VolumeKey(Struct):
    created_at: datetime
    uid: str
    cluster: str


async def page_of_volumes(reader: Reader, paging: Paging, **wanted: object) -> Page[Volume]:
    page = await paging.read(reader, Volume, VolumeKey, QUERIES["list"], **wanted)
    await _add_origins(reader, page.items)
    return page


async def view_of_volume(reader: Reader, uid: str, cluster: str | None) -> VolumeView:
    found = await reader.all(Volume, QUERIES["by_uid"], uid=uid, cluster=cluster)
    volume = only_one(found, "volume claim", uid)
    await _add_origins(reader, [volume])
    return VolumeView(
        **asdict(volume),
        mounted_by=await reader.all(Mount, QUERIES["mounts"], **asdict(volume), limit=MOUNT_LIMIT),
        observation=await observation_of(reader, volume.cluster, volume.namespace),
    )


async def newest_named(reader: Reader, cluster: str, namespace: str, name: str) -> Volume | None:
    place = {"cluster": cluster, "namespace": namespace, "name": name}
    found = await reader.all(Volume, QUERIES["newest_named"], **place)
    await _add_origins(reader, found)
    return next(iter(found), None)


async def _add_origins(reader: Reader, volumes: list[Volume]) -> None:
    lifetimes = [
        Lifetime(each.cluster, each.namespace, each.name, each.created_at, None, each.owner_uid)
        for each in volumes
    ]
    found = await origins(reader, lifetimes)
    for volume, lifetime in zip(volumes, lifetimes, strict=True):
        volume.created_by = found.get(lifetime)
