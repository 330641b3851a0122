"""Batch Jobs and CronJobs. A Job gives no verdict per task, so its pods decide."""

from typing import Literal

from runwake_schemas import Mark, Run, RunState, Schedule, Time, Timing
from runwake_watcher.decode.kubernetes_types import Fields, Metadata, Object, TimedCondition
from runwake_watcher.engines.contract import Engine, Reading, Resource, Scheduler
from runwake_watcher.limits import text_cache
from runwake_watcher.masking import safe_id

INDEX = "batch.kubernetes.io/job-completion-index"

STATES: dict[str, RunState] = {
    "Complete": "succeeded",
    "Failed": "failed",
    "Suspended": "suspended",
}
FAILURE_REASONS = {
    "BackoffLimitExceeded": "retries_exhausted",
    "DeadlineExceeded": "deadline",
    "PodFailurePolicy": "failure_policy",
    "MaxFailedIndexesExceeded": "failed_indexes",
    "FailedIndexes": "failed_indexes",
}


class JobSpec(Fields, frozen=True):
    completions: int | None = None
    parallelism: int | None = None
    suspend: bool = False


class JobStatus(Fields, frozen=True):
    conditions: tuple[TimedCondition, ...] = ()
    start_time: Time | None = None
    completion_time: Time | None = None
    active: int = 0
    succeeded: int = 0
    failed: int = 0


class Job(Object, frozen=True):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()


def read_job(job: Job) -> Reading:
    status = job.status
    run = Run(
        engine="job",
        kind="Job",
        state="running" if status.active or status.succeeded or status.failed else "pending",
        started_at=status.start_time,
        queued=job.spec.suspend or job.spec.parallelism == 0,
        unmarked_pods=_unmarked_pods(job.spec),
    )
    holding = {each.type: each for each in status.conditions if each.status == "True"}
    for phase, state in STATES.items():
        if condition := holding.get(phase):
            run.state, run.phase = state, phase
            if state != "suspended":
                run.finished_at = status.completion_time or condition.last_transition_time
            if state == "failed":
                run.reason = FAILURE_REASONS.get(condition.reason or "")
                run.message = condition.message
            break
    return Reading(run)


def _unmarked_pods(spec: JobSpec) -> Literal["one_task", "task_each"]:
    # Among several pods with no index, nothing ties a replacement to the one that failed.
    several = (spec.completions or 1) > 1 or (spec.parallelism or 1) > 1
    return "task_each" if several else "one_task"


def mark(pod: Metadata) -> Mark | None:
    index = pod.annotations.get(INDEX)
    return None if index is None else _mark_of_index(index)


@text_cache(4096)
def _mark_of_index(index: str) -> Mark:
    return Mark(task_id=safe_id(index), task_name=safe_id(f"index-{index}"))


class CronJobSpec(Fields, frozen=True):
    concurrency_policy: str = ""
    schedule: str | None = None
    suspend: bool = False
    time_zone: str | None = None


class CronJobStatus(Fields, frozen=True):
    last_schedule_time: Time | None = None


class CronJob(Object, frozen=True):
    spec: CronJobSpec = CronJobSpec()
    status: CronJobStatus = CronJobStatus()


def read_cron_job(cron_job: CronJob) -> Schedule:
    spec = cron_job.spec
    return Schedule(
        engine="job",
        kind="CronJob",
        enabled=not spec.suspend,
        when=spec.schedule,
        replaces=spec.concurrency_policy == "Replace",
        timing=Timing(
            crons=(spec.schedule or "",),
            zone=spec.time_zone,
            most_at_once=1 if spec.concurrency_policy == "Forbid" else None,
            fired_at=cron_job.status.last_schedule_time,
        ),
    )


ENGINE = Engine("job", Resource("batch", "v1", "jobs", "Job"), Job, read_job, mark)
SCHEDULER = Scheduler(Resource("batch", "v1", "cronjobs", "CronJob"), CronJob, read_cron_job)
