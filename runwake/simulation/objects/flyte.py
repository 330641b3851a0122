"""FlyteWorkflows and their pods, with Flyte's integer phases and computed pod names."""

import base64
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from runwake.simulation.objects import pods
from runwake.simulation.objects.meta import FLYTE_WORKFLOW, START, Object, fnv32, merged, name_of

FINALIZER = "flyte.org/finalizer"
_PROJECT, _DOMAIN = "shop", "development"
_BASE32 = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "abcdefghijklmnopqrstuvwxyz123456", "=")


class Phase(IntEnum):
    RUNNING = 1
    SUCCESS = 3
    FAILED = 5
    ABORTED = 6


class NodePhase(IntEnum):
    QUEUED = 1
    RUNNING = 2
    SUCCEEDED = 5
    FAILED = 6
    SKIPPED = 7
    RETRYABLE_FAILURE = 8


class TaskPhase(IntEnum):
    QUEUED = 3
    RUNNING = 5


def workflow(namespace: str, name: str, tasks: Sequence[str], retries: int = 0) -> Object:
    """Each task is a top-level node with the task's name as its id."""
    retry = {"retry": {"minAttempts": retries + 1}} if retries else {}
    nodes = {
        "start-node": {"id": "start-node", "kind": "start"},
        "end-node": {"id": "end-node", "kind": "end"},
        **{
            task: {"id": task, "kind": "task", "name": task, "task": task} | retry for task in tasks
        },
    }
    connections = {"start-node": list(tasks)} | {task: ["end-node"] for task in tasks}
    return FLYTE_WORKFLOW.named(namespace, name, labels=_labels(name)) | {
        "executionId": {"project": _PROJECT, "domain": _DOMAIN, "name": name},
        "workflowMeta": {"eventVersion": 2},
        "tasks": {task: {"type": "python-task", "container": pods.container("")} for task in tasks},
        "spec": {"id": f"{_PROJECT}:{_DOMAIN}:flow", "nodes": nodes, "connections": connections},
        "status": {},
    }


def started(workflow: Object, at: str = START) -> Object:
    status = {"phase": Phase.RUNNING.value, "startedAt": at, "message": "Workflow Started"}
    running = merged(workflow, {"metadata": {"finalizers": [FINALIZER]}, "status": status})
    return with_node(running, "start-node", NodePhase.SUCCEEDED, at)


def with_node(
    workflow: Object, node: str, phase: NodePhase, at: str = START, **fields: Any
) -> Object:
    """Add or update a node. A finished one loses its start time, message and task status."""
    if phase in (NodePhase.SUCCEEDED, NodePhase.FAILED, NodePhase.SKIPPED):
        erased = ("queuedAt", "startedAt", "lastUpdatedAt", "message", "TaskNodeStatus")
        times = dict.fromkeys(erased) | {"stoppedAt": at}
    else:
        since = workflow["status"].get("nodeStatus", {}).get(node, {}).get("startedAt", at)
        times = {"queuedAt": since, "startedAt": since, "lastUpdatedAt": at}
    status = {"lastUpdatedAt": at, "nodeStatus": {node: {"phase": phase.value} | times | fields}}
    return merged(workflow, {"status": status})


def error(message: str, code: str = "Error") -> Object:
    return {"code": code, "kind": "USER", "message": message}


def ended(workflow: Object, phase: Phase, at: str = START, message: str | None = None) -> Object:
    """One write sets the last phase and releases the object."""
    if phase is Phase.SUCCESS:
        workflow = with_node(workflow, "end-node", NodePhase.SUCCEEDED, at)
    finalizers = [f for f in workflow["metadata"].get("finalizers", []) if f != FINALIZER]
    labels = {"termination-status": "terminated", "completed-time": at[:13].replace("T", ".")}
    failure = error(message or "a task failed") if phase is Phase.FAILED else None
    patch = {
        "metadata": {"finalizers": finalizers or None, "labels": labels},
        "status": {"phase": phase.value, "stoppedAt": at, "message": None, "error": failure},
    }
    return merged(workflow, patch)


def pod(workflow: Object, node: str, attempt: int = 0) -> Object:
    name = _fit(f"{name_of(workflow)}-{_fit(node, 20)}-{attempt}", 50)
    own = {"node-id": node[:63], "task-name": node[:63], "interruptible": "false"}
    spec, annotations = pods.spec([pods.container(name)]), {"primary_container_name": name}
    built = pods.pod(workflow, name, spec, _labels(name_of(workflow)) | own, annotations)
    # Flyte writes its own kind in lower case.
    [owner] = built["metadata"]["ownerReferences"]
    return merged(built, {"metadata": {"ownerReferences": [owner | {"kind": "flyteworkflow"}]}})


def _labels(name: str) -> Object:
    return {"project": _PROJECT, "domain": _DOMAIN, "execution-id": name, "workflow-name": "flow"}


def _fit(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return "f" + base64.b32encode(fnv32(text).to_bytes(4)).decode().translate(_BASE32)
