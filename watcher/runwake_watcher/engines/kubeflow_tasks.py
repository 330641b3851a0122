"""Folds the plumbing of Kubeflow Pipelines v2 away, leaving the tasks that the user wrote.

A task `train` is three nodes: `train-driver`, a DAG `train` and, inside it, `executor`, which
is the user's pod. Any of them may be wrapped in a Retry node. The task has the DAG's id.
"""

from collections.abc import Iterable, Iterator

import msgspec

from runwake_schemas import Task, bounded_id
from runwake_watcher.engines import argo_tasks
from runwake_watcher.engines.argo_claims import is_object_name
from runwake_watcher.engines.argo_names import path_of, without_attempt
from runwake_watcher.engines.argo_nodes import Nodes
from runwake_watcher.engines.argo_objects import Node, parameters
from runwake_watcher.objects import Fields

DRIVER_SUFFIX = "-driver"
EXECUTOR_SUFFIX = ".executor"


class Constant(Fields, frozen=True):
    string_value: object = None


class RuntimeValue(Fields, frozen=True):
    constant: object = None
    constant_value: Constant = Constant()


class Argument(Fields, frozen=True):
    runtime_value: RuntimeValue = RuntimeValue()


class Arguments(Fields, frozen=True):
    parameters: dict[str, Argument] = msgspec.field(default_factory=dict)


class TaskSpec(Fields, frozen=True):
    inputs: Arguments = Arguments()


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
            return _failed_in_driver(nodes, node)
        return _volume_task(nodes, node, run_ended)
    if _is_executor(node):
        return _executed(nodes, node, run_ended)
    if "system-container-executor" in node.template_name and node.type != "Skipped":
        executor = _newest_executor(nodes, node)
        return executor and _executed(nodes, executor, run_ended)
    if node.phase == "Omitted":
        driver = nodes.named(node.name + DRIVER_SUFFIX, node)
        if driver and _is_driver(driver) and (failed := _failed_in_driver(nodes, driver)):
            return failed
    attempts = nodes.attempts(node)
    if not argo_tasks.is_work(nodes, node, attempts):
        return None
    task = argo_tasks.task_of(nodes, node, attempts, run_ended)
    task.group = _placed(nodes, node.name)[0]
    return task


def _is_driver(node: Node) -> bool:
    return node.template_name.endswith(("system-container-driver", "system-dag-driver"))


def _is_executor(node: Node) -> bool:
    return "system-container-impl" in node.template_name


def _placed(nodes: Nodes, name: str) -> tuple[str | None, str]:
    """A task's group and name, without the DAG `root` that the compiler puts around all."""
    *enclosing, last = map(without_attempt, path_of(nodes.workflow_name, name))
    return "/".join(enclosing[1:] if enclosing[:1] == ["root"] else enclosing) or None, last


def _newest_executor(nodes: Nodes, wrapper: Node) -> Node | None:
    attempts = nodes.attempts(wrapper)
    return nodes.named(attempts[-1].name + EXECUTOR_SUFFIX, wrapper) if attempts else None


def _executed(nodes: Nodes, executor: Node, run_ended: bool) -> Task:
    name = task_node_name(executor.name)
    wrapper = nodes.named(name, executor) if name else nodes.boundary(executor)
    if wrapper and wrapper.type == "Retry":
        executor = _newest_executor(nodes, wrapper) or executor
    task = argo_tasks.task_of(nodes, executor, nodes.attempts(executor), run_ended)
    if name:
        task.id = bounded_id(wrapper.id if wrapper else nodes.id_of(name))
        task.group, task.name = _placed(nodes, name)
    elif wrapper and "system-container-executor" in wrapper.template_name:
        task.id = bounded_id(wrapper.id)
        task.group, task.name = _placed(nodes, wrapper.name)
    if executor.phase == "Skipped":
        # An executor's only condition is that the driver found nothing in the cache.
        task.state, task.reason, task.cached = "succeeded", "cached", True
    may_run_again = wrapper and wrapper.type == "Retry" and wrapper.phase == "Running"
    if task.state == "failed" and may_run_again and not run_ended:
        task.state, task.reason, task.finished_at, task.pod_gone = "running", None, None, False
    return task


def task_node_name(executor_name: str) -> str | None:
    """`run.root.train` for `run.root.train(0).executor(2)`; None if this is no executor's name."""
    name = without_attempt(executor_name)
    if not name.endswith(EXECUTOR_SUFFIX):
        return None
    return without_attempt(name.removesuffix(EXECUTOR_SUFFIX))


def _failed_in_driver(nodes: Nodes, driver: Node) -> Task | None:
    """Argo merely omits a task whose driver failed, which would hide why the run did."""
    if driver.phase not in argo_tasks.FAILED or driver.task_result_synced is False:
        return None
    name = without_attempt(driver.name).removesuffix(DRIVER_SUFFIX)
    omitted = nodes.named(name, driver)
    group, short_name = _placed(nodes, name)
    return Task(
        id=bounded_id(omitted.id if omitted else nodes.id_of(name)),
        name=short_name,
        state="failed",
        group=group,
        phase=driver.phase,
        reason="driver_failed",
        message=driver.message,
        started_at=driver.started_at,
        finished_at=driver.finished_at,
    )


def _volume_task(nodes: Nodes, driver: Node, run_ended: bool) -> Task:
    """CreatePVC and DeletePVC have no executor: their driver bears their name and does the work."""
    attempts = nodes.attempts(driver)
    task = argo_tasks.task_of(nodes, driver, attempts, run_ended)
    task.group = _placed(nodes, driver.name)[0]
    if task.state == "succeeded":
        newest = attempts[-1] if attempts else driver
        outputs = {each.name: each.value for each in parameters(newest.outputs)}
        if outputs.get("cached-decision") == "true":
            task.reason, task.cached = "cached", True
        task.made_claims = _created_claims(newest)
    return task


def _created_claims(driver: Node) -> tuple[str, ...]:
    """The claim that a CreatePVC names with a constant. A generated name is not in Kubernetes."""
    inputs = {each.name: str(each.value) for each in parameters(driver.inputs)}
    if "argostub/createpvc" not in inputs.get("container", ""):
        return ()
    try:
        arguments = msgspec.json.decode(inputs.get("task", ""), type=TaskSpec).inputs.parameters
    except msgspec.DecodeError:
        return ()
    value = arguments.get("pvc_name", Argument()).runtime_value
    claim = value.constant or value.constant_value.string_value
    return (str(claim),) if is_object_name(claim) else ()
