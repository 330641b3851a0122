"""Of all the recordings of real controllers, only those that show a fault have findings."""

from runwake_processor.store.database import Database
from tests.integration.test_store import store
from tests.support.explained import findings_by_cluster
from tests.support.offline import EXPECTED, recording, records_of

WITH_A_FAULT = {
    "argo/memoized-missing-claim": ["stale_cache", "missing_volume"],
    "argo/memoized-terminating-claim": ["stale_cache", "missing_volume"],
    "flyte/pod-task-with-sidecar": ["leaked_pod"],
    "flyte/succeeded-pod-deleted-unseen": ["repeated_work"],
    "job/cronjob-replace": ["missed_schedule"],  # The recording ends, and so does its firing.
    "jobset/unschedulable": ["stuck", "stuck"],
    "kubeflow/v1-volumeop-cached": ["stale_cache", "missing_volume"],
    "kubeflow/v2-createpvc-cached": ["stale_cache", "missing_volume"],
    "kubeflow/v2-createpvc-param-cached": ["stale_cache", "missing_volume"],
    "ray/head-image-pull-stuck": ["stuck", "stuck"],
    "volcano/succeeded-pod-deleted": ["repeated_work"],
    "volcano/succeeded-pod-deleted-restart-policy": ["repeated_work"],
}


async def test_recordings_end_with_the_findings_that_their_faults_call_for(database_url):
    logs = {name: records_of(recording(name), name) for name in EXPECTED}
    await store(Database(database_url), [record for log in logs.values() for record in log])
    found = await findings_by_cluster(database_url, logs, hours=12)

    summary = {name: [each["kind"] for each in found[name]] for name in found if found[name]}
    assert summary == WITH_A_FAULT
    for state in ("missing", "terminating"):
        stale, missing = found[f"argo/memoized-{state}-claim"]
        evidence = stale["evidence"]
        assert (stale["run_name"], stale["task_name"]) == ("second", "make-volume")
        assert (evidence["claim"], evidence["claim_state"]) == ("first-scratch", state)
        assert (evidence["made_by"]["run_name"], evidence["made_by"]["basis"]) == (
            "first",
            "output",
        )
        assert evidence["went_at"] is not None
        assert missing["task_name"] == "train"
