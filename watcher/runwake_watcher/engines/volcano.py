"""Volcano Jobs. A task is one replica of a task spec; its pods decide, not the job's counters."""

from runwake_schemas import OUTCOMES, Mark, Run, RunState, Time
from runwake_watcher.decode.kubernetes_types import Fields, Metadata, Object
from runwake_watcher.engines.contract import UNKNOWN_PHASE, Engine, Reading, Resource
from runwake_watcher.masking import safe_id

TASK_SPEC = "volcano.sh/task-spec"
TASK_INDEX = "volcano.sh/task-index"
OUT_OF_SYNC = "volcano.sh/controller-out-of-sync"
# Not Volcano's: `runwake guard` puts it on a pod that stands in for a repeat.
STAND_IN = "runwake.io/stand-in"

STATES: dict[str, RunState] = {
    "": "pending",
    "Pending": "pending",
    "Inqueue": "pending",
    "Running": "running",
    "Restarting": "running",
    "Completing": "running",
    "Terminating": "running",
    "Aborting": "running",
    "Aborted": "suspended",
    "Completed": "succeeded",
    "Failed": "failed",
    "Terminated": "terminated",
}


class JobState(Fields, frozen=True):
    phase: str = ""
    message: str | None = None
    last_transition_time: Time | None = None


class JobStatus(Fields, frozen=True):
    state: JobState = JobState()


class Job(Object, frozen=True):
    status: JobStatus = JobStatus()


def read_job(job: Job) -> Reading:
    shown = job.status.state
    run = Run(
        engine="volcano",
        kind="Job",
        state=STATES.get(shown.phase, "running"),
        phase=shown.phase or None,
        message=shown.message or None,
        # Volcano creates no pods until the job's queue admits it.
        queued=STATES.get(shown.phase) == "pending",
    )
    if shown.phase not in STATES:
        run.reason = UNKNOWN_PHASE
    elif run.state == "terminated":
        # A user's command looks the same as a policy that reacts to a failed pod. Reported as a
        # request to stop, it would turn that pod's task from failed into terminated.
        run.reason = "stopped"
    if run.state in OUTCOMES:
        run.finished_at = shown.last_transition_time
    return Reading(run)


def mark(pod: Metadata) -> Mark | None:
    written = pod.labels | pod.annotations
    # Pods are named <job>-<task>-<index>, and in older releases only the name has the index.
    stem, _, last = pod.name.rpartition("-")
    index = written.get(TASK_INDEX) or (last if last.isdecimal() else None)
    spec = written.get(TASK_SPEC)
    if not spec and index and (job := pod.controller()) and stem.startswith(f"{job.name}-"):
        spec = stem.removeprefix(f"{job.name}-")
    if not spec:
        return None
    task = safe_id(f"{spec}-{index or 0}")
    rerun, stand_in = OUT_OF_SYNC in pod.annotations, STAND_IN in pod.annotations
    return Mark(task_id=task, task_name=task, rerun=rerun, stand_in=stand_in)


ENGINE = Engine(
    "volcano",
    Resource("batch.volcano.sh", "v1alpha1", "jobs", "Job"),
    Job,
    read_job,
    mark,
    runs_services=True,
    queues_pods=True,
)
