"""Retention removes only what is over, and the audit can still tell that from a loss."""

from datetime import UTC, datetime, timedelta

import pytest

from runwake_processor import retention
from runwake_processor.store.database import Database
from runwake_schemas import Exit, Pod, PodEvent, Run, RunEvent, Task, TaskEvent, source_of
from tests.support.log import Log
from tests.support.recorded_log import TABLES, caught_up, publish, recorded_events
from tests.support.services import Pipeline, run_cli
from tests.support.waiting import eventually

NOW = datetime.now(UTC)
OLD = NOW - timedelta(days=100)
DAYS_90 = timedelta(days=90)


def event(kind, uid, revision, action, time, data, **more):
    return kind(
        specversion="1.0",
        id=f"{kind.__name__}-{uid}-{revision}",
        source=source_of("own"),
        time=time,
        subject=uid,
        action=action,
        cluster="own",
        epoch=1,
        revision=str(revision),
        namespace="default",
        name=uid,
        data=data,
        **more,
    )


def run(uid, action="DELETED", time=OLD, state="succeeded"):
    view = Run(engine="job", kind="Job", state=state, unmarked_pods="one_task")
    return event(RunEvent, uid, 1, action, time, view)


def pod(run_uid, action="ADDED", time=OLD, ended=True, revision=1):
    view = Pod(stage="started", exit=Exit("completed", 0, None, OLD) if ended else None)
    return event(PodEvent, f"{run_uid}-pod", revision, action, time, view, runuid=run_uid)


def stored(pipeline):
    """The runs of which any row is left."""
    selects = (
        f"SELECT {'uid' if table == 'runs' else 'run_uid'} FROM {table} WHERE cluster = 'own'"
        for table in TABLES
    )
    return {row["uid"] for row in pipeline.query(" UNION ".join(selects))}


@pytest.fixture
def live(stack):
    with Pipeline(stack, start=False) as pipeline:
        yield pipeline


def test_only_what_is_over_and_old_is_removed_and_the_audit_agrees(live):
    gone = [run("old"), pod("old"), pod("stray-gone", "DELETED")]
    kept = [
        run("recent", time=NOW - timedelta(days=89)),
        run("still-there", "ADDED"),
        run("running", "ADDED", state="running"),
        run("live-orphan"),
        pod("live-orphan", ended=False),
        run("just-active"),
        pod("just-active", "DELETED", datetime.now(UTC)),
        pod("stray-still-there"),
        pod("stray-recent", "DELETED", NOW - timedelta(days=1)),
    ]
    publish(Log(live).kafka, [*gone, *kept, *recorded_events()])
    replicas = [live.add("processor", "--retention", "90d") for _ in range(2)]
    for replica in replicas:
        replica.start()
    expected = {each.runuid or each.subject for each in kept}
    eventually(lambda: live.query("SELECT FROM pruned WHERE run_uid = 'stray-gone'"))
    assert stored(live) == expected
    assert live.query("SELECT FROM pruned WHERE cluster = 'test'")
    assert live.cli("audit").returncode == 0

    live.query("DELETE FROM runs WHERE uid = 'just-active'")
    audit = live.cli("audit")
    assert audit.returncode == 1
    assert "just-active" in audit.stdout


async def test_what_late_events_bring_back_is_removed_again(live, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_ROWS", 1)
    monkeypatch.setattr(retention, "PAGE_RUNS", 2)
    kafka, database = Log(live).kafka, Database(live.database_url)
    publish(kafka, [run("pod"), pod("pod"), run("task"), run("cached")])
    live.processor.start()
    caught_up(live)
    assert await retention.prune(database, DAYS_90, NOW) == 3
    assert not stored(live)

    # The processor that has just folded this run must not write it again from memory.
    publish(kafka, [pod("cached", "DELETED", NOW)])
    caught_up(live)
    assert not live.query("SELECT FROM runs")
    live.processor.stop()
    late_task = event(TaskEvent, "task", 2, "MODIFIED", NOW, Task(id="t", name="t", state="failed"))
    publish(kafka, [pod("pod", "DELETED", NOW, revision=2), late_task])
    live.processor.start()
    caught_up(live)
    assert stored(live) == {"pod", "task", "cached"}
    assert live.cli("audit").returncode == 0

    await retention.prune(database, DAYS_90, NOW + timedelta(minutes=11))
    assert not live.query("SELECT FROM runs")
    await retention.prune(database, DAYS_90, NOW + timedelta(days=91))
    assert not stored(live)
    assert live.cli("audit").returncode == 0


@pytest.mark.parametrize("text", ["59m", "0", "soon", "-3d", "90", "9999999999999d"])
def test_a_bad_retention_is_refused(text):
    refused = run_cli("processor", f"--retention={text}")
    assert refused.returncode == 2
    assert "--retention" in refused.stderr
    assert "Traceback" not in refused.stderr
