"""Of all the recordings of real controllers, only those that show a fault have findings."""

from collections import defaultdict
from datetime import timedelta

from runwake_processor.store.database import Database
from runwake_schemas import decode_event
from tests.integration.test_store import store
from tests.support.findings import findings_at, report
from tests.support.offline import EXPECTED, recording, records_of

WITH_A_FAULT = {
    "argo/memoized-missing-claim": ["stale_cache", "missing_volume"],
    "argo/memoized-terminating-claim": ["stale_cache", "missing_volume"],
    "flyte/pod-task-with-sidecar": ["leaked_pod"],
    "flyte/succeeded-pod-deleted-unseen": ["repeated_work"],
    "volcano/succeeded-pod-deleted": ["repeated_work"],
    "volcano/succeeded-pod-deleted-restart-policy": ["repeated_work"],
}


async def test_recordings_end_with_the_findings_that_their_faults_call_for(database_url):
    logs = {name: records_of(recording(name), name.replace("/", ".")) for name in EXPECTED}
    await store(Database(database_url), [record for log in logs.values() for record in log])
    now = max(decode_event(log[-1]).time for log in logs.values()) + timedelta(hours=12)
    reports = [report(name.replace("/", "."), now) for name in logs]
    found = defaultdict(list)
    for finding in await findings_at(database_url, now, reports):
        found[finding["cluster"].replace(".", "/")].append(finding)

    summary = {name: [each["kind"] for each in found[name]] for name in found}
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
