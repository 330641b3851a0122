"""The labels and annotations that Kubeflow Pipelines puts on a Workflow and its pods."""

import contextlib

import msgspec

from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.engines.argo.claims import claims_among
from runwake_watcher.engines.argo.types import PREFIX as ARGO
from runwake_watcher.engines.argo.types import Template, parameters
from runwake_watcher.limits import Allowance

PREFIX = "pipelines.kubeflow.org/"
RUN_ID = "pipeline/runid"
RUN_NAME = PREFIX + "run_name"
SCHEDULE_NAME = "scheduledworkflows.kubeflow.org/scheduledWorkflowName"
V2_COMPONENT = PREFIX + "v2_component"
REUSED = PREFIX + "reused_from_cache"


class Named(msgspec.Struct):
    name: str


def is_run(workflow: Metadata) -> bool:
    return (
        RUN_ID in workflow.labels
        or SCHEDULE_NAME in workflow.labels
        or any(key.startswith(PREFIX) for key in (*workflow.labels, *workflow.annotations))
        or any(owner.kind == "ScheduledWorkflow" for owner in workflow.owner_references)
    )


def pipeline_name(workflow: Metadata) -> str | None:
    """In v2 it is only the stem of the generated name."""
    with contextlib.suppress(KeyError, msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(workflow.annotations[PREFIX + "pipeline_spec"], type=Named).name
    return None


def is_v2_pod(pod: Metadata) -> bool:
    marked = V2_COMPONENT in pod.labels or V2_COMPONENT in pod.annotations
    return marked or "-system-container-" in pod.name or "-system-dag-driver-" in pod.name


def is_cache_hit(pod: Metadata) -> bool:
    """Only the pod shows a hit in v1. A cache id proves nothing, since a miss gets one too."""
    return pod.labels.get(REUSED) == "true"


def cached_claims(pod: Metadata) -> tuple[str, ...]:
    """The claims among the earlier run's outputs, which the cache writes on the pod."""

    def template() -> Template | None:
        encoded = pod.annotations.get(ARGO + "template")
        return msgspec.json.decode(encoded, type=Template) if encoded else None

    outputs, allowance = msgspec.Raw(pod.annotations.get(ARGO + "outputs", "null")), Allowance()
    try:
        return claims_among(parameters(outputs, allowance), template, allowance)
    except (msgspec.DecodeError, RecursionError):
        return ()
