"""A task's attempts are weighed from the one that changed, with the result of weighing them all."""

from datetime import timedelta
from random import Random

import pytest
from msgspec.structs import replace

from runwake_processor.fold import attempts
from runwake_processor.fold.batch import BatchFold
from runwake_processor.fold.run_aggregate import RunAggregate
from runwake_schemas import Exit, Mark, Pod, PodEvent, Task, TaskEvent
from tests.support.made_events import OLD, event, run

KEY = "run", "own"


def pod(number, revision, action="MODIFIED", created=0, code=None, **view):
    end = None if code is None else Exit("error" if code else "completed", code, None, OLD)
    data = Pod(**{"stage": "started"} | view, exit=end, created_at=OLD + timedelta(seconds=created))
    return event(PodEvent, f"pod-{number}", revision, action, OLD, data, runuid="run")


def any_event(random, revision):
    number, dice = random.randrange(12), random.random()
    if dice < 0.05:
        state = random.choice(["running", "failed"])
        return replace(run("run", "MODIFIED", state=state), revision=str(revision))
    if dice < 0.12:
        rejected = random.choice([(), (), (f"pod-{number}",)])
        task = Task(
            id=random.choice(["main", "other"]),
            name="t",
            state="running",
            rejected=rejected,
            pods=random.choice([(), (f"pod-{number}",)]),
        )
        return event(TaskEvent, "run", revision, "MODIFIED", OLD, task)
    return pod(
        number,
        revision,
        "DELETED" if dice > 0.9 else "MODIFIED",
        created=number // 3,
        code=random.choice([None, None, None, 1, 0]),
        stage=random.choice(["created", "started"]),
        started_at=OLD + timedelta(seconds=number),
        mark=Mark(rerun=random.random() < 0.1, stand_in=random.random() < 0.05),
    )


def derived(aggregate):
    pods = {uid: (p.task_id, p.number, p.repeat, p.rejected) for uid, p in aggregate.pods.items()}
    return pods, {task.id: task.status for task in aggregate.tasks.values()}


@pytest.mark.parametrize("seed", range(60))
def test_each_step_equals_a_run_that_is_read_back_from_its_facts(seed):
    random, folded = Random(seed), BatchFold()
    folded.apply(run("run", "ADDED", state="running"))
    for revision in range(2, 80):
        folded.apply(any_event(random, revision))
        stepped, anew = folded.runs[KEY], RunAggregate("own", "run")
        tasks = [task.facts for task in stepped.tasks.values() if task.facts]
        anew.restore(stepped.facts, tasks, [each.facts for each in stepped.pods.values()])
        assert derived(stepped) == derived(anew)


def test_the_work_for_an_event_does_not_grow_with_the_attempts(monkeypatch):
    weighed, weigh = [], attempts._weigh
    monkeypatch.setattr(attempts, "_weigh", lambda *args: weighed.append(1) or weigh(*args))
    folded, count = BatchFold(), 500
    folded.apply(run("run", "ADDED", state="running"))
    events = [pod(n, 2 + end, created=n, code=end or None) for n in range(count) for end in (0, 1)]
    for each in events + [pod(n, 4, "DELETED", created=n, code=1) for n in range(count)]:
        folded.apply(each)
    assert folded.runs[KEY].tasks["main"].status.attempts == count
    assert len(weighed) < 5 * count
