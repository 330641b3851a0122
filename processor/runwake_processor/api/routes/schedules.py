"""The things that start runs, deleted ones included."""

from litestar import get
from litestar.di import NamedDependency
from msgspec import Struct

from runwake_processor.api import parameters
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Record, read_queries
from runwake_processor.query.views import Schedule

QUERIES = read_queries(__file__)


class PlaceKey(Struct):
    cluster: str
    namespace: str
    name: str
    uid: str


@get("/schedules")
async def list_schedules(
    record: NamedDependency[Record],
    paging: NamedDependency[Paging],
    cluster: parameters.Cluster = None,
    namespace: parameters.Namespace = None,
    name: parameters.Name = None,
    deleted: parameters.Deleted = None,
) -> Page[Schedule]:
    """Schedules, by cluster, namespace and name. `/runs?owner=UID` lists the runs of one."""
    wanted = {"cluster": cluster or None, "namespace": namespace or None, "name": name or None}
    async with record.open() as reader:
        return await paging.read(
            reader, Schedule, PlaceKey, QUERIES["list"], **wanted, deleted=deleted
        )


ROUTES = [list_schedules]
