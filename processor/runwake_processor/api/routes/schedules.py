"""`/schedules`."""

from litestar import get
from litestar.di import NamedDependency

from runwake_processor.api import parameters
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Record
from runwake_processor.query.schedules import page_of_schedules
from runwake_processor.query.views import Schedule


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
        return await page_of_schedules(reader, paging, **wanted, deleted=deleted)


ROUTES = [list_schedules]
