import pytest

from runwake_watcher.engines.volcano import ENGINE, OUT_OF_SYNC, TASK_INDEX, TASK_SPEC
from tests.support.engines import pod_metadata, run_of

EARLY, LATE = "2027-01-01T00:00:00Z", "2027-01-01T00:05:00Z"


@pytest.mark.parametrize(
    ("phase", "state", "reason"),
    [
        ("Pending", "pending", None),
        ("Running", "running", None),
        ("Restarting", "running", None),
        ("Completing", "running", None),
        ("Terminating", "running", None),
        ("Aborting", "running", None),
        ("Aborted", "suspended", None),
        ("Completed", "succeeded", None),
        ("Failed", "failed", None),
        ("Terminated", "terminated", "stopped"),
        ("Hibernating", "running", "unknown_phase"),
    ],
)
def test_a_job_follows_its_phase(phase, state, reason):
    run = run_of(ENGINE, status={"state": {"phase": phase, "lastTransitionTime": LATE}})
    assert (run.state, run.reason, run.phase) == (state, reason, phase)
    assert (run.finished_at is not None) == (state in ("succeeded", "failed", "terminated"))


def test_a_job_with_no_status_is_pending():
    assert run_of(ENGINE).state == "pending"


def test_counters_versions_and_restamped_times_are_no_news():
    def status(number, time):
        return {
            "state": {"phase": "Running", "lastTransitionTime": time},
            "conditions": [{"status": "Running", "lastTransitionTime": time}],
            **dict.fromkeys(("version", "retryCount", "running", "succeeded"), number),
        }

    assert run_of(ENGINE, status=status(1, EARLY)) == run_of(ENGINE, status=status(2, LATE))


@pytest.mark.parametrize(
    ("pod", "task"),
    [
        ({"labels": {TASK_SPEC: "worker", TASK_INDEX: "1"}}, "worker-1"),
        ({"annotations": {TASK_SPEC: "worker", TASK_INDEX: "1"}}, "worker-1"),
        ({"name": "train-worker-2", "annotations": {TASK_SPEC: "worker"}}, "worker-2"),
        ({"name": "lone", "labels": {TASK_SPEC: "worker"}}, "worker-0"),
        ({"name": "train-big-ps-3", "ownerReferences": [{"name": "train"}]}, "big-ps-3"),
        ({"name": "other-ps-3", "ownerReferences": [{"name": "train"}]}, None),
    ],
)
def test_a_pod_belongs_to_its_task_spec_and_index(pod, task):
    mark = ENGINE.mark(pod_metadata(**pod))
    assert (mark and mark.task_id) == task


@pytest.mark.parametrize(
    ("annotations", "rerun"),
    [({OUT_OF_SYNC: "true"}, True), ({"volcano.sh/job-retry-count": "2"}, False)],
)
def test_only_the_controllers_annotation_makes_a_rerun_deliberate(annotations, rerun):
    pod = pod_metadata(labels={TASK_SPEC: "a"}, annotations=annotations)
    assert ENGINE.mark(pod).rerun is rerun
