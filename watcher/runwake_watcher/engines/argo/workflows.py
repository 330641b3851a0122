"""A Workflow as a run, and the task of each of its pods. Kubeflow's are Workflows too."""

from collections.abc import Sequence

from msgspec.structs import replace

from runwake_schemas import NAME_LIMIT, OUTCOMES, Mark, Run, RunState
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.engines.argo import tasks as argo_tasks
from runwake_watcher.engines.argo.names import node_id, path_of, without_attempt
from runwake_watcher.engines.argo.nodes import Nodes
from runwake_watcher.engines.argo.types import PREFIX, Workflow
from runwake_watcher.engines.contract import (
    SIDECARS,
    UNKNOWN_PHASE,
    Engine,
    Reading,
    Resource,
)
from runwake_watcher.engines.kubeflow import marks
from runwake_watcher.engines.kubeflow import tasks as kubeflow_tasks
from runwake_watcher.engines.kubeflow.specs import DRIVER_SUFFIX
from runwake_watcher.limits import text_cache
from runwake_watcher.masking import safe_id, safe_text

STATES: dict[str | None, RunState] = {
    None: "pending",
    "Pending": "pending",
    "Running": "running",
    "Succeeded": "succeeded",
    "Failed": "failed",
    "Error": "failed",
}
BOOKKEEPING_LABELS = frozenset(
    {
        PREFIX + "phase",
        PREFIX + "completed",
        PREFIX + "workflow-archiving-status",
        "pipeline/persistedFinalState",
    }
)
COMPONENT, NODE_ID, NODE_NAME = PREFIX + "component", PREFIX + "node-id", PREFIX + "node-name"
SUBMITTED_FROM = ("cron-workflow", "workflow-template", "cluster-workflow-template")
HELPER_CONTAINERS = SIDECARS | {"wait", "supervisor"}


def read_workflow(workflow: Workflow) -> Reading:
    metadata, spec, status = workflow.metadata, workflow.spec, workflow.status
    nodes, phase = Nodes(workflow), status.phase or None
    run = Run(
        engine="argo",
        kind="Workflow",
        state=STATES.get(phase, "running"),
        phase=phase,
        message=status.message or None,
        labels={k: v for k, v in metadata.labels.items() if k not in BOOKKEEPING_LABELS},
        started_at=status.started_at,
        # Kubeflow cancels a run by giving it a deadline of zero.
        stop_requested=bool(spec.shutdown) or spec.active_deadline_seconds == 0,
        judges_tasks=True,
        partial=bool(status.offload_node_status_version) and not nodes.raw,
    )
    ended = run.state in OUTCOMES
    if phase not in STATES:
        run.reason = UNKNOWN_PHASE
    elif ended:
        run.finished_at = status.finished_at
        if run.state == "failed" and run.stop_requested:
            run.state, run.reason = "terminated", "cancelled"
            if argo_tasks.failure_reason(run.message):
                run.message = None  # It would tell of a deadline that nobody set as one.
        elif run.state == "failed":
            run.reason = argo_tasks.failure_reason(run.message)
    elif not run.stop_requested and (spec.suspend or nodes.has_suspended_step()):
        run.state = "suspended"
    # Argo leaves a Workflow Pending only for a lock, or for its limit on parallel runs.
    run.queued = phase == "Pending"
    run.requested_by, run.pipeline = _actor(metadata, run), _template(workflow)
    read_tasks = argo_tasks.read_tasks
    if marks.is_run(metadata):
        run.engine, read_tasks = "kubeflow", kubeflow_tasks.read_tasks
        run.engine_run_id = metadata.labels.get(marks.RUN_ID)
        run.display_name = metadata.annotations.get(marks.RUN_NAME)
        run.pipeline = marks.pipeline_name(metadata) or run.pipeline
    return Reading(
        run, lambda sieve: read_tasks(nodes, sieve(nodes.raw), ended), labels_chosen=True
    )


def _template(workflow: Workflow) -> str | None:
    """`argo submit --from` leaves only a label."""
    labels, reference = workflow.metadata.labels, workflow.spec.workflow_template_ref
    sources = (labels.get(PREFIX + each) for each in SUBMITTED_FROM)
    return next(filter(None, sources), reference.name if reference else None)


def _actor(metadata: Metadata, run: Run) -> str | None:
    """Argo's server labels a Workflow with its latest action, and with who asked for that."""
    labels = metadata.labels
    if run.stop_requested or run.state == "suspended":
        actions = ("Stop", "Terminate") if run.stop_requested else ("Suspend",)
        if labels.get(PREFIX + "action", actions[0]) in actions:
            email = labels.get(PREFIX + "actor-email", "").replace(".at.", "@", 1)
            name = labels.get(PREFIX + "actor-preferred-username")
            return email or name or labels.get(PREFIX + "actor")
    return None


def mark(pod: Metadata) -> Mark | None:
    if COMPONENT in pod.labels:
        return None
    owner = pod.controller()
    found = _named(
        owner.name if owner else pod.labels.get(PREFIX + "workflow", ""),
        pod.annotations.get(NODE_ID),
        pod.annotations.get(NODE_NAME),
        marks.is_v2_pod(pod),
    )
    if marks.is_cache_hit(pod):
        return replace(found or Mark(), cached=True, made_claims=marks.cached_claims(pod))
    return found


# A pod's names stay the same over its ten or so updates.
@text_cache(4096)
def _named(workflow: str, own_id: str | None, name: str | None, is_v2: bool) -> Mark | None:
    if not name:
        alias = safe_id(own_id) if own_id else None
        # In Kubeflow v2 only the name tells a user's pod from a driver.
        return Mark(alias=alias, task_id=None if is_v2 else alias) if alias else None
    own_id = own_id or node_id(workflow, name)
    found = Mark(alias=safe_id(own_id))
    if task := _task_node_name(workflow, name, is_v2):
        found.task_id = safe_id(own_id if task == name else node_id(workflow, task))
        found.task_name = safe_text(path_of(workflow, task)[-1], NAME_LIMIT)
    return found


def _task_node_name(workflow: str, name: str, is_v2: bool) -> str | None:
    task = without_attempt(name)
    if not (is_v2 or name.startswith((f"{workflow}.root.", f"{workflow}.root-"))):
        return task
    if task.endswith(DRIVER_SUFFIX):
        return None
    return kubeflow_tasks.task_node_name(name) or task


def main_containers(pod: Metadata, names: Sequence[str]) -> Sequence[str]:
    """`main`, or else every member of a container set, of which the default is only one."""
    if "main" in names:
        return ("main",)
    return [name for name in names if name not in HELPER_CONTAINERS] or names


ENGINE = Engine(
    "argo",
    Resource("argoproj.io", "v1alpha1", "workflows", "Workflow"),
    Workflow,
    read_workflow,
    mark,
    main_containers,
    runs_steps=True,
    # `wait` saves a step's outputs, which may rightly take long.
    awaits=lambda container, failed: failed or container not in ("wait", "supervisor"),
    other_names=("kubeflow",),
)
