"""Retention removes only what is over, and the audit can still tell that from a loss."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from runwake_processor import retention
from runwake_processor.store.database import Database
from runwake_runtime.bugs import BUGS
from runwake_runtime.health import Readiness
from runwake_schemas import (
    Task,
    TaskEvent,
)
from tests.support.log import Log
from tests.support.made_events import NOW, OLD, act, claim, event, gap, pod, report, run, schedule
from tests.support.recorded_log import TABLES, caught_up, publish, recorded_events
from tests.support.services import Pipeline, run_cli
from tests.support.waiting import eventually, eventually_async

DAYS_90 = timedelta(days=90)


def values(pipeline, column, table):
    return {row[column] for row in pipeline.query(f"SELECT {column} FROM {table}")}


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
    late = NOW - timedelta(days=1)
    publish(kafka, [pod("cached", "DELETED", late)])
    caught_up(live)
    assert not live.query("SELECT FROM runs")
    live.processor.stop()
    late_task = event(
        TaskEvent, "task", 2, "MODIFIED", late, Task(id="t", name="t", state="failed")
    )
    publish(kafka, [pod("pod", "DELETED", late, revision=2), late_task])
    live.processor.start()
    caught_up(live)
    assert stored(live) == {"pod", "task", "cached"}
    assert live.cli("audit").returncode == 0

    await retention.prune(database, DAYS_90, NOW + timedelta(minutes=11))
    assert not live.query("SELECT FROM runs")
    await retention.prune(database, DAYS_90, NOW + timedelta(days=91))
    assert not stored(live)
    assert live.cli("audit").returncode == 0


async def test_acts_go_with_their_run_or_once_old_and_show_only_in_its_namespace(live):
    recently = NOW - timedelta(days=1)
    foreign = replace(act("kept"), id="foreign", namespace="another", time=recently)
    foreign.data.user = "stranger"
    acts = [act("old"), act("kept"), act("kept"), foreign, act("stray"), act("new", recently)]
    publish(Log(live).kafka, [*acts, run("old"), run("kept", time=recently)])
    live.processor.start()
    caught_up(live)
    view = live.get("/api/v1/runs/kept")
    assert (view["deleted_by"], len(view["acts"])) == ("somebody", 1)
    await retention.prune(Database(live.database_url), DAYS_90, NOW)
    assert values(live, "run_uid", "acts") == {"kept", "new"}
    assert live.cli("audit").returncode == 0


async def test_old_claims_schedules_gaps_and_dead_letters_go_too(live, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_ROWS", 1)
    recently = NOW - timedelta(days=89)
    objects = [
        each
        for make in (claim, schedule)
        for each in (
            make("old"),
            make("older"),
            make("recent", time=recently),
            make("live", "ADDED"),
        )
    ]
    gaps = [
        gap(1, "before_the_run", 101),
        gap(2, "during_the_run", 95),
        gap(3, "in_another_namespace", 95, "another"),
        gap(4, "recent", 89, "another"),
    ]
    publish(Log(live).kafka, [*objects, *gaps, run("kept", "ADDED", state="running")])
    Log(live).append(b"old", b"recent")
    live.processor.start()
    caught_up(live)
    live.query("UPDATE dead_letters SET recorded_at = $1 WHERE record = 'old'", OLD)

    await retention.prune(Database(live.database_url), DAYS_90, NOW)
    assert values(live, "uid", "volumes") == values(live, "uid", "schedules") == {"recent", "live"}
    assert values(live, "reason", "gaps") == {"during_the_run", "recent"}
    assert values(live, "record", "dead_letters") == {b"recent"}
    assert live.cli("audit").returncode == 0


def unfinished(uid):
    task = event(TaskEvent, uid, 1, "ADDED", OLD, Task(id="t", name="t", state="running"))
    return [task, run(uid, "ADDED", state="running"), pod(uid, ended=False)]


async def test_a_retired_cluster_goes_whole_and_may_come_back(live, monkeypatch):
    kafka, database = Log(live).kafka, Database(live.database_url)
    own = [*unfinished("open"), pod("stray"), claim("c", "ADDED"), schedule("s", "ADDED")]
    own += [gap(1, "during_the_run", 99.5), report(2, retired=True)]
    others = [
        replace(each, cluster=cluster, id=f"{cluster}-{each.id}")
        for cluster, last in [("silent", report(3)), ("lately", report(3, NOW, retired=True))]
        for each in (*own, last)
    ]
    publish(kafka, own + others)
    live.processor.start()
    caught_up(live)
    live.processor.stop()  # Its memory of the runs ends, as it does between two real rounds.

    monkeypatch.setattr(retention, "ROUND_SECONDS", 0)
    pruning = asyncio.create_task(retention.keep_pruning(kafka, database, DAYS_90, Readiness()))
    await eventually_async(lambda: "own" not in values(live, "name", "clusters"))
    pruning.cancel()
    for table in (*TABLES, "volumes", "schedules", "gaps"):
        assert values(live, "cluster", table) == {"silent", "lately"}, table
    assert values(live, "run_uid", "pruned") == {"open", "stray"}
    assert live.cli("audit").returncode == 0

    again = [*unfinished("open"), report(3)]
    publish(kafka, [replace(each, epoch=2, id=f"again-{each.id}", time=NOW) for each in again])
    live.processor.start()
    caught_up(live)
    assert live.get("/api/v1/runs/open", cluster="own")["state"] == "running"
    assert live.cli("audit").returncode == 0


async def test_a_retired_cluster_keeps_what_a_writer_may_have_in_memory(live):
    kafka, database = Log(live).kafka, Database(live.database_url)
    publish(kafka, [*unfinished("quiet"), *unfinished("back"), report(1, retired=True)])
    live.processor.start()
    caught_up(live)
    await retention.prune(database, DAYS_90, NOW)
    assert stored(live) == {"quiet", "back"}

    last_round = await retention.mark_writes(database)
    # The cluster is back, but its report is on a partition that has not been folded yet.
    publish(kafka, [pod("back", "MODIFIED", NOW, revision=2), claim("new", "ADDED", NOW)])
    caught_up(live)
    await retention.prune(database, DAYS_90, NOW, last_round)
    assert stored(live) == values(live, "uid", "runs") == {"back"}
    assert values(live, "uid", "volumes") == {"new"}
    assert values(live, "name", "clusters") == {"own"}


async def test_a_bug_in_a_round_is_reported_and_the_next_round_follows(live, monkeypatch):
    kafka, database, readiness = Log(live).kafka, Database(live.database_url), Readiness()
    publish(kafka, [run("old")])
    live.processor.start()
    caught_up(live)
    monkeypatch.setattr(retention, "RETRY_SECONDS", 0.05)
    page = retention.QUERIES["page"]
    monkeypatch.setitem(retention.QUERIES, "page", "{no_such_part}")

    pruning = asyncio.create_task(retention.keep_pruning(kafka, database, DAYS_90, readiness))
    await eventually_async(lambda: "retention: it failed unexpectedly" in readiness.answer()[1])
    assert any(each.labels == {"part": "retention"} for each in BUGS.collect()[0].samples)
    retention.QUERIES["page"] = page
    await eventually_async(lambda: not stored(live))
    assert pruning.cancel()


@pytest.mark.parametrize("text", ["59m", "0", "soon", "-3d", "90", "9999999999999d"])
def test_a_bad_retention_is_refused(text):
    refused = run_cli("processor", f"--retention={text}")
    assert refused.returncode == 2
    assert "--retention" in refused.stderr
    assert "Traceback" not in refused.stderr
