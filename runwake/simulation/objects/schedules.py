"""ScheduledWorkflows, CronWorkflows and CronJobs, and the marks that they put on their runs."""

from runwake.simulation.objects import argo, batch
from runwake.simulation.objects.meta import (
    CRON_JOB,
    CRON_WORKFLOW,
    SCHEDULED_WORKFLOW,
    START,
    Object,
    controller_reference,
    merged,
    name_of,
)

_PREFIX = "scheduledworkflows.kubeflow.org/"
# Once in four years, so that the real CronJob controller leaves the script alone.
_LEAP_DAY = "0 0 29 2 *"


def scheduled_workflow(namespace: str, name: str, padding: int = 0, at: str = START) -> Object:
    """`padding` adds that many bytes to the embedded pipeline."""
    pipeline = argo.workflow(namespace, name, ["main"])["spec"]
    spec = {
        "enabled": True,
        "maxConcurrency": 1,
        "trigger": {"cronSchedule": {"cron": "0 0 * * * *"}},
        "workflow": {"parameters": [{"name": "source", "value": "x" * padding}], "spec": pipeline},
    }
    return restamped(SCHEDULED_WORKFLOW.named(namespace, name) | {"spec": spec}, at)


def cron_workflow(namespace: str, name: str) -> Object:
    pipeline = argo.workflow(namespace, name, ["main"])["spec"]
    spec = {"schedules": ["0 * * * *"], "concurrencyPolicy": "Forbid", "workflowSpec": pipeline}
    return CRON_WORKFLOW.named(namespace, name) | {"spec": spec, "status": {"phase": "Active"}}


def cron_job(namespace: str, name: str, cron: str = _LEAP_DAY) -> Object:
    template = {"spec": batch.job(namespace, name, ["main"])["spec"]}
    return CRON_JOB.named(namespace, name) | {"spec": {"schedule": cron, "jobTemplate": template}}


def restamped(scheduled_workflow: Object, at: str) -> Object:
    """The heartbeat of Kubeflow Pipelines before 2.4.0: two new times and no news."""
    state = "Enabled" if scheduled_workflow["spec"].get("enabled") else "Disabled"
    condition = {
        "type": state,
        "status": "True",
        "reason": state,
        "message": f"The schedule is {state.lower()}.",
        "lastHeartbeatTime": at,
        "lastTransitionTime": at,
    }
    return merged(scheduled_workflow, {"status": {"conditions": [condition]}})


def switched(schedule: Object, enabled: bool, at: str = START) -> Object:
    if schedule["kind"] == SCHEDULED_WORKFLOW.name:
        return restamped(merged(schedule, {"spec": {"enabled": enabled or None}}), at)
    return merged(schedule, {"spec": {"suspend": not enabled}})


def owned(run: Object, owner: Object, at: str = START) -> Object:
    """The run as `owner` would create it. Any stored object can own one."""
    marks: dict[str, Object] = {
        SCHEDULED_WORKFLOW.name: {
            "labels": {
                _PREFIX + "scheduledWorkflowName": name_of(owner),
                _PREFIX + "isOwnedByScheduledWorkflow": "true",
            }
        },
        CRON_WORKFLOW.name: {
            "labels": {argo.PREFIX + "cron-workflow": name_of(owner)},
            "annotations": {argo.PREFIX + "scheduled-time": at},
        },
        CRON_JOB.name: {"annotations": {batch.PREFIX + "cronjob-scheduled-timestamp": at}},
    }
    metadata = {"ownerReferences": [controller_reference(owner)], **marks.get(owner["kind"], {})}
    return merged(run, {"metadata": metadata})
