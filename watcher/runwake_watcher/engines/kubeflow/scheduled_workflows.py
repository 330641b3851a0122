"""ScheduledWorkflows, which are Kubeflow's recurring runs, as schedules."""

from runwake_schemas import Schedule, Time, Timing
from runwake_watcher.decode.kubernetes_types import Fields, Object
from runwake_watcher.engines.contract import Resource, Scheduler

# The controller's own bounds on `maxConcurrency`.
FEWEST_AT_ONCE, MOST_AT_ONCE = 1, 10


class Period(Fields, frozen=True):
    start_time: Time | None = None
    end_time: Time | None = None


class CronSchedule(Period, frozen=True):
    cron: str | None = None


class PeriodicSchedule(Period, frozen=True):
    interval_second: int = 0


class Trigger(Fields, frozen=True):
    cron_schedule: CronSchedule | None = None
    periodic_schedule: PeriodicSchedule | None = None


class ScheduledWorkflowSpec(Fields, frozen=True):
    enabled: bool = False
    max_concurrency: int = FEWEST_AT_ONCE
    trigger: Trigger = Trigger()


class TriggerStatus(Fields, frozen=True):
    last_triggered_time: Time | None = None


class ScheduledWorkflowStatus(Fields, frozen=True):
    # The rest is heartbeats, history and a late echo of `enabled`.
    trigger: TriggerStatus = TriggerStatus()


class ScheduledWorkflow(Object, frozen=True):
    spec: ScheduledWorkflowSpec = ScheduledWorkflowSpec()
    status: ScheduledWorkflowStatus = ScheduledWorkflowStatus()


def read_scheduled_workflow(schedule: ScheduledWorkflow) -> Schedule:
    spec, trigger, when, cron = schedule.spec, schedule.spec.trigger, None, None
    if trigger.cron_schedule:
        when = cron = trigger.cron_schedule.cron
    elif trigger.periodic_schedule:
        when = f"every {trigger.periodic_schedule.interval_second}s"
        cron = f"@{when}"
    period = trigger.cron_schedule or trigger.periodic_schedule or Period()
    timing = Timing(
        crons=(cron,) if cron else (),
        seconds_first=True,
        starts_at=period.start_time,
        ends_at=period.end_time,
        most_at_once=min(max(spec.max_concurrency, FEWEST_AT_ONCE), MOST_AT_ONCE),
        fired_at=schedule.status.trigger.last_triggered_time,
    )
    return Schedule(
        engine="kubeflow", kind="ScheduledWorkflow", enabled=spec.enabled, when=when, timing=timing
    )


SCHEDULER = Scheduler(
    Resource("kubeflow.org", "v1beta1", "scheduledworkflows", "ScheduledWorkflow"),
    ScheduledWorkflow,
    read_scheduled_workflow,
)
