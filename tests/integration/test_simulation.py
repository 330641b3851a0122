"""The simulated engines' objects are accepted by a real API server, and behave there."""

import asyncio
import base64
import gzip
import json
from urllib.parse import urlsplit

import pytest

from runwake.simulation import (
    ENGINES,
    ApiError,
    ArgoRun,
    Cluster,
    FlyteRun,
    JobRun,
    KubeflowV1Run,
    KubeflowV2Run,
    Schedule,
    VolcanoRun,
    create_claim,
)
from runwake.simulation.objects import argo, batch, flyte, meta, pod_status
from runwake_runtime.errors import UserError
from tests.support.proxy import Proxy

every_engine = pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
every_argo = pytest.mark.parametrize("engine", [ArgoRun, KubeflowV1Run, KubeflowV2Run])


async def status_of(player):
    return (await player.cluster.get(player.object))["status"]


async def phase_of(run):
    status = await status_of(run)
    if isinstance(run, JobRun):
        return batch.outcome({"status": status})
    return status.get("state", status).get("phase")


async def nodes_of(run):
    nodes = (await status_of(run))["nodes"].values()
    return {node["name"].removeprefix(f"{run.name}."): node for node in nodes}


SUCCEEDED = {"Succeeded", "Completed", "Complete", flyte.Phase.SUCCESS}
FAILED = {"Failed", flyte.Phase.FAILED}


@every_engine
@pytest.mark.parametrize("ok", [True, False])
async def test_one_script_ends_a_run_of_any_engine(cluster, namespace, engine, ok):
    run = await engine.create(cluster, namespace, "nightly", ["extract", "load"])
    assert (await run.launch("extract")).object["status"]["phase"] == "Pending"
    await run.play("extract")
    pod = await run.play("load", ok)
    await run.end()

    assert await phase_of(run) in (SUCCEEDED if ok else FAILED)
    assert (await status_of(pod))["phase"] == ("Succeeded" if ok else "Failed")


@every_engine
async def test_a_failed_task_with_a_retry_left_gets_another_pod(cluster, namespace, engine):
    run = await engine.create(cluster, namespace, "flaky", ["fetch"], retries=1)
    first = await run.play("fetch", ok=False)
    second = await run.play("fetch")
    await run.end()

    assert first.object["metadata"]["uid"] != second.object["metadata"]["uid"]
    assert await phase_of(run) in SUCCEEDED


@every_engine
@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
async def test_a_deleted_runs_pod_lingers_until_shut_down(cluster, namespace, engine, propagation):
    run = await engine.create(cluster, namespace, "doomed", ["done", "busy", "unreached"])
    done = await run.play("done")
    busy = await run.start("busy")
    await run.delete(propagation)

    await cluster.wait_gone(done.object)
    await busy.wait_until(meta.is_deleting)
    assert busy.object["status"]["phase"] == "Running"

    await run.drain()
    assert busy.object["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 143
    assert await cluster.list(meta.POD, namespace) == []
    await cluster.wait_gone(run.object)


@pytest.mark.parametrize(
    ("create", "engine"),
    [
        (Schedule.scheduled_workflow, KubeflowV1Run),
        (Schedule.cron_workflow, ArgoRun),
        (Schedule.cron_job, JobRun),
    ],
)
async def test_a_run_goes_with_its_schedule(cluster, namespace, create, engine):
    schedule = await create(cluster, namespace, "hourly")
    run = await engine.create(cluster, namespace, "hourly-1", owner=schedule)
    await run.start("main")
    await schedule.switch(enabled=False)
    await schedule.delete()
    await run.drain()

    assert await cluster.get(run.object) is None


async def test_every_heartbeat_rewrites_a_large_scheduled_workflow(cluster, namespace):
    schedule = await Schedule.scheduled_workflow(cluster, namespace, "big", padding=300_000)
    for _ in range(3):
        await schedule.heartbeat()

    stored = await cluster.get(schedule.object)
    assert stored["metadata"]["generation"] == 4
    assert len(json.dumps(stored)) > 300_000


async def test_the_server_accepts_each_step_of_a_pods_life(cluster, namespace):
    run = await ArgoRun.create(cluster, namespace, "noisy")
    pod = await run.launch("main")
    phases = []
    for step in pod_status.life(pod.object):
        await pod.report(lambda current, step=step: current | {"status": step["status"]})
        phases.append(pod.object["status"]["phase"])

    assert phases == ["Pending"] * 3 + ["Running"] * 4 + ["Succeeded"]


async def test_a_pod_can_be_blocked_then_crash_then_be_evicted(cluster, namespace):
    run = await ArgoRun.create(cluster, namespace, "unlucky")
    pod = await run.launch("main", placement="manual")
    await pod.unschedulable("0/3 nodes are available: 3 Insufficient cpu.")
    assert "Insufficient cpu" in await pod.wait_unschedulable()

    await pod.schedule()
    await pod.start_init()
    await pod.finish_init()
    await pod.waiting("InvalidImageName")
    assert pod.object["status"]["phase"] == "Pending"

    await pod.run()
    await pod.crash(137, "OOMKilled")
    await pod.run()
    await pod.evict()
    status = await status_of(pod)
    assert (status["phase"], status["reason"]) == ("Failed", "Evicted")
    assert status["containerStatuses"][0]["restartCount"] == 1
    assert status["containerStatuses"][0]["lastState"]["terminated"]["reason"] == "OOMKilled"


async def test_a_pod_runs_until_its_last_container_exits(cluster, namespace):
    run = await ArgoRun.create(cluster, namespace, "meshed")
    pod = await run.launch("main", sidecars=["istio-proxy"])
    await pod.run()
    await pod.exit(0, "main", "wait")
    assert pod.object["status"]["phase"] == "Running"

    await pod.exit(137)
    states = pod_status.container_states(pod.object)
    codes = {name: state["terminated"]["exitCode"] for name, state in states.items()}
    assert codes == {"istio-proxy": 137, "main": 0, "wait": 0}
    assert pod.object["status"]["phase"] == "Failed"


async def test_a_failed_init_container_fails_the_pod(cluster, namespace):
    run = await ArgoRun.create(cluster, namespace, "early")
    pod = await run.launch("main")
    await pod.start_init()
    await pod.exit(1, "init")

    assert (await status_of(pod))["phase"] == "Failed"


async def test_a_preempted_pod_may_exit_zero(cluster, namespace):
    run = await ArgoRun.create(cluster, namespace, "polite")
    pod = await run.start("main")
    await pod.disrupt()
    await pod.remove(0)

    assert pod.object["status"]["phase"] == "Succeeded"
    assert pod.object["status"]["conditions"][-1]["type"] == "DisruptionTarget"
    assert meta.is_deleting(pod.object)


@every_argo
async def test_the_real_scheduler_holds_a_pod_until_its_claim_is_back(cluster, namespace, engine):
    first = await engine.create(cluster, namespace, "first", ["make", "train", "drop"])
    claim = await first.create_claim("make")
    await first.launch("train", claims=[claim])
    await first.play("train")
    await first.delete_claim("drop", claim)
    await first.collect_pods()
    await cluster.wait_gone(meta.CLAIM.named(namespace, claim))

    second = await engine.create(cluster, namespace, "second", ["make", "train"])
    await second.reuse_claim("make", claim)
    pod = await second.launch("train", claims=[claim], placement="scheduler")
    assert f'persistentvolumeclaim "{claim}"' in await pod.wait_unschedulable()

    await create_claim(cluster, namespace, claim)
    await second.play("train")
    assert pod.object["status"]["phase"] == "Succeeded"


async def test_argo_nodes_can_be_compressed_or_offloaded(cluster, namespace):
    run = await ArgoRun.create(cluster, namespace, "large")
    await run.start("main")
    run.storage = "compressed"
    await run.finish("main", ok=False)
    status = await status_of(run)
    nodes = json.loads(gzip.decompress(base64.b64decode(status["compressedNodes"])))
    assert "nodes" not in status
    assert nodes[argo.node_id(run.object, "main")]["phase"] == "Failed"

    await run.store_nodes("offloaded")
    held = (await status_of(run)).keys() & {"nodes", "compressedNodes", "offloadNodeStatusVersion"}
    assert held == {"offloadNodeStatusVersion"}


@every_argo
@pytest.mark.parametrize("retries", [0, 1])
async def test_a_stopped_workflow_is_retried_under_the_same_names(
    cluster, namespace, engine, retries
):
    tasks = ["cached", "unwanted", "train"]
    run = await engine.create(cluster, namespace, "again", tasks, retries=retries)
    await run.cache_hit("cached")
    await run.skip("unwanted")
    first = await run.start("train")
    await run.stop()
    assert await phase_of(run) == "Failed"

    await run.retry()
    assert {node["phase"] for node in (await nodes_of(run)).values()} == {
        "Running",
        "Succeeded",
        "Skipped",
    }
    second = await run.play("train")
    await run.end()
    assert second.name == first.name
    assert {node["phase"] for node in (await nodes_of(run)).values()} == {"Succeeded", "Skipped"}


async def test_a_volcano_repeat_differs_from_a_restart_only_by_its_marks(cluster, namespace):
    run = await VolcanoRun.create(cluster, namespace, "train", ["short", "long/0", "long/1"])
    first = await run.play("short")
    repeat = await run.repeat("short")
    await run.play("short")
    await run.restart()

    pods = [first, repeat, run.pods["short"]]
    marks = [pod.object["metadata"]["annotations"] for pod in pods]
    assert {pod.name for pod in pods} == {"train-short-0"}
    assert [mark["volcano.sh/job-version"] for mark in marks] == ["0", "0", "1"]
    assert ["volcano.sh/controller-out-of-sync" in mark for mark in marks] == [False, True, False]
    assert (await status_of(run))["pending"] == 3


@pytest.mark.parametrize("engine", [VolcanoRun, JobRun])
async def test_a_suspended_job_keeps_finished_work_and_resumes(cluster, namespace, engine):
    run = await engine.create(cluster, namespace, "paused", ["short", "long"], retries=1)
    short = await run.play("short")
    await run.start("long")
    await run.suspend()
    assert [meta.name_of(pod) for pod in await cluster.list(meta.POD, namespace)] == [short.name]

    await run.resume()
    await run.play("long")
    await run.end()
    assert await phase_of(run) in SUCCEEDED


async def test_a_built_job_pod_is_marked_like_the_real_controllers(cluster, namespace):
    run = await JobRun.create(cluster, namespace, "shard", ["first", "second"])
    built, real = batch.pod(run.object, 1)["metadata"], run.pods["second"].object["metadata"]

    assert built["labels"].items() <= real["labels"].items()
    assert built["annotations"].items() <= real["annotations"].items()
    assert built["ownerReferences"] == real["ownerReferences"]


async def test_a_player_never_touches_a_later_run_of_its_name(cluster, namespace):
    old = await FlyteRun.create(cluster, namespace, "reused")
    await old.delete()
    new = await FlyteRun.create(cluster, namespace, "reused")
    await old.delete()
    with pytest.raises(ApiError):
        await old.end()

    assert await phase_of(new) == flyte.Phase.RUNNING


async def test_runs_are_played_side_by_side_through_cut_connections(stack, namespace, tmp_path):
    config = json.loads(stack.kubeconfig.read_text())
    target = config["clusters"][0]["cluster"]

    async def play(cluster, name, engine):
        run = await engine.create(cluster, namespace, name, ["left", "right"])
        proxy.cut(refuse=False)
        await asyncio.gather(run.play("left"), run.play("right"))
        await run.end()
        return await phase_of(run)

    with Proxy(urlsplit(target["server"]).port) as proxy:
        target["server"] = f"https://{proxy.address}"
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        async with Cluster.connect(tmp_path / "kubeconfig") as cluster:
            phases = await asyncio.gather(*(play(cluster, *each) for each in ENGINES.items()))

    assert set(phases) == SUCCEEDED


async def test_a_missing_kubeconfig_is_refused(tmp_path):
    with pytest.raises(UserError, match="no kubeconfig"):
        async with Cluster.connect(tmp_path / "absent"):
            pass


def test_names_are_those_that_the_real_controllers_derive():
    workflow = meta.stored(argo.workflow("etl", "flaky", ["load"]), 1)
    execution = meta.stored(flyte.workflow("etl", "a49xccbhsc9mgkc99sjj", ["n0"]), 2)

    assert argo.node_id(workflow, "fetch(1)") == "flaky-4033025230"
    assert meta.name_of(argo.pod(workflow, "load")) == "flaky-work-3495576684"
    assert meta.name_of(flyte.pod(execution, "n0", 1)) == "a49xccbhsc9mgkc99sjj-n0-1"
