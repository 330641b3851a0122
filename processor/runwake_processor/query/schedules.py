"""The things that start runs, deleted ones included."""

from msgspec import Struct

from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader
from runwake_processor.query.views import Run, Schedule
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)


class PlaceKey(Struct):
    cluster: str
    namespace: str
    name: str
    uid: str


async def page_of_schedules(reader: Reader, paging: Paging, **wanted: object) -> Page[Schedule]:
    return await paging.read(reader, Schedule, PlaceKey, QUERIES["list"], **wanted)


async def schedule_of(reader: Reader, run: Run) -> Schedule | None:
    if run.owner is None:
        return None
    key = {"uid": run.owner.uid, "cluster": run.cluster, "namespace": run.namespace}
    return next(iter(await reader.all(Schedule, QUERIES["by_uid"], **key)), None)
