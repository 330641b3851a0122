"""`/runs/{uid}/tasks`."""

from typing import get_args

from litestar import get
from litestar.di import NamedDependency
from litestar.params import FromPath

from runwake_processor.api import parameters
from runwake_processor.api.linking import add_pod_links
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Record
from runwake_processor.query.runs import find_run
from runwake_processor.query.tasks import page_of_tasks
from runwake_processor.query.views import Task
from runwake_runtime.links import Links
from runwake_schemas import TaskState


@get("/runs/{uid:str}/tasks")
async def list_tasks(
    record: NamedDependency[Record],
    paging: NamedDependency[Paging],
    links: NamedDependency[Links],
    uid: FromPath[str],
    cluster: parameters.Cluster = None,
    states: parameters.States = None,
    name: parameters.Name = None,
    at: parameters.At = None,
) -> Page[Task]:
    """A run's tasks, by id. With `state=succeeded`: the work that is already done."""
    time = parameters.time_from(at)
    wanted = parameters.choices_from("state", states, get_args(TaskState))
    async with record.open() as reader:
        run = await find_run(reader, uid, cluster)
        page = await page_of_tasks(reader, paging, run, time, wanted, name or None)
    add_pod_links(links, run, (pod for task in page.items for pod in task.attempts))
    return page


ROUTES = [list_tasks]
