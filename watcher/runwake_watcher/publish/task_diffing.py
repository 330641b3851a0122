"""Finds the tasks of a version that differ from what was sent. Past a limit it gives none."""

from collections.abc import Iterable, Mapping
from time import thread_time

from msgspec import Struct

from runwake_schemas import OUTCOMES, Task, encode
from runwake_watcher.engines.contract import UNKNOWN_PHASE
from runwake_watcher.limits import CPU_SECONDS_LIMIT, TASK_BYTES_LIMIT, TASK_LIMIT, LimitError
from runwake_watcher.normalize.runs import complete_task
from runwake_watcher.publish.event_buffer import fingerprint_of

TASKS_BETWEEN_CLOCK_READINGS = 64


class TaskDiff(Struct, gc=False):
    id: str
    body: bytes
    fingerprint: int
    finished: bool
    unknown_phase: bool


def diff_tasks(tasks: Iterable[Task], known: Mapping[str, int]) -> list[TaskDiff]:
    """`known` has the fingerprint of each task that was sent."""
    # One event per task and version: a second would be taken for a duplicate.
    read: dict[str, TaskDiff] = {}
    count, size, began = len(known), 0, None
    for number, task in enumerate(tasks, 1):
        body = encode(complete_task(task))
        count, size = count + (task.id not in known), size + len(body)
        if count > TASK_LIMIT:
            raise LimitError(f"{TASK_LIMIT:,} tasks in one run")
        if size > TASK_BYTES_LIMIT:
            raise LimitError(f"{TASK_BYTES_LIMIT >> 20} MiB of task events for one version")
        if not number % TASKS_BETWEEN_CLOCK_READINGS:
            began = began or thread_time()
            if thread_time() - began > CPU_SECONDS_LIMIT:
                raise LimitError(f"{CPU_SECONDS_LIMIT} s of CPU time for one version")
        finished, unknown = task.state in OUTCOMES, task.reason == UNKNOWN_PHASE
        read[task.id] = TaskDiff(task.id, body, fingerprint_of(body), finished, unknown)
    return [task for task in read.values() if task.fingerprint != known.get(task.id)]
