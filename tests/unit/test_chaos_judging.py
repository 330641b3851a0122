"""The chaos check excuses a difference only where a gap really hid the truth."""

import pytest

from tests.chaos.account import PODS, RESOURCES, PodAccount, RunAccount, Span, TaskAccount
from tests.chaos.invariants import check_feed, check_history
from tests.chaos.judging import Gap, Judge

JOBS = RESOURCES["volcano"]
CREATED, FINISHED, DELETED = Span(10, 11), Span(20, 21), Span(30, 31)
SUCCEEDED, VANISHED = ("succeeded", "completed"), ("terminated", "vanished")


def judged(run, task, gaps, *, deleted=True):
    """The verdict on a run that succeeded and was then deleted, if it is recorded like this."""
    pod = PodAccount("pod", CREATED, CREATED, FINISHED, DELETED)
    tasks = {"a": TaskAccount("succeeded", [pod], FINISHED)}
    account = RunAccount(
        "uid", "nightly", "volcano", CREATED, "succeeded", FINISHED, DELETED, tasks
    )
    rows = {}
    if run:
        shown = task and {"state": task[0], "reason": task[1], "attempts": 1, "pods": ["pod"]}
        rows["uid"] = {"state": run[0], "reason": run[1], "deleted": deleted}
        rows["uid"]["tasks"] = {"a": shown} if shown else {}
    return Judge([Gap(*gap) for gap in gaps]).compare([account], rows, set())


@pytest.mark.parametrize(
    ("run", "task", "gaps", "findings"),
    [
        (SUCCEEDED, SUCCEEDED, [], ("exact", "exact")),
        (VANISHED, SUCCEEDED, [(JOBS, 15, 35)], ("vanished", "exact")),
        (VANISHED, SUCCEEDED, [], ("wrong", "exact")),
        (VANISHED, SUCCEEDED, [(JOBS, 25, 35)], ("wrong", "exact")),
        (VANISHED, SUCCEEDED, [(JOBS, 15, 25), (JOBS, 26, 35)], ("wrong", "exact")),
        (VANISHED, SUCCEEDED, [(PODS, 15, 35)], ("wrong", "exact")),
        (("terminated", "deleted"), SUCCEEDED, [(JOBS, 15, 35)], ("wrong", "exact")),
        (("running", None), SUCCEEDED, [(JOBS, 0, 99)], ("wrong", "exact")),
        (SUCCEEDED, VANISHED, [(PODS, 15, 35)], ("exact", "vanished")),
        (SUCCEEDED, VANISHED, [(JOBS, 15, 35)], ("exact", "wrong")),
        (SUCCEEDED, ("failed", "error"), [(PODS, 0, 99)], ("exact", "wrong")),
        (SUCCEEDED, None, [(PODS, 5, 35)], ("exact", "unseen")),
        (SUCCEEDED, None, [(PODS, 15, 35)], ("exact", "wrong")),
        (None, None, [(JOBS, 5, 35)], ("unseen", "unseen")),
        (None, None, [(JOBS, 15, 35)], ("wrong", "wrong")),
    ],
)
def test_a_gap_explains_only_what_happened_and_went_inside_it(run, task, gaps, findings):
    assert set(judged(run, task, gaps).counts) == {("runs", findings[0]), ("tasks", findings[1])}


def test_no_gap_excuses_a_deletion_that_was_never_recorded():
    assert judged(SUCCEEDED, SUCCEEDED, [(JOBS, 0, 99)], deleted=False).wrong


def change(sequence, previous, state):
    about = {"run_uid": "uid", "subject": "run", "task_id": None, "trigger": "state"}
    return about | {"id": state, "sequence": sequence, "previous": previous, "state": state}


BEGAN, ENDED = change(1, None, "running"), change(2, "running", "failed")


@pytest.mark.parametrize(
    ("rows", "whole"),
    [
        ([BEGAN, ENDED], True),
        ([BEGAN, ENDED, ENDED], False),
        ([ENDED, BEGAN], False),
        ([BEGAN], False),
        ([ENDED], False),
    ],
)
def test_a_doubled_lost_or_reordered_change_is_found(rows, whole):
    runs = {"uid": {"state": "failed", "tasks": {}}}
    assert (not list(check_history(rows, runs))) == whole
    assert (not list(check_feed(rows, [BEGAN, ENDED]))) == whole
