"""`/volumes`, `/volumes/{uid}` and `/volumes/check`."""

from typing import Annotated

from litestar import get
from litestar.di import NamedDependency
from litestar.params import FromPath, QueryParameter

from runwake_processor.api import parameters
from runwake_processor.findings import volume_check
from runwake_processor.findings.volume_check import VolumeCheck
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Record
from runwake_processor.query.volumes import Volume, VolumeView, page_of_volumes, view_of_volume

Required = Annotated[str, QueryParameter(min_length=1)]
ExpectedUid = Annotated[
    str | None, QueryParameter(description="The uid of the claim that you knew.")
]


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
        return await page_of_volumes(reader, paging, **wanted, deleted=deleted)


@get("/volumes/{uid:str}")
async def show_volume(
    record: NamedDependency[Record], uid: FromPath[str], cluster: parameters.Cluster = None
) -> VolumeView:
    """A claim, with the task that created it and those that mounted it."""
    async with record.open() as reader:
        return await view_of_volume(reader, uid, cluster or None)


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
        return await volume_check.check_volume(reader, cluster, namespace, name, uid)


ROUTES = [list_volumes, show_volume, check_volume]
