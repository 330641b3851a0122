"""Runs that are deleted, retried, rewritten, huge or damaged, from the API server to the API."""

import pytest

from runwake.simulation import (
    ENGINES,
    ArgoRun,
    FlyteRun,
    KubeflowV1Run,
    KubeflowV2Run,
    Schedule,
    VolcanoRun,
)
from runwake.simulation.objects import argo, kubeflow, meta
from tests.support.log import Log
from tests.support.record import Recorded
from tests.support.stack import unique_name
from tests.support.waiting import eventually_async

DELETED = "terminated/deleted"


async def half_done(run):
    await run.play("done")
    await run.start("left")
    await run.start("right")


async def test_a_deleted_workflow_is_terminated_with_its_open_tasks(pipeline, new_run):
    run = await new_run(ArgoRun, ["done", "left", "right"])
    await half_done(run)
    await run.delete()
    await run.drain()
    record = Recorded(pipeline, run)
    await record.reaches(DELETED, done="succeeded", left=DELETED, right=DELETED)
    await record.pods_are_gone()
    assert "failed" not in record.states() + record.states("left") + record.states("right")


async def test_a_workflow_that_went_with_its_schedule_names_it(pipeline, cluster, new_run):
    schedule = await Schedule.scheduled_workflow(cluster, pipeline.namespace, "nightly")
    run = await new_run(KubeflowV1Run, ["done", "left", "right"], owner=schedule)
    await half_done(run)
    await schedule.delete()
    await run.drain()
    record = Recorded(pipeline, run)
    await record.reaches(DELETED, done="succeeded", left=DELETED, right=DELETED)
    await eventually_async(lambda: "nightly" in record.view()["cause"]["summary"])


async def test_a_deleted_success_stands_and_a_new_job_of_that_name_starts_clean(
    pipeline, cluster, new_run
):
    run = await new_run(VolcanoRun, ["short", "long"])
    await run.start("long")
    await run.play("short")
    await run.repeat("short")
    await run.play("short", ok=False)
    await run.finish("long")
    await run.end(ok=False)
    record = Recorded(pipeline, run)
    attempts = await record.attempts("short-0", "succeeded/completed", "failed/error")
    view = await record.reaches("failed", short_0="succeeded", long_0="succeeded")
    assert [attempt["repeat"] for attempt in attempts] == [False, True]
    assert (view["cause"]["kind"], view["cause"]["task_name"]) == ("repeat", "short-0")

    await run.delete()
    await run.drain()
    again = Recorded(pipeline, await new_run(VolcanoRun, ["short", "long"], name=run.name))
    await again.reaches("pending", short_0="pending", long_0="pending")
    assert record.view()["state"] == "failed"


async def test_a_deliberate_restart_is_a_new_attempt(pipeline, new_run):
    run = await new_run(VolcanoRun, ["short", "long"])
    await run.start("long")
    await run.play("short")
    await run.restart()
    await run.play("short", ok=False)
    record = Recorded(pipeline, run)
    attempts = await record.attempts("short-0", "succeeded/completed", "failed/error")
    assert [attempt["repeat"] for attempt in attempts] == [False, False]
    assert record.tasks()["short-0"]["state"] == "failed"


async def test_compressed_nodes_read_like_plain_ones(pipeline, new_run):
    run = await new_run(ArgoRun, ["done", "left", "right"])
    await half_done(run)
    run.storage = "compressed"
    await run.set_node("left", "Failed")
    await Recorded(pipeline, run).reaches(
        "running", done="succeeded", left="failed", right="running"
    )


async def test_with_offloaded_nodes_tasks_stay_and_follow_their_pods(pipeline, new_run):
    run = await new_run(ArgoRun, ["done", "left"])
    await run.play("done")
    await run.start("left")
    await run.store_nodes("offloaded")
    await run.finish("left", ok=False)
    await run.end()
    view = await Recorded(pipeline, run).reaches("failed", done="succeeded", left="failed")
    assert view["partial"]


async def test_a_retried_workflow_reopens_and_untouched_tasks_never_flicker(pipeline, new_run):
    run = await new_run(ArgoRun, ["done", "flaky"])
    record = Recorded(pipeline, run)
    await run.play("done")
    await run.play("flaky", ok=False)
    await run.end()
    await record.reaches("failed", done="succeeded", flaky="failed")
    before = record.states("done")
    await run.retry()
    await record.reaches("running", done="succeeded", flaky="pending")
    await run.play("flaky")
    await run.end()
    view = await record.reaches("succeeded", done="succeeded", flaky="succeeded")
    assert (view["attempt"], record.states()[-3:]) == (2, ["failed", "running", "succeeded"])
    assert record.states("done") == before
    await record.attempts("flaky", "failed/error", "succeeded/completed")
    assert record.tasks()["flaky"]["repeats"] == 0


async def test_a_success_that_the_engine_rewrites_stands_with_a_disagreement(pipeline, new_run):
    run = await new_run(ArgoRun)
    record = Recorded(pipeline, run)
    await run.play("main")
    await run.end()
    await run.collect_pods()
    await run.set_node("main", "Error", message="pod deleted")
    await run.patch({"status": {"phase": "Error", "message": "pod deleted"}})
    await eventually_async(lambda: record.view()["disagreement"])
    view = await record.reaches("succeeded", main="succeeded")
    assert view["disagreement"] == record.tasks()["main"]["disagreement"] == "Error: pod deleted"


async def test_kubeflow_runs_are_cancelled_and_linked_by_their_run_id(pipeline, new_run):
    identity = kubeflow.identity(unique_name(), "Daily training")
    first = await new_run(KubeflowV2Run, ["cached", "train"], patch=identity)
    await first.cache_hit("cached")
    await first.start("train")
    await first.stop()
    cancelled = "terminated/cancelled"
    await Recorded(pipeline, first).reaches(cancelled, cached="succeeded/cached", train=cancelled)
    second = await new_run(KubeflowV2Run, ["train"], patch=identity)
    view = await Recorded(pipeline, second).reaches("running")
    assert view["display_name"] == "Daily training"
    assert [related["uid"] for related in view["related"]] == [first.uid]


async def test_a_nul_in_a_name_or_message_blocks_nothing(pipeline, new_run):
    run = await new_run(ArgoRun)
    await run.set_node("main", "Failed", displayName="a\0b", message="c\0d")
    await run.end(False, "e\0f")
    view = await Recorded(pipeline, run).reaches("failed", **{"a\ufffdb": "failed"})
    assert view["message"] == "e\ufffdf"
    await Recorded(pipeline, await new_run(ArgoRun)).reaches("running")


async def test_a_malformed_workflow_is_reported_and_its_deletion_seen(pipeline, cluster, new_run):
    body = argo.workflow(pipeline.namespace, "malformed", ["main"])
    status = {"status": {"nodes": [], "startedAt": "x"}}
    bad = ArgoRun(cluster, await cluster.create(meta.merged(body, status)), [], 0)
    healthy = await new_run(ArgoRun)
    await Recorded(pipeline, bad).reaches("pending/unreadable")
    assert f"{pipeline.namespace}/malformed" in pipeline.watcher.output()
    pipeline.watcher.stop()
    pipeline.watcher.start()
    await bad.delete()
    await healthy.end()
    await Recorded(pipeline, bad).reaches(DELETED)
    await Recorded(pipeline, healthy).reaches("succeeded")


async def test_a_huge_message_is_cut_and_later_events_follow(pipeline, new_run):
    run = await new_run(FlyteRun)
    await run.end(False, "x" * 1_200_000)
    view = await Recorded(pipeline, run).reaches("failed")
    assert len(view["message"]) <= 2048
    assert view["message"].endswith("[cut]")
    await Recorded(pipeline, await new_run(FlyteRun)).reaches("running")


@pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
async def test_no_planted_secret_reaches_kafka_or_postgresql(pipeline, cluster, new_run, engine):
    secret = unique_name("secret")
    applied = {
        "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": secret}}
    }
    values = {"parameters": [{"name": "password", "value": secret}]}
    container = {
        "name": "extra",
        "image": "x",
        "args": [secret],
        "env": [{"name": "KEY", "value": secret}],
    }
    if issubclass(engine, ArgoRun):
        run = await new_run(engine, patch=applied | {"spec": {"arguments": values}})
        run.outputs["main"] = {"password": secret}
        await run.launch("main", patch=applied | {"spec": {"initContainers": [container]}})
        await run.set_node(run._pod_path("main"), "Pending", inputs=values)
    elif engine is FlyteRun:
        run = await new_run(engine, patch=applied | {"inputs": {"literals": secret}})
        await run.launch("main", patch=applied | {"spec": {"initContainers": [container]}})
    else:
        template = {"template": {"spec": {"initContainers": [container]}}}
        run = await new_run(engine, patch=applied | {"spec": template})
        await cluster.patch((await run.launch("main")).object, applied)
    await run.play("main")
    await run.end()
    await eventually_async(lambda: Recorded(pipeline, run).view()["state"] == "succeeded")

    log = Log(pipeline)
    records = [r for topic in ("events", "changes", "watcher-state") for r in log.records(topic)]
    assert any(run.name.encode() in (record.value or b"") for record in records)
    assert not any(secret.encode() in record.key + (record.value or b"") for record in records)
    tables = pipeline.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    stored = str([pipeline.query(f"SELECT * FROM {table['tablename']}") for table in tables])
    assert run.name in stored
    assert secret not in stored
