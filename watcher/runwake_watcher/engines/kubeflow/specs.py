"""What a driver's inputs say of its task: the name that its author gave it, and its claim."""

from typing import TypeVar

import msgspec

from runwake_watcher.decode.kubernetes_types import Fields
from runwake_watcher.engines.argo.claims import is_object_name
from runwake_watcher.engines.argo.names import without_attempt
from runwake_watcher.engines.argo.nodes import Nodes
from runwake_watcher.engines.argo.types import Node, parameters

T = TypeVar("T", bound=Fields)

DRIVER_SUFFIX = "-driver"
V1_DISPLAY_NAME = "pipelines.kubeflow.org/task_display_name"
# What a pipeline's parameter is called inside a condition, loop or exit handler.
CHANNEL = "pipelinechannel--"


class Constant(Fields, frozen=True):
    string_value: object = None


class RuntimeValue(Fields, frozen=True):
    constant: object = None
    constant_value: Constant = Constant()


class Argument(Fields, frozen=True):
    runtime_value: RuntimeValue = RuntimeValue()
    component_input_parameter: str = ""


class Arguments(Fields, frozen=True):
    parameters: dict[str, Argument] = msgspec.field(default_factory=dict)


class TaskInfo(Fields, frozen=True):
    name: str = ""


class TaskSpec(Fields, frozen=True):
    inputs: Arguments = Arguments()
    task_info: TaskInfo = TaskInfo()


class RuntimeConfig(Fields, frozen=True):
    parameter_values: dict[str, object] = msgspec.field(default_factory=dict)


def title_of(nodes: Nodes, name: str, near: Node) -> str | None:
    """The author's name for the task, condition or loop whose node has this name."""
    driver = nodes.named(without_attempt(name) + DRIVER_SUFFIX, near)
    driver = driver or nodes.named(f"{name}.iteration{DRIVER_SUFFIX}", near)
    return nodes.once(title_in, driver) if driver else None


def title_in(nodes: Nodes, driver: Node) -> str | None:
    return _input(nodes, driver, "task", TaskSpec).task_info.name or None


def v1_title(nodes: Nodes, node: Node) -> str | None:
    template = nodes.template(node) if nodes.mentions(V1_DISPLAY_NAME.encode()) else None
    annotations = template and template.metadata and template.metadata.annotations
    return annotations.get(V1_DISPLAY_NAME) if annotations else None


def created_claims(nodes: Nodes, driver: Node) -> tuple[str, ...]:
    """The claim that a CreatePVC names. A generated name is not in Kubernetes."""
    if "argostub/createpvc" not in _inputs(nodes, driver).get("container", ""):
        return ()
    argument = _input(nodes, driver, "task", TaskSpec).inputs.parameters.get("pvc_name", Argument())
    value = argument.runtime_value
    claim = value.constant or value.constant_value.string_value
    if parameter := argument.component_input_parameter:
        claim = _run_parameter(nodes, driver, parameter)
    return (str(claim),) if is_object_name(claim) else ()


def is_run_parameter(node_name: str, parameter: str) -> bool:
    """Inside a nested pipeline, the same name may stand for another value."""
    return node_name.partition(".root")[2].count(".") <= 1 or parameter.startswith(CHANNEL)


def _run_parameter(nodes: Nodes, driver: Node, parameter: str) -> object:
    entrypoint = driver.name.partition(".root")[0]
    is_the_runs = is_run_parameter(driver.name, parameter)
    root = nodes.named(f"{entrypoint}.root{DRIVER_SUFFIX}", driver) if is_the_runs else None
    if root is None:
        return None
    values = _input(nodes, root, "runtime-config", RuntimeConfig).parameter_values
    return values.get(parameter.removeprefix(CHANNEL))


def _inputs(nodes: Nodes, driver: Node) -> dict[str, str]:
    return {each.name: str(each.value) for each in parameters(driver.inputs, nodes.allowance)}


def _input(nodes: Nodes, driver: Node, name: str, shape: type[T]) -> T:
    encoded = msgspec.Raw(_inputs(nodes, driver).get(name, ""))
    try:
        return msgspec.json.decode(nodes.allowance.admit(encoded), type=shape)
    except (msgspec.DecodeError, RecursionError):
        return shape()
