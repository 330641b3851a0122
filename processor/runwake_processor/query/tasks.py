"""A run's tasks with their attempts, as they stand or as they stood."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader
from runwake_processor.query.views import Pod, Run, Task
from runwake_processor.store.queries import load_queries
from runwake_schemas import OUTCOMES

QUERIES = load_queries(__file__)
# Every other field of a Pod is the column of its name.
_WORKED_OUT = {"claims", "terminating_since", "blocked"}
_POD_COLUMNS = ", ".join(name for name in Pod.__struct_fields__ if name not in _WORKED_OUT)


class TaskKey(Struct):
    id: str


async def page_of_tasks(
    reader: Reader,
    paging: Paging,
    run: Run,
    at: datetime | None,
    states: list[str] | None,
    name: str | None,
) -> Page[Task]:
    wanted = {**_of(run, at), "states": states, "name": name}
    page = await paging.read(reader, Task, TaskKey, QUERIES["list"], **wanted)
    await _add_attempts(reader, run, at, page.items)
    return page


async def _pods(reader: Reader, query: str, **parameters: object) -> list[Pod]:
    return await reader.all(Pod, QUERIES[query].format(columns=_POD_COLUMNS), **parameters)


async def count_tasks(reader: Reader, run: Run, at: datetime) -> dict[str, int]:
    return dict(await reader.rows(QUERIES["counts"], **_of(run, at)))


async def most_telling_task(reader: Reader, run: Run, at: datetime | None) -> Task | None:
    ended = run.state in OUTCOMES
    tasks = await reader.all(Task, QUERIES["troubled"], **_of(run, at), ended=ended)
    await _add_attempts(reader, run, at, tasks)
    return tasks[0] if tasks else None


async def unclaimed_pods(reader: Reader, run: Run, at: datetime | None, limit: int) -> list[Pod]:
    pods = await _pods(reader, "unclaimed", **_of(run, at), limit=limit)
    return [_pod_at(pod, at) for pod in pods]


def _of(run: Run, at: datetime | None) -> dict[str, object]:
    return {"uid": run.uid, "cluster": run.cluster, "namespace": run.namespace, "at": at}


async def _add_attempts(reader: Reader, run: Run, at: datetime | None, tasks: list[Task]) -> None:
    if not tasks:
        return
    by_id = {task.id: task for task in tasks}
    for pod in await _pods(reader, "attempts", **_of(run, at), task_ids=list(by_id)):
        assert pod.task_id is not None
        by_id[pod.task_id].attempts.append(_pod_at(pod, at))


def by_then(time: datetime | None, at: datetime) -> datetime | None:
    return time if time and time <= at else None


def _pod_at(pod: Pod, at: datetime | None) -> Pod:
    """History holds few pod transitions, so a pod's past is read from its own times."""
    if at is None:
        return pod
    pod = replace(
        pod,
        started_at=by_then(pod.started_at, at),
        finished_at=by_then(pod.finished_at, at),
        deleted_at=by_then(pod.deleted_at, at),
        terminating_since=by_then(pod.terminating_since, at),
        blocked=pod.blocked if pod.blocked and by_then(pod.blocked.since, at) else None,
    )
    if pod.finished_at or pod.blocked:
        return pod
    state = "running" if pod.started_at else "pending"
    return replace(pod, state=state, reason=None, phase=None, message=None, exit_code=None)
