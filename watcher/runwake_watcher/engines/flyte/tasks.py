"""One Flyte node as a task: its state, its pods, and which of them the engine refused."""

from collections.abc import Callable

from runwake_schemas import LIST_LIMIT, OUTCOMES, Task, TaskState
from runwake_watcher.engines.contract import UNKNOWN_PHASE
from runwake_watcher.engines.flyte.types import Error, NodePhase, NodeStatus

# Failing, TimingOut and Succeeding only clean up, so they are verdicts already. A nested node
# may be erased before it shows another phase.
STATES: dict[int, TaskState] = {
    NodePhase.NotYetStarted: "pending",
    NodePhase.Queued: "pending",
    NodePhase.Running: "running",
    NodePhase.RetryableFailure: "running",
    NodePhase.DynamicRunning: "running",
    NodePhase.Succeeding: "succeeded",
    NodePhase.Succeeded: "succeeded",
    NodePhase.Recovered: "succeeded",
    NodePhase.Skipped: "skipped",
    NodePhase.Failing: "failed",
    NodePhase.Failed: "failed",
    NodePhase.TimingOut: "failed",
    NodePhase.TimedOut: "failed",
}
PHASE_NAMES = {phase.value: phase.name for phase in NodePhase}
PHASE_REASONS: dict[int, str] = {
    NodePhase.TimingOut: "deadline",
    NodePhase.TimedOut: "deadline",
    NodePhase.Recovered: "recovered",
}
# The plugin's own phases: undefined, not ready, awaiting resources, queued, initializing and
# awaiting the cache.
PLUGIN_NOT_STARTED = frozenset({0, 1, 2, 3, 4, 9})

POD_LOST_CODES = frozenset({"ResourceDeletedExternally", "UnexpectedObjectDeletion"})
# In most of these cases the controller deletes the pod, which then can't say what was wrong.
CODE_REASONS = {
    "TimeoutExpired": "deadline",
    "Timeout": "deadline",
    "OOMKilled": "out_of_memory",
    "ImagePullBackOff": "image_pull",
    "InvalidImageName": "invalid_image",
    "CreateContainerConfigError": "config",
    "CreateContainerError": "container_error",
}


def failure_reason(error: Error | None) -> str | None:
    return next((CODE_REASONS[code] for code in _codes(error) if code in CODE_REASONS), None)


def node_task(
    task_id: str, name: str, group: str, node: NodeStatus, pod_name: Callable[[int], str]
) -> Task:
    """`pod_name` gives the name of the node's pod in an attempt."""
    task = Task(
        id=task_id,
        name=name,
        group=group or None,
        state=_state(node),
        phase=PHASE_NAMES.get(node.phase) or str(node.phase),
        reason=PHASE_REASONS.get(node.phase) if node.phase in STATES else UNKNOWN_PHASE,
        started_at=node.started_at,
        cached=node.cached,
    )
    if task.state in OUTCOMES:
        task.finished_at = node.stopped_at
    if task.state == "skipped":
        return task

    # A node keeps its last error, which otherwise belongs to the attempt before this one.
    attempt_failed = task.state == "failed" or node.phase == NodePhase.RetryableFailure
    lost = not POD_LOST_CODES.isdisjoint(_codes(node.error))
    if attempt_failed:
        task.message = (node.error and node.error.message) or node.message or None
    if task.state == "failed":
        task.reason = task.reason or failure_reason(node.error)
        task.pod_gone = lost

    attempts = range(max(0, node.attempts + 1 - LIST_LIMIT), node.attempts + 1)
    task.pods = tuple(map(pod_name, attempts))
    failures = task.pods if attempt_failed else task.pods[:-1]
    if lost:
        return task
    if not node.system_failures:
        task.rejected = failures
    elif node.error or task.state == "failed":
        # A lost pod counts as a system failure, so any earlier attempt may have been one.
        task.rejected = failures[-1:]
    return task


def _state(node: NodeStatus) -> TaskState:
    if node.phase == NodePhase.Running:
        # This phase begins before the pod runs, and again between two attempts.
        waiting = node.plugin.phase in PLUGIN_NOT_STARTED if node.plugin else node.attempts > 0
        return "pending" if waiting else "running"
    return STATES.get(node.phase, "running")


def _codes(error: Error | None) -> list[str]:
    return error.code.split("|") if error else []
