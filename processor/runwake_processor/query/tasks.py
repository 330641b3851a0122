"""A run's tasks with their attempts, as they stand or as they stood."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runwake_processor.fold.batch import Key
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader
from runwake_processor.query.views import PastBlock, Pod, Run, Task
from runwake_processor.store.queries import key_columns, load_queries

T = TypeVar("T")
ByRun = defaultdict[Key, list[T]]

QUERIES = load_queries(__file__)
# Every other field of a Pod is the column of its name.
_WORKED_OUT = {"claims", "terminating_since", "blocked", "links", "deletion"}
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
    await _add_attempts(reader, [run], at, {run.key: page.items})
    by_id = {task.id: task for task in page.items}
    for task_id, block in await reader.rows(QUERIES["past_blocks"], **wanted, task_ids=list(by_id)):
        by_id[task_id].past_blocks.append(msgspec.json.decode(block, type=PastBlock))
    return page


async def count_tasks(reader: Reader, run: Run, at: datetime) -> dict[str, int]:
    return dict(await reader.rows(QUERIES["counts"], **_of(run, at)))


async def telling_tasks(reader: Reader, runs: Sequence[Run], at: datetime | None) -> ByRun[Task]:
    """A bounded choice of each run's tasks, among which its cause is."""
    tasks = await _by_run(reader, Task, QUERIES["telling"], runs, at=at)
    await _add_attempts(reader, runs, at, tasks)
    return tasks


async def unclaimed_pods(
    reader: Reader, runs: Sequence[Run], at: datetime | None, *, succeeded_too: bool
) -> ByRun[Pod]:
    """At most 100 of each run."""
    return await _pods(reader, "unclaimed", runs, at, succeeded_too=succeeded_too)


def _of(run: Run, at: datetime | None) -> dict[str, object]:
    return {"uid": run.uid, "cluster": run.cluster, "namespace": run.namespace, "at": at}


async def _by_run(
    reader: Reader, view: type[T], query: str, runs: Sequence[Run], **parameters: object
) -> ByRun[T]:
    found: ByRun[T] = defaultdict(list)
    if runs:
        parameters |= key_columns([run.key for run in runs])
        parameters["namespaces"] = [run.namespace for run in runs]
        for uid, cluster, document in await reader.rows(query, **parameters):
            found[uid, cluster].append(msgspec.json.decode(document, type=view))
    return found


async def _pods(
    reader: Reader, name: str, runs: Sequence[Run], at: datetime | None, **parameters: object
) -> ByRun[Pod]:
    query = QUERIES[name].format(columns=_POD_COLUMNS)
    found = await _by_run(reader, Pod, query, runs, at=at, **parameters)
    if at:
        for pods in found.values():
            pods[:] = [_pod_at(pod, at) for pod in pods]
    return found


async def _add_attempts(
    reader: Reader, runs: Sequence[Run], at: datetime | None, tasks: Mapping[Key, list[Task]]
) -> None:
    by_id = {(key, task.id): task for key, its_tasks in tasks.items() for task in its_tasks}
    runs, ids = [run for run in runs if tasks.get(run.key)], {task_id for _, task_id in by_id}
    for key, pods in (await _pods(reader, "attempts", runs, at, task_ids=list(ids))).items():
        for pod in pods:
            if task := by_id.get((key, pod.task_id or "")):
                task.attempts.append(pod)


def by_then(time: datetime | None, at: datetime) -> datetime | None:
    return time if time and time <= at else None


def _pod_at(pod: Pod, at: datetime) -> Pod:
    """History holds few pod transitions, so a pod's past is read from its own times."""
    pod = replace(
        pod,
        started_at=by_then(pod.started_at, at),
        finished_at=by_then(pod.finished_at, at),
        deleted_at=by_then(pod.deleted_at, at),
        terminating_since=by_then(pod.terminating_since, at),
        blocked=pod.blocked if pod.blocked and by_then(pod.blocked.since, at) else None,
        crash=pod.crash if pod.crash and by_then(pod.crash.finished_at, at) else None,
        delay=pod.delay if pod.delay and by_then(pod.delay.since, at) else None,
    )
    if pod.finished_at or pod.blocked:
        return pod
    state = "running" if pod.started_at else "pending"
    ending = ("reason", "phase", "message", "exit_code", "container", "termination_message")
    return replace(pod, state=state, last_block=None, **dict.fromkeys(ending))
