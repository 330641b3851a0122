"""ScheduledWorkflows, which are Kubeflow's recurring runs, as schedules."""

from runwake_schemas import Schedule
from runwake_watcher.decode.kubernetes_types import Fields, Object
from runwake_watcher.engines.contract import Resource, Scheduler


class CronSchedule(Fields, frozen=True):
    cron: str | None = None


class PeriodicSchedule(Fields, frozen=True):
    interval_second: int = 0


class Trigger(Fields, frozen=True):
    cron_schedule: CronSchedule | None = None
    periodic_schedule: PeriodicSchedule | None = None


class ScheduledWorkflowSpec(Fields, frozen=True):
    enabled: bool = False
    trigger: Trigger = Trigger()


class ScheduledWorkflow(Object, frozen=True):
    # The status is not read: it holds heartbeats, history and a late echo of `enabled`.
    spec: ScheduledWorkflowSpec = ScheduledWorkflowSpec()


def read_scheduled_workflow(schedule: ScheduledWorkflow) -> Schedule:
    trigger, when = schedule.spec.trigger, None
    if trigger.cron_schedule:
        when = trigger.cron_schedule.cron
    elif trigger.periodic_schedule:
        when = f"every {trigger.periodic_schedule.interval_second}s"
    return Schedule(
        engine="kubeflow", kind="ScheduledWorkflow", enabled=schedule.spec.enabled, when=when
    )


SCHEDULER = Scheduler(
    Resource("kubeflow.org", "v1beta1", "scheduledworkflows", "ScheduledWorkflow"),
    ScheduledWorkflow,
    read_scheduled_workflow,
)
