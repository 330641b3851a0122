"""Flyte workflows. The status gives a verdict per node, and a task finds its pods by name."""

from collections.abc import Sequence
from functools import partial

from runwake_schemas import OUTCOMES, Run, RunState
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.engines.contract import (
    UNKNOWN_PHASE,
    Engine,
    Reading,
    Resource,
    usual_main_containers,
)
from runwake_watcher.engines.flyte.nodes import workflow_tasks
from runwake_watcher.engines.flyte.tasks import failure_reason
from runwake_watcher.engines.flyte.types import ExecutionId, Workflow
from runwake_watcher.masking import masked

PHASES: dict[int, tuple[str, RunState]] = {
    0: ("Ready", "pending"),
    1: ("Running", "running"),
    2: ("Succeeding", "running"),
    3: ("Success", "succeeded"),
    4: ("Failing", "running"),
    5: ("Failed", "failed"),
    6: ("Aborted", "terminated"),
    7: ("HandlingFailureNode", "running"),
}
BOOKKEEPING_LABELS = frozenset({"shard-key", "termination-status", "completed-time", "hour-of-day"})


def read_workflow(workflow: Workflow) -> Reading:
    status = workflow.status
    phase, state = PHASES.get(status.phase, (str(status.phase), "running"))
    labels = _labels(workflow)
    # The spec's id is <project>:<domain>:<workflow>; the label has that name made DNS-safe.
    workflow_name = masked(workflow.spec.id).rpartition(":")[2] if workflow.spec else None
    run = Run(
        engine="flyte",
        kind="FlyteWorkflow",
        state=state,
        phase=phase,
        message=status.error.message if status.error else None,
        engine_run_id=labels.get("execution-id"),
        display_name=workflow_name or labels.get("workflow-name"),
        labels=labels,
        started_at=status.started_at,
        judges_tasks=True,
    )
    run.pipeline = run.display_name
    if state in OUTCOMES:
        run.finished_at = status.stopped_at
    if state == "failed":
        run.reason = failure_reason(status.error)
        run.message = run.message or status.message
    elif state == "terminated":
        run.reason = "deleted"  # Flyte aborts a workflow by deleting it.
    elif status.phase not in PHASES:
        run.reason = UNKNOWN_PHASE
    return Reading(run, partial(workflow_tasks, workflow), labels_chosen=True)


def _labels(workflow: Workflow) -> dict[str, str]:
    execution = workflow.execution_id or ExecutionId()
    shown = workflow.metadata.labels
    identity = {
        "project": execution.project,
        "domain": execution.domain,
        "execution-id": execution.name or shown.get("execution-id") or workflow.metadata.name,
    }
    kept = {key: value for key, value in shown.items() if key not in BOOKKEEPING_LABELS}
    return kept | {key: value for key, value in identity.items() if value}


def mark(pod: Metadata) -> None:
    """A pod's labels repeat from one level of nodes to the next, so they name no task."""


def main_containers(pod: Metadata, names: Sequence[str]) -> Sequence[str]:
    primary = pod.annotations.get("primary_container_name", "")
    return (primary,) if primary in names else usual_main_containers(pod, names)


ENGINE = Engine(
    "flyte",
    Resource("flyte.lyft.com", "v1alpha1", "flyteworkflows", "FlyteWorkflow"),
    Workflow,
    read_workflow,
    mark,
    main_containers,
    awaits=lambda container, failed: False,
)
