import pytest

from runwake_watcher.mappings import load_engines
from tests.support.engines import condition, pod_metadata, run_of

ENGINES = {engine.resource.kind: engine for engine in load_engines([])}


def tekton(status, reason, **fields):
    return {"conditions": [condition("Succeeded", status, reason=reason, **fields)]}


def ray(deployment, job=None):
    return {"jobDeploymentStatus": deployment, "jobStatus": job}


def holding(*kinds):
    return {"conditions": [condition("Suspended", "False"), *map(condition, kinds)]}


def failed(**fields):
    return {"conditions": [condition("Failed", **fields)]}


def spark(state):
    return {"applicationState": {"state": state}, "terminationTime": None}


@pytest.mark.parametrize("kind", sorted(ENGINES.keys() - {"TrainJob"}))
def test_an_object_with_no_status_is_pending(kind):
    run = run_of(ENGINES[kind])
    assert (run.state, run.phase, run.stop_requested) == ("pending", None, False)


@pytest.mark.parametrize(
    ("kind", "status", "state", "reason"),
    [
        ("PipelineRun", tekton("Unknown", "PipelineRunPending"), "pending", None),
        ("PipelineRun", tekton("Unknown", "CancelledRunningFinally"), "running", None),
        ("PipelineRun", tekton("True", "Completed"), "succeeded", None),
        ("PipelineRun", tekton("False", "CouldntGetTask"), "failed", "not_found"),
        ("PipelineRun", tekton("False", "SomethingNew"), "failed", None),
        ("PipelineRun", tekton("False", "PipelineRunTimeout"), "failed", "deadline"),
        ("PipelineRun", tekton("False", "Cancelled"), "terminated", "cancelled"),
        ("TaskRun", tekton("Unknown", "Pending"), "pending", None),
        ("TaskRun", tekton("Unknown", "Running"), "running", None),
        ("TaskRun", tekton("True", None), "succeeded", None),
        ("TaskRun", tekton("False", "TaskRunTimeout"), "failed", "deadline"),
        ("TaskRun", tekton("False", "TaskRunCancelled"), "terminated", "cancelled"),
        ("TaskRun", tekton("Unknown", "TaskRunPending"), "pending", None),
        ("TaskRun", tekton("Unknown", "ResolvingStepActionRef"), "pending", None),
        ("TaskRun", tekton("Unknown", "PullImageFailed"), "pending", "image_pull"),
        ("TaskRun", tekton("Unknown", "ExceededResourceQuota"), "pending", "quota_exceeded"),
        ("RayJob", ray("ValidationFailed"), "failed", "validation_failed"),
        ("RayJob", ray("Failed") | {"reason": "DeadlineExceeded"}, "failed", "deadline"),
        ("RayJob", ray("Failed") | {"reason": "AppFailed"}, "failed", None),
        ("JobSet", holding("RestartingJobSet"), "running", None),
        ("TrainJob", {}, "running", None),
        ("TrainJob", holding("Suspended"), "suspended", None),
        ("TrainJob", failed(reason="DeadlineExceeded"), "failed", "deadline"),
        (
            "PyTorchJob",
            failed(message="was active longer than specified deadline"),
            "failed",
            "deadline",
        ),
        (
            "PyTorchJob",
            failed(message="reached the specified backoff limit"),
            "failed",
            "retries_exhausted",
        ),
        ("RayJob", ray("Initializing"), "pending", None),
        ("RayJob", ray("Retrying", "FAILED"), "running", None),
        ("RayJob", ray("Suspended", "STOPPED"), "suspended", None),
        ("RayJob", ray("Complete", "SUCCEEDED"), "succeeded", None),
        ("RayJob", ray("Complete"), "succeeded", None),
        ("RayJob", ray("Complete", "FAILED"), "failed", None),
        ("RayJob", ray("Complete", "STOPPED"), "terminated", "stopped"),
        ("RayJob", ray("Failed", "RUNNING"), "failed", None),
        ("PyTorchJob", holding("Created"), "pending", None),
        ("PyTorchJob", holding("Created", "Running"), "running", None),
        ("PyTorchJob", holding("Created", "Suspended"), "suspended", None),
        ("PyTorchJob", holding("Created", "Running", "Succeeded"), "succeeded", None),
        ("PyTorchJob", holding("Failed", "Created"), "failed", None),
        ("TrainJob", {"jobsStatus": [{"active": 0}]}, "pending", None),
        ("TrainJob", {"jobsStatus": [{"active": 1}]} | holding(), "running", None),
        ("TrainJob", {"jobsStatus": [{"succeeded": 1}]} | holding("Complete"), "succeeded", None),
        ("TrainJob", holding("Failed"), "failed", None),
        ("JobSet", {"replicatedJobsStatus": [{"failed": 1}]}, "running", None),
        ("JobSet", holding("StartupPolicyCompleted", "Suspended"), "suspended", None),
        ("JobSet", holding("Completed"), "succeeded", None),
        ("JobSet", {"terminalState": "Failed"}, "failed", None),
        ("SparkApplication", spark(""), "pending", None),
        ("SparkApplication", spark("SUBMISSION_FAILED"), "pending", "submission_failed"),
        ("SparkApplication", spark("FAILING"), "running", None),
        ("SparkApplication", spark("COMPLETED"), "succeeded", None),
        ("SparkApplication", spark("FAILED"), "failed", None),
        ("SparkApplication", spark("DOZING"), "running", "unknown_phase"),
    ],
)
def test_a_run_follows_its_objects_status(kind, status, state, reason):
    run = run_of(ENGINES[kind], status=status)
    assert (run.state, run.reason) == (state, reason)


def test_a_message_is_kept_for_an_outcome_and_not_while_it_counts_progress():
    def message(*shown):
        status = tekton(*shown, message="Tasks Completed: 1")
        return run_of(ENGINES["PipelineRun"], status=status).message

    assert (message("Unknown", "Running"), message("False", "Failed")) == (
        None,
        "Tasks Completed: 1",
    )


@pytest.mark.parametrize(
    ("kind", "wish", "stopping"),
    [
        ("PipelineRun", "StoppedRunFinally", True),
        ("PipelineRun", "PipelineRunPending", False),
        ("TaskRun", "TaskRunCancelled", True),
    ],
)
def test_tektons_spec_shows_a_request_to_stop(kind, wish, stopping):
    assert run_of(ENGINES[kind], spec={"status": wish}).stop_requested is stopping


@pytest.mark.parametrize(
    ("kind", "labels", "task"),
    [
        ("TaskRun", {"tekton.dev/pipelineTask": "build", "tekton.dev/task": "kaniko"}, "build"),
        ("TaskRun", {}, None),
        (
            "PyTorchJob",
            {
                "training.kubeflow.org/replica-type": "worker",
                "training.kubeflow.org/replica-index": "0",
            },
            "worker-0",
        ),
        ("SparkApplication", {"spark-role": "driver"}, "driver"),
        ("SparkApplication", {"spark-role": "executor"}, None),
    ],
)
def test_a_pod_names_its_task(kind, labels, task):
    mark = ENGINES[kind].mark(pod_metadata(labels=labels))
    assert (mark and mark.task_id) == task


def test_a_task_runs_steps_decide_and_its_sidecars_do_not():
    names = ["step-build", "sidecar-docker", "step-push"]
    assert ENGINES["TaskRun"].main_containers(pod_metadata(), names) == ["step-build", "step-push"]
