"""Whether anything will ever delete a finished run, as far as its own object shows."""

from typing import Any, NamedTuple

import jmespath


class TimeToLive(NamedTuple):
    """`setting` is a JMESPath expression that is null when the run has no time-to-live."""

    setting: str
    remedy: str


def _field(path: str) -> TimeToLive:
    return TimeToLive(path, f"Set {path}, and delete the finished runs that lack it.")


# Flyte is not here because its controller collects every finished workflow.
TIME_TO_LIVE = {
    "workflows.argoproj.io": TimeToLive(
        """not_null(
            metadata.labels."pipeline/persistedFinalState",
            [spec, status.storedWorkflowTemplateSpec][].ttlStrategy.secondsAfterCompletion | [0],
            [status.phase == 'Succeeded' && [spec, status.storedWorkflowTemplateSpec]]
                [].ttlStrategy.secondsAfterSuccess | [0],
            [status.phase != 'Succeeded' && [spec, status.storedWorkflowTemplateSpec]]
                [].ttlStrategy.secondsAfterFailure | [0]
        )""",
        "Set spec.ttlStrategy.secondsAfterCompletion, for all Workflows at once under "
        "workflowDefaults in the controller's ConfigMap, and clear the backlog with "
        "`argo delete --older 7d`.",
    ),
    "jobs.batch": _field("spec.ttlSecondsAfterFinished"),
    "jobs.batch.volcano.sh": _field("spec.ttlSecondsAfterFinished"),
    "jobsets.jobset.x-k8s.io": _field("spec.ttlSecondsAfterFinished"),
    "pytorchjobs.kubeflow.org": _field("spec.runPolicy.ttlSecondsAfterFinished"),
    "sparkapplications.sparkoperator.k8s.io": _field("spec.timeToLiveSeconds"),
}


def stays_for_good(resource: str, finished_run: dict[str, Any]) -> bool:
    """An owner prunes its runs or takes them with it, but a ScheduledWorkflow keeps them all."""
    rule, metadata = TIME_TO_LIVE.get(resource), finished_run.get("metadata", {})
    owners = {owner["kind"] for owner in metadata.get("ownerReferences", ())}
    if rule is None or owners - {"ScheduledWorkflow"} or "deletionTimestamp" in metadata:
        return False
    return jmespath.search(rule.setting, finished_run) is None
