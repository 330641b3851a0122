"""Folds the plumbing of Kubeflow Pipelines v2 away, leaving the tasks that the user wrote.

A task `train` is three nodes: `train-driver`, a DAG `train` and, inside it, `executor`, which
is the user's pod. Any of them may be wrapped in a Retry node. The task has the DAG's id.
"""

import re
from collections.abc import Iterable, Iterator

from runwake_schemas import Task
from runwake_watcher.engines.argo import tasks as argo_tasks
from runwake_watcher.engines.argo.names import without_attempt
from runwake_watcher.engines.argo.nodes import Nodes
from runwake_watcher.engines.argo.types import Node, parameters
from runwake_watcher.engines.kubeflow.specs import (
    DRIVER_SUFFIX,
    created_claims,
    title_in,
    title_of,
    v1_title,
)
from runwake_watcher.masking import safe_id

EXECUTOR_SUFFIX = ".executor"
LOOP_SUFFIX = "-iterations"

_LOOP = re.compile(r"(?:/iteration)?-iterations(?:\((\d+):\d+\)/iteration-item|$)")


def read_tasks(nodes: Nodes, changed: Iterable[str], run_ended: bool) -> Iterator[Task]:
    """Nodes that are not Kubeflow's own, as all are in v1, are read as Argo's."""
    tasks: dict[str, Task] = {}
    for node in argo_tasks.heads(nodes, changed):
        if task := _task_affected_by(nodes, node, run_ended):
            tasks[task.id] = task
    return iter(tasks.values())


def _task_affected_by(nodes: Nodes, node: Node, run_ended: bool) -> Task | None:
    if _is_driver(node):
        if without_attempt(node.name).endswith(DRIVER_SUFFIX):
            return _failed_in_driver(nodes, node, run_ended)
        return _volume_task(nodes, node, run_ended)
    if _is_executor(node):
        return _executed(nodes, node, run_ended)
    if node.phase == "Omitted":
        driver = nodes.named(node.name.removesuffix(LOOP_SUFFIX) + DRIVER_SUFFIX, node)
        if driver and _is_driver(driver) and (task := _failed_in_driver(nodes, driver, run_ended)):
            return task
    if _is_wrapper(node):
        if executor := _newest_executor(nodes, node):
            return _executed(nodes, executor, run_ended)
        task = _task_of(nodes, node, run_ended)
        if (name := without_attempt(node.name)) != node.name:
            # A retry of the run removes the Retry node for a moment, and leaves its attempt.
            task.id = safe_id(nodes.id_of(name))
            _place(nodes, task, name, node)
        # The wrapper runs from its creation, but the user's work has no pod yet.
        task.state = "pending" if task.state == "running" else task.state
        return task
    is_work = argo_tasks.is_work(nodes, node, nodes.attempts(node))
    return _task_of(nodes, node, run_ended) if is_work else None


def _is_driver(node: Node) -> bool:
    if not node.template_name:
        return without_attempt(node.name).endswith(DRIVER_SUFFIX)
    return node.template_name.endswith(("system-container-driver", "system-dag-driver"))


def _is_executor(node: Node) -> bool:
    if not node.template_name:
        return task_node_name(node.name) is not None
    return "system-container-impl" in node.template_name


def _is_wrapper(node: Node) -> bool:
    return "system-container-executor" in node.template_name


def _task_of(nodes: Nodes, node: Node, run_ended: bool) -> Task:
    task = argo_tasks.task_of(nodes, node, nodes.attempts(node), run_ended)
    own_name = None if node.name.endswith((LOOP_SUFFIX, ".iteration-item")) else task.name
    _place(nodes, task, node.name, node, own_name)
    _retitle(task, v1_title(nodes, node))
    return task


def _place(nodes: Nodes, task: Task, name: str, near: Node, own_name: str | None = None) -> None:
    """Set a task's group and name as its author wrote them, without the compiler's levels."""
    *enclosing, last = (step.removesuffix("(0)") for step in nodes.path(name))
    if ".root" in name:
        enclosing = _titled(nodes, name, enclosing, near)
    path = "/".join([*enclosing, last]).removeprefix("root/")
    path = _LOOP.sub(lambda loop: f"[{loop[1]}]" if loop[1] else "", path)
    group, _, last = path.rpartition("/")
    task.group, task.name = group or None, own_name or last
    if ".root" in name and not name.endswith(".iteration-item"):
        _retitle(task, title_of(nodes, name, near))


def _titled(nodes: Nodes, name: str, enclosing: list[str], near: Node) -> list[str]:
    titles = []
    for step in reversed(enclosing):
        name = name.rpartition(".")[0]
        is_plumbing = step == "root" or step.startswith("iteration-")
        title = None if is_plumbing else title_of(nodes, name, near)
        titles.append(title.replace("/", " ") if title else step)
    return titles[::-1]


def _retitle(task: Task, title: str | None) -> None:
    if title and title != task.name:
        task.name, task.compiled_name = title, task.name


def _newest_executor(nodes: Nodes, wrapper: Node) -> Node | None:
    for newest in nodes.attempts(wrapper)[-1:]:
        found = nodes.named(newest.name + EXECUTOR_SUFFIX, wrapper)
        return found or next(filter(_is_executor, nodes.children(newest)), None)
    return None


def _executed(nodes: Nodes, executor: Node, run_ended: bool) -> Task:
    name = task_node_name(executor.name)
    wrapper = nodes.named(name, executor) if name else None
    if not wrapper and (boundary := nodes.boundary(executor)) and _is_wrapper(boundary):
        wrapper, name = boundary, boundary.name
    if wrapper and wrapper.type == "Retry":
        executor = _newest_executor(nodes, wrapper) or executor
    task = argo_tasks.task_of(nodes, executor, nodes.attempts(executor), run_ended)
    if name:
        task.id = safe_id(wrapper.id if wrapper else nodes.id_of(name))
        _place(nodes, task, name, executor)
    if executor.phase == "Skipped":
        # An executor's only condition is that the driver found nothing in the cache.
        task.state, task.reason, task.cached = "succeeded", "cached", True
    may_run_again = wrapper and wrapper.type == "Retry" and wrapper.phase == "Running"
    if task.state == "failed" and may_run_again and not run_ended:
        task.state, task.pod_gone = "running", False
        task.reason = task.message = task.finished_at = None
    return task


def task_node_name(executor_name: str) -> str | None:
    """`run.root.train` for `run.root.train(0).executor(2)`; None if this is no executor's name."""
    name = without_attempt(executor_name)
    if not name.endswith(EXECUTOR_SUFFIX):
        return None
    return without_attempt(name.removesuffix(EXECUTOR_SUFFIX))


def _failed_in_driver(nodes: Nodes, driver: Node, run_ended: bool) -> Task | None:
    """Argo merely omits a task whose driver failed, which would hide why the run did."""
    if driver.phase not in argo_tasks.FAILED:
        return None
    task = argo_tasks.task_of(nodes, driver, nodes.attempts(driver), run_ended)
    name = without_attempt(driver.name).removesuffix(DRIVER_SUFFIX)
    omitted = nodes.named(name, driver) or nodes.named(name + LOOP_SUFFIX, driver)
    task.id = safe_id(omitted.id if omitted else nodes.id_of(name))
    _place(nodes, task, omitted.name if omitted else name, driver)
    task.reason, task.pods, task.rejected, task.pod_gone = "driver_failed", (), (), False
    return task if task.state == "failed" else None


def _volume_task(nodes: Nodes, driver: Node, run_ended: bool) -> Task:
    """CreatePVC and DeletePVC have no executor: their driver bears their name and does the work."""
    task = _task_of(nodes, driver, run_ended)
    _retitle(task, title_in(nodes, driver))
    if task.state == "succeeded":
        newest = [driver, *nodes.attempts(driver)][-1]
        outputs = {each.name: each.value for each in parameters(newest.outputs, nodes.allowance)}
        if outputs.get("cached-decision") == "true":
            task.reason, task.cached = "cached", True
        task.made_claims = created_claims(nodes, newest)
    return task
