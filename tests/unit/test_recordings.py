"""What the real controllers did gives the expected record, in whatever order it is seen."""

import copy
from collections import Counter
from random import Random

import pytest

from runwake_schemas import OUTCOMES
from tests.support.offline import (
    EXPECTED,
    derived_rows,
    events_of,
    fold,
    interleaved,
    recording,
    with_duplicates,
)

scenarios = pytest.mark.parametrize("name", EXPECTED)


def assert_expected(name, folded):
    runs = {run.uid: run for run in folded.runs.values() if run.facts}
    tops = {uid for uid, run in runs.items() if getattr(run.facts.view.owner, "uid", 0) not in runs}
    assert tops == {expected["uid"] for expected in EXPECTED[name]}
    for expected in EXPECTED[name]:
        run = runs[expected["uid"]]
        statuses = [task.status for task in run.tasks.values()]
        assert (run.facts.name, run.status.state) == (expected["name"], expected["state"])
        if "tasks" not in expected:  # The reason of a nested run is its cause's.
            continue
        assert run.status.reason == expected.get("reason", run.status.reason)
        assert Counter(status.state for status in statuses) == expected["tasks"]
        assert +run.task_counts == expected["tasks"]
        assert sum(status.repeats for status in statuses) == expected.get("repeats", 0)


@scenarios
def test_a_recording_gives_its_expected_result(name):
    assert_expected(name, fold(events_of(recording(name)))[0])


@scenarios
def test_duplicates_and_any_interleaving_of_objects_give_the_same_rows(name):
    events = events_of(recording(name))
    in_order = derived_rows(fold(events)[0])
    for seed in range(12):
        random = Random(seed)
        shuffled = with_duplicates(interleaved(events, lambda each: each.subject, random), random)
        assert derived_rows(fold(shuffled)[0]) == in_order, f"seed {seed}"


@scenarios
@pytest.mark.parametrize("first", ["pods", "runs"])
def test_the_result_holds_when_one_stream_is_written_before_the_other(name, first):
    """Here the revisions follow the new order too, as if pods had an etcd of their own."""
    notices = copy.deepcopy(recording(name))
    notices.sort(key=lambda notice: (notice["object"]["kind"] == "Pod") != (first == "pods"))
    for notice in notices:
        del notice["object"]["metadata"]["resourceVersion"]
    assert_expected(name, fold(events_of(notices))[0])


@scenarios
def test_each_change_starts_from_the_state_that_the_last_one_left(name):
    _, changes = fold(events_of(recording(name)))
    states = {}
    for change in changes:
        if change.subject != "pod":
            key = (change.run_uid, change.task_id)
            assert change.previous == states.get(key)
            states[key] = change.state
    assert len({change.id for change in changes}) == len(changes)


@scenarios
def test_a_final_success_is_taken_back_only_by_a_deliberate_rerun(name):
    _, changes = fold(events_of(recording(name)))
    done = set()
    for change in changes:
        key = (change.run_uid, change.run_attempt, change.task_id)
        if key in done and change.state != "succeeded":
            assert change.engine == "volcano"
            assert change.state not in OUTCOMES
            done.remove(key)
        if change.state == "succeeded" and change.final:
            done.add(key)
