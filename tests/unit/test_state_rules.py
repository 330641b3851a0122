"""The rules of run and task state, each as a short sequence of events."""

from datetime import UTC, datetime, timedelta

import pytest

from runwake_schemas import (
    Blocked,
    Deletion,
    Exit,
    Mark,
    Pod,
    PodEvent,
    Run,
    RunEvent,
    Task,
    TaskEvent,
)
from tests.support.offline import fold

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)
BEFORE, AFTER = NOON - timedelta(seconds=5), NOON + timedelta(seconds=5)
DELETING = Deletion(NOON, 30)
OK, ERROR, KILLED = Exit("completed", 0), Exit("error", 1), Exit("error", 143)


def run(state="running", **fields):
    fields = {"judges_tasks": True} | fields
    return RunEvent, "run", {"data": Run(engine="any", kind="Any", state=state, **fields)}


def task(state, **fields):
    return TaskEvent, "run", {"data": Task(id="t", name="t", state=state, **fields)}


def pod(name="p1", stage="started", **fields):
    view = Pod(stage=stage, **{"mark": Mark(task_id="t")} | fields)
    return PodEvent, name, {"runuid": "run", "data": view}


def gone(name="run", **flags):
    kind, extra = (RunEvent, {}) if name == "run" else (PodEvent, {"runuid": "run"})
    return kind, name, {"action": "DELETED", **extra, **flags}


def out_of_sight():
    return RunEvent, "run", {"untracked": "forbidden"}


def with_last(step):
    """In the same version as the step before."""
    return step[0], step[1], step[2] | {"same": True}


def play(steps):
    events, revision = [], 0
    for number, (kind, uid, fields) in enumerate(steps):
        fields = {"action": "MODIFIED"} | fields
        revision += not fields.pop("same", False)
        envelope = {"specversion": "1.0", "source": "/test", "cluster": "c", "epoch": 1}
        identity = {"id": str(number), "subject": uid, "name": uid, "revision": str(revision)}
        events.append(kind(time=NOON, **envelope, **identity, **fields))
    folded, changes = fold(events)
    return folded, folded.runs["run", "c"], changes


TASKS = {
    "a live pod leads": ([task("running"), pod(stage="created")], "pending", None),
    "with no pod the engine's phase leads": ([task("running")], "running", None),
    "success survives its pod": ([pod(exit=OK), gone("p1")], "succeeded", "completed"),
    "success survives its run": ([pod(exit=OK), gone()], "succeeded", "completed"),
    "success survives a failed repeat": (
        [pod(exit=OK), pod("p2", exit=ERROR), task("failed")],
        "succeeded",
        "completed",
    ),
    "success outranks a lost pod": (
        [pod(exit=OK), task("failed", pod_gone=True)],
        "succeeded",
        "completed",
    ),
    "the engine may reject a success": ([pod(exit=OK), task("failed")], "failed", "rejected"),
    "a rejected attempt is retried": (
        [pod(exit=OK), task("running", rejected=("p1",)), pod("p2")],
        "running",
        None,
    ),
    "a deliberate rerun replaces a success": (
        [pod(exit=OK, mark=Mark(task_id="t", rerun=True)), pod("p2", exit=ERROR)],
        "failed",
        "error",
    ),
    "a confirmed success stands": ([task("succeeded"), task("failed")], "succeeded", "completed"),
    "an exit before the deletion is real": (
        [pod(), pod(deletion=DELETING, exit=Exit("completed", 0, None, BEFORE))],
        "succeeded",
        "completed",
    ),
    "an exit after the deletion is not": (
        [pod(), pod(deletion=DELETING, exit=Exit("completed", 0, None, AFTER))],
        "terminated",
        "deleted",
    ),
    "the closing delete does not move the request": (
        [
            pod(deletion=DELETING),
            pod(
                deletion=Deletion(AFTER + timedelta(seconds=9)),
                exit=Exit("completed", 0, None, AFTER),
            ),
        ],
        "terminated",
        "deleted",
    ),
    "a lingering pod still runs": ([pod(deletion=DELETING)], "running", None),
    "a pod deleted before it started is no outcome": (
        [pod(stage="created"), gone("p1")],
        "pending",
        None,
    ),
    "a preempted pod is terminated": (
        [pod(disruption="preempted", exit=Exit("preempted", 143))],
        "terminated",
        "preempted",
    ),
    "the pod explains a verdict": (
        [pod(exit=Exit("out_of_memory", 137)), task("failed")],
        "failed",
        "out_of_memory",
    ),
    "a pod keeps its task without its mark": (
        [pod(), pod(mark=None, exit=OK)],
        "succeeded",
        "completed",
    ),
    "a task may claim a pod seen earlier": (
        [pod(mark=None, exit=OK), task("running", pods=("p1",))],
        "succeeded",
        "completed",
    ),
    "a daemon ignores its pod's exit": (
        [task("running", daemon=True), pod(exit=KILLED)],
        "running",
        None,
    ),
    "deletion ends an open task": ([pod(), gone(), pod(exit=KILLED)], "terminated", "deleted"),
    "an inferred deletion says so": (
        [pod(), pod(exit=KILLED), gone(inferred=True)],
        "terminated",
        "vanished",
    ),
    "an orphan runs on": (
        [pod(), run(deletion_requested_at=NOON, orphaning=True), gone()],
        "running",
        None,
    ),
    "a failed run ends a live pod's task": ([pod(), run("failed")], "terminated", "run_ended"),
    "a succeeded run does not": ([pod(), run("succeeded")], "running", None),
    "failing after a stop is termination": (
        [task("running"), run(stop_requested=True), task("failed")],
        "terminated",
        "cancelled",
    ),
    "failing before a stop is failure": (
        [task("running"), pod(exit=ERROR), run(stop_requested=True), task("failed")],
        "failed",
        "error",
    ),
    "an exit handler fails by itself": (
        [run(stop_requested=True), task("running"), task("failed")],
        "failed",
        "error",
    ),
    "a stop also ends a task whose pod ran before its node was written": (
        [pod(), run(stop_requested=True), task("failed")],
        "terminated",
        "cancelled",
    ),
    "an exit handler may be killed in its turn": (
        [run(stop_requested=True), task("running"), pod(exit=KILLED), task("failed")],
        "terminated",
        "cancelled",
    ),
    "a stop and a failure in one write, and the pod ends later": (
        [pod(), task("failed"), with_last(run(stop_requested=True)), pod(exit=ERROR)],
        "terminated",
        "cancelled",
    ),
    "a first list keeps a failure that the engine explains": (
        [task("failed", reason="error"), with_last(run(stop_requested=True))],
        "failed",
        "error",
    ),
    "a vanished run's killed pod has not failed, whatever the engine": (
        [pod(exit=KILLED), run(judges_tasks=False), gone(inferred=True)],
        "terminated",
        "vanished",
    ),
    "a pod that vanished does not explain a verdict": (
        [pod(), gone("p1", inferred=True), task("failed")],
        "failed",
        "error",
    ),
    "of pods listed together, the live one is the newer": (
        [pod("p2", exit=ERROR), with_last(pod())],
        "running",
        None,
    ),
    "a rejection does not reach into the next run attempt": (
        [
            run("failed"),
            task("failed", rejected=("p1",)),
            with_last(run()),
            task("running"),
            pod(exit=OK),
        ],
        "succeeded",
        "completed",
    ),
    "a listed pod belongs to the run attempt in which it was created": (
        [run("failed", started_at=BEFORE), pod(exit=OK, created_at=AFTER), run(started_at=NOON)],
        "succeeded",
        "completed",
    ),
    "a task that a reopening drops is pending": (
        [pod(exit=OK), task("succeeded"), run("failed"), run()],
        "pending",
        None,
    ),
    "one that it keeps is untouched": (
        [task("succeeded"), run("failed"), task("succeeded"), with_last(run())],
        "succeeded",
        "completed",
    ),
    "a reopening without detail keeps successes": (
        [task("succeeded"), run("failed"), run(partial=True)],
        "succeeded",
        "completed",
    ),
    "a skipped group that returns as its tasks stays skipped": (
        [task("skipped"), run("failed"), run(), run("succeeded")],
        "skipped",
        "skipped",
    ),
    "an untracked run hides its open tasks": ([pod(), out_of_sight()], "untracked", "forbidden"),
    "but not its finished ones": ([pod(exit=OK), out_of_sight()], "succeeded", "completed"),
}

RUNS = {
    "once run, never pending": ([run("pending")], "running", None, 1),
    "deleted before its outcome": ([gone()], "terminated", "deleted", 1),
    "vanished": ([gone(inferred=True)], "terminated", "vanished", 1),
    "deleted after its outcome": ([run("succeeded"), gone()], "succeeded", "completed", 1),
    "an outcome after the request is too late": (
        [run(deletion_requested_at=NOON), run("succeeded", deletion_requested_at=NOON)],
        "terminated",
        "deleted",
        1,
    ),
    "seen together, the times decide": (
        [run("failed", deletion_requested_at=NOON, finished_at=BEFORE)],
        "failed",
        "error",
        1,
    ),
    "success is not rewritten": ([run("succeeded"), run("failed")], "succeeded", "completed", 1),
    "unfinished again": ([run("failed"), run("pending")], "running", None, 2),
    "failed to succeeded": ([run("failed"), run("succeeded")], "succeeded", "completed", 2),
    "a new start time": (
        [run("succeeded", started_at=BEFORE), run("failed", started_at=AFTER)],
        "failed",
        "error",
        2,
    ),
    "untracked": ([out_of_sight()], "untracked", "forbidden", 1),
    "tracked again": ([out_of_sight(), run()], "running", None, 1),
    "untracked keeps an outcome": ([run("failed"), out_of_sight()], "failed", "error", 1),
    "unreadable keeps the state": ([run("pending", unreadable="x")], "running", "unreadable", 1),
    "back from a restored cluster": ([gone(), run()], "running", None, 2),
}


@pytest.mark.parametrize("rule", TASKS)
def test_task_state(rule):
    steps, state, reason = TASKS[rule]
    status = play([run(), *steps])[1].tasks["t"].status
    assert (status.state, status.reason) == (state, reason)


@pytest.mark.parametrize("rule", RUNS)
def test_run_state(rule):
    steps, *expected = RUNS[rule]
    status = play([run(), *steps])[1].status
    assert [status.state, status.reason, status.attempt] == expected


def test_pods_alone_make_no_run_and_no_change():
    _, record, changes = play([pod(), pod(exit=OK)])
    assert (record.facts, changes) == (None, [])


def test_only_actionable_pod_transitions_are_changes():
    stages = ["created", "scheduled", "initializing", "starting"]
    steps = [*(pod(stage=stage) for stage in stages), pod(), pod(ready=True), pod(), pod(exit=OK)]
    folded, _, changes = play([run(), *steps, gone("p1")])
    assert [(each.previous, each.state) for each in changes[1:]] == [
        (None, "pending"),
        ("pending", "running"),
        ("running", "succeeded"),
    ]
    assert folded.dropped == {
        "scheduled": 1,
        "init_progress": 1,
        "container_creating": 1,
        "readiness": 2,
        "deleted_after_outcome": 1,
    }


def test_new_causes_restarts_and_deletions_are_changes_though_the_state_holds():
    def blocked(detail, message):
        return pod(blocked=Blocked("insufficient_resources", detail, message))

    steps = [blocked("cpu", "1"), blocked("cpu", "2"), blocked("memory", "3"), pod()]
    steps += [pod(restarts=1), pod(restarts=1, deletion=DELETING)]
    changes = play([run(), pod(), *steps])[2][2:]
    triggers = ["blocked", "blocked", "unblocked", "restart", "deleting"]
    assert [change.trigger for change in changes] == triggers


def test_an_outcome_is_final_once_the_engine_cannot_retry_or_reject_it():
    changes = play([run(), pod(exit=ERROR), task("failed")])[2][1:]
    assert [(each.trigger, each.final) for each in changes] == [
        ("state", False),
        ("confirmed", True),
    ]


def test_a_run_never_ends_ahead_of_its_tasks():
    changes = play([run(), pod(), gone()])[2]
    assert [change.subject for change in changes] == ["run", "task", "task", "run"]


def test_a_job_that_becomes_parallel_gets_a_task_for_each_pod():
    steps = [run(unmarked_pods="one_task"), pod(mark=None), pod("p2", mark=None)]
    record = play([*steps, run(unmarked_pods="task_each"), run(unmarked_pods="one_task")])[1]
    assert (set(record.tasks), +record.task_counts) == ({"p1", "p2"}, {"running": 2})
