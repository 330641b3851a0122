"""`/runs/{uid}/history`."""

from litestar import get
from litestar.di import NamedDependency
from litestar.params import FromPath, FromQuery

from runwake_processor.api import parameters
from runwake_processor.query.history import HistoryEntry, page_of_history
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Record
from runwake_processor.query.runs import find_run


@get("/runs/{uid:str}/history")
async def list_history(
    record: NamedDependency[Record],
    paging: NamedDependency[Paging],
    uid: FromPath[str],
    cluster: parameters.Cluster = None,
    task_id: FromQuery[str | None] = None,
    at: parameters.At = None,
    newest_first: FromQuery[bool] = False,
) -> Page[HistoryEntry]:
    """A run's actionable changes, oldest first."""
    time = parameters.time_from(at)
    async with record.open() as reader:
        run = await find_run(reader, uid, cluster)
        return await page_of_history(
            reader, paging, run, time, task_id or None, backwards=newest_first
        )


ROUTES = [list_history]
