"""CronWorkflows, as schedules."""

from runwake_schemas import Schedule, Time, Timing
from runwake_watcher.decode.kubernetes_types import Condition, Fields, Object
from runwake_watcher.engines.contract import Resource, Scheduler


class CronWorkflowSpec(Fields, frozen=True):
    schedule: str | None = None
    schedules: tuple[str, ...] | None = None
    timezone: str | None = None
    suspend: bool = False
    concurrency_policy: str = ""
    when: str | None = None


class CronWorkflowStatus(Fields, frozen=True):
    phase: str | None = None
    last_scheduled_time: Time | None = None
    conditions: tuple[Condition, ...] | None = None


class CronWorkflow(Object, frozen=True):
    spec: CronWorkflowSpec = CronWorkflowSpec()
    status: CronWorkflowStatus = CronWorkflowStatus()


def read_cron_workflow(cron: CronWorkflow) -> Schedule:
    spec = cron.spec
    when = "; ".join(spec.schedules or ()) or spec.schedule
    errors = [
        condition.message or condition.type
        for condition in cron.status.conditions or ()
        if condition.type.endswith("Error") and condition.status == "True"
    ]
    return Schedule(
        engine="argo",
        kind="CronWorkflow",
        enabled=not spec.suspend and cron.status.phase != "Stopped",
        when=f"{when} ({spec.timezone})" if when and spec.timezone else when,
        message="; ".join(errors) or None,
        replaces=spec.concurrency_policy == "Replace",
        timing=Timing(
            crons=spec.schedules or (spec.schedule or "",),
            zone=spec.timezone,
            most_at_once=1 if spec.concurrency_policy == "Forbid" else None,
            conditional=bool(spec.when),
            fired_at=cron.status.last_scheduled_time,
        ),
    )


SCHEDULER = Scheduler(
    Resource("argoproj.io", "v1alpha1", "cronworkflows", "CronWorkflow"),
    CronWorkflow,
    read_cron_workflow,
)
