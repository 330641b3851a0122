"""What the fold makes of restated objects, roll calls and pods from another namespace."""

import copy
from random import Random

import pytest
from msgspec.structs import replace

from runwake_processor.fold.versions import FOLD_VERSION, RULE_CHANGES, may_differ
from runwake_processor.store.migrations import known_revisions
from runwake_schemas import PodEvent, RollCallEvent, decode_event
from runwake_watcher.publish.inventory import UNSENT
from runwake_watcher.watch import statement
from runwake_watcher.watch.progress import Progress
from runwake_watcher.watch.scopes import plan_scopes
from tests.support.offline import (
    ENGINES,
    EXPECTED,
    OfflineWatcher,
    derived_rows,
    events_of,
    fold,
    interleaved,
    recording,
)

scenarios = pytest.mark.parametrize("name", EXPECTED)


def watched(notices, cluster_uid="one"):
    """A watcher that has seen these, its events, and the objects that then exist."""
    watcher, events, existing = OfflineWatcher(), [], {}
    watcher.inventory.header.cluster_uid = watcher.inventory.header.cluster_ca = cluster_uid
    for notice in notices:
        events += watcher.see(notice["type"], notice["object"])
        existing[notice["object"]["metadata"]["uid"]] = notice["object"]
        if notice["type"] == "DELETED":
            del existing[notice["object"]["metadata"]["uid"]]
    return watcher, events, list(existing.values())


def stated(watcher, objects, partitions=1, **fates):
    """The events of a statement. `fates` gives a subject's reason for not being listed."""
    buffer, events = watcher.buffer, []
    scopes = plan_scopes(list(watcher.differs.values()), ENGINES, [], None)
    progress = [Progress(scope) for scope in scopes]
    its_statement = statement.Statement(buffer, progress)
    its_statement.begin([0])
    buffer.restated = True
    for _, _, entry in watcher.inventory.objects():
        entry.fingerprint = UNSENT
    for body in objects:
        events += watcher.see("MODIFIED", body)
    for each in progress:
        each.watch.status = "absent"
        if each.scope.differ.subject in fates:
            each.unread = fates[each.scope.differ.subject]
        else:
            each.listed_at = 10**9
    watcher.inventory.header.partitions = partitions
    assert its_statement.call_roll()
    records = [value for _, its in sorted(buffer.take().items()) for _, value in its]
    return events + [decode_event(each) for each in records]


def states(folded):
    return {
        run.facts.name: f"{run.status.state}/{run.status.reason}"
        for run in folded.runs.values()
        if run.facts
    }


@scenarios
def test_a_statement_at_any_moment_changes_no_row_and_no_ending(name):
    notices = recording(name)
    _, all_events, _ = watched(notices)
    for moment in Random(name).sample(range(1, len(notices) + 1), min(4, len(notices))):
        watcher, events, existing = watched(notices[:moment])
        folded, _ = fold(events)
        rows = derived_rows(folded)
        restated = stated(watcher, existing)
        assert [change for event in restated for change in folded.apply(event)] == []
        assert derived_rows(folded) == rows
        later = [e for each in notices[moment:] for e in watcher.see(each["type"], each["object"])]
        outcomes = [
            [(change.task_id, change.state, change.reason) for change in fold(log)[1]]
            for log in (events + restated + later, all_events)
        ]
        assert outcomes[0] == outcomes[1]


def mid_run(name="job/deleted-mid-run"):
    notices = recording(name)
    return notices[: next(n for n, each in enumerate(notices) if each["type"] == "DELETED")]


@pytest.mark.parametrize("name", [f"{each}/deleted-mid-run" for each in ("argo", "job", "volcano")])
@pytest.mark.parametrize(
    ("cluster", "fates", "wanted"),
    [
        ("one", {}, "terminated/vanished"),
        ("another", {}, "untracked/cluster_replaced"),
        ("one", {"run": "forbidden"}, "untracked/forbidden"),
        ("one", {"run": None}, "running/None"),
    ],
)
def test_a_run_that_a_roll_call_misses_is_gone_only_if_a_list_proves_it(
    name, cluster, fates, wanted
):
    _, events, _ = watched(mid_run(name))
    forgetful, _, _ = watched([], cluster)
    folded, changes = fold(events + stated(forgetful, [], **fates))
    assert list(states(folded).values()) == [wanted]
    assert len({change.id for change in changes}) == len(changes)


def is_owned(body):
    """By a run. A pod whose link to its run is gone is known to exist, but is not followed."""
    return any(each["kind"] != "RayCluster" for each in body["metadata"].get("ownerReferences", ()))


def test_each_object_is_judged_by_one_record_however_the_roll_call_is_split(monkeypatch):
    monkeypatch.setattr(statement, "DIGESTS_PER_RECORD", 2)
    notices = [each for name in list(EXPECTED)[::3] for each in recording(name)[:12]]
    _, events, existing = watched(notices)
    kept = [each for each in existing[::2] if each["kind"] != "Pod" or is_owned(each)]
    log = stated(watched([])[0], kept, partitions=3)
    assert max(each.data.parts for each in log if isinstance(each, RollCallEvent)) > 1
    folded, _ = fold(events + log)
    objects = [
        facts
        for run in folded.runs.values()
        for facts in (run.facts, *(pod.facts for pod in run.pods.values()))
        if facts
    ]
    left = {facts.uid for facts in objects if not facts.deleted_at}
    assert left == {body["metadata"]["uid"] for body in kept} & {facts.uid for facts in objects}
    assert 0 < len(left) < len(objects)


def test_a_run_that_a_restore_brings_back_finished_gets_its_outcome():
    watcher, events, existing = watched(mid_run())
    [job] = [copy.deepcopy(each) for each in existing if each["kind"] == "Job"]
    events += stated(watched([])[0], [])
    job["status"]["conditions"] = [{"type": "Failed", "status": "True"}]
    watcher.inventory.header.epoch = events[-1].epoch
    folded, _ = fold(events + stated(watcher, [job]))
    assert list(states(folded).values()) == ["failed/error"]


@pytest.mark.parametrize(
    "name", ["job/indexed", "argo/pod-gc", "flyte/succeeds", "volcano/completes"]
)
def test_a_copy_of_a_pod_in_another_namespace_changes_nothing_whenever_it_comes(name):
    events = events_of(recording(name))
    copies = [
        replace(each, subject=f"copy-{each.subject}", namespace="other", action="DELETED")
        for each in events
        if isinstance(each, PodEvent)
    ]
    wanted = derived_rows(fold(events)[0])
    for seed in range(10):
        mixed = interleaved(events + copies, lambda each: each.subject, Random(seed))
        folded, changes = fold(mixed)
        assert derived_rows(folded) == wanted
        assert not [change for change in changes if change.state == "terminated"]


@pytest.mark.parametrize(
    ("stored_version", "noted", "table", "column", "excused"),
    [
        (1, ["foreign_pod"], "tasks", "state", True),
        (1, ["foreign_pod"], "runs", "state", False),
        (1, ["restated"], "runs", "updated_at", True),
        (1, ["restated"], "history", "row", False),
        (1, [], "tasks", "state", False),
        (2, ["foreign_pod"], "tasks", "state", False),
    ],
)
def test_an_audit_excuses_only_what_a_newer_rule_may_have_changed(
    stored_version, noted, table, column, excused
):
    assert may_differ(stored_version, noted, table, column) == excused


def test_each_version_of_the_fold_has_its_rule_changes_and_a_database_revision():
    assert {change.version for change in RULE_CHANGES.values()} == set(range(2, FOLD_VERSION + 1))
    assert len(known_revisions()) >= FOLD_VERSION
