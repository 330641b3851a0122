import msgspec
import pytest

from runwake_watcher.engines.job import ENGINE, INDEX, SCHEDULER
from tests.support.engines import condition, pod_metadata, run_of

EARLY, LATE = "2027-01-01T00:00:00Z", "2027-01-01T00:05:00Z"


@pytest.mark.parametrize(
    ("counters", "conditions", "state"),
    [
        ({}, [], "pending"),
        ({"active": 1}, [], "running"),
        ({"failed": 2}, [], "running"),
        ({"succeeded": 1}, [condition("SuccessCriteriaMet")], "running"),
        ({"failed": 1}, [condition("FailureTarget")], "running"),
        ({"active": 1}, [condition("Suspended", "False")], "running"),
        ({"active": 1}, [condition("Failed", "Unknown")], "running"),
        ({}, [condition("Suspended")], "suspended"),
        ({"failed": 2}, [condition("Complete")], "succeeded"),
        ({}, [condition("Suspended"), condition("Failed")], "failed"),
    ],
)
def test_only_conditions_that_hold_end_or_suspend_a_job(counters, conditions, state):
    assert run_of(ENGINE, status=counters | {"conditions": conditions}).state == state


@pytest.mark.parametrize(
    ("shown", "reason"),
    [
        ("BackoffLimitExceeded", "retries_exhausted"),
        ("DeadlineExceeded", "deadline"),
        ("PodFailurePolicy", "failure_policy"),
        ("MaxFailedIndexesExceeded", "failed_indexes"),
        ("FailedIndexes", "failed_indexes"),
        ("SomethingNew", None),
    ],
)
def test_a_failed_job_says_why_and_when(shown, reason):
    failed = condition("Failed", reason=shown, message="gave up", lastTransitionTime=LATE)
    run = run_of(ENGINE, status={"conditions": [failed], "startTime": EARLY})
    assert (run.reason, run.message) == (reason, "gave up")
    assert (run.finished_at - run.started_at).total_seconds() == 300


def test_counters_are_no_news():
    assert run_of(ENGINE, status={"active": 1}) == run_of(ENGINE, status={"active": 2, "failed": 1})


@pytest.mark.parametrize(
    ("spec", "pods"),
    [
        ({}, "one_task"),
        ({"completions": 1, "parallelism": 1}, "one_task"),
        ({"completions": 3}, "task_each"),
        ({"parallelism": 2}, "task_each"),
    ],
)
def test_the_spec_says_whether_pods_are_attempts_or_tasks(spec, pods):
    assert run_of(ENGINE, spec=spec).unmarked_pods == pods


def test_an_indexed_pod_belongs_to_its_index():
    mark = ENGINE.mark(pod_metadata(annotations={INDEX: "0"}))
    assert (mark.task_id, mark.task_name) == ("0", "index-0")
    assert ENGINE.mark(pod_metadata()) is None


@pytest.mark.parametrize("suspend", [False, True])
def test_a_cron_job_is_enabled_unless_suspended(suspend):
    cron_job = {"metadata": {}, "spec": {"schedule": "0 * * * *", "suspend": suspend}}
    schedule = SCHEDULER.read(msgspec.convert(cron_job, SCHEDULER.shape))
    assert (schedule.enabled, schedule.when) == (not suspend, "0 * * * *")
