"""Repeated work, stuck and leaked pods and a stale cluster, on the real servers."""

from datetime import UTC, datetime, timedelta

import pytest

from runwake.simulation import ArgoRun, FlyteRun, JobRun, VolcanoRun, create_claim
from runwake_processor.query.visibility import Visibility
from tests.support.findings import (
    findings_after,
    findings_at,
    findings_now,
    kinds,
    raised,
    recorded,
    report,
)
from tests.support.services import Pipeline
from tests.support.waiting import eventually_async

NO_ROOM = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu."


async def blocked(pipeline, run, pods=1):
    sql = "SELECT 1 FROM pods WHERE run_uid = $1 AND blocked_cause NOTNULL"
    await eventually_async(lambda: len(pipeline.query(sql, run.uid)) == pods)


async def ended(pipeline, run):
    await recorded(pipeline, "runs", "uid = $1 AND finished_at NOTNULL", run.uid)


async def test_a_deleted_success_that_runs_again_is_repeated_work(pipeline, cluster, new_run):
    job = await new_run(VolcanoRun, ["short", "long"])
    await job.start("long")
    await job.play("short")
    await job.repeat("short")
    await job.start("short")
    await recorded(pipeline, "pods", "run_uid = $1 AND repeat AND state = 'running'", job.uid)
    [running] = await findings_after(pipeline, job, minutes=10)
    assert 600 <= running["evidence"]["repeat_seconds"] < 660
    assert "10 minutes" in running["summary"]

    await job.finish("short", ok=False)
    await job.finish("long")
    await job.end(False)
    await ended(pipeline, job)
    await recorded(pipeline, "pods", "run_uid = $1 AND repeat AND state = 'failed'", job.uid)
    [repeat] = await raised(pipeline, job, "repeated_work")
    assert (repeat["task_name"], repeat["evidence"]["pod_state"]) == ("short-0", "failed")
    assert repeat["evidence"]["repeat_seconds"] < 60
    assert "Volcano" in repeat["remedy"]
    view = pipeline.get(f"/api/v1/runs/{job.uid}")
    assert (view["state"], view["cause"]["kind"]) == ("failed", "repeat")
    done = pipeline.get(f"/api/v1/runs/{job.uid}/tasks", state="succeeded")["items"]
    assert "short-0" in [task["name"] for task in done]
    assert await findings_after(pipeline, job, hours=25) == []

    await job.delete()
    await job.drain()
    await raised(pipeline, job)
    namesake = await new_run(VolcanoRun, ["short", "long"], job.name)
    await namesake.play("short")
    await recorded(pipeline, "tasks", "run_uid = $1 AND state = 'succeeded'", namesake.uid)
    assert findings_now(pipeline, namesake) == []


async def test_a_deliberate_restart_is_no_repeated_work(pipeline, new_run):
    job = await new_run(VolcanoRun, ["short", "long"])
    await job.play("short")
    await job.restart()
    await job.play("short")
    await recorded(pipeline, "pods", "run_uid = $1 AND attempt = 2 AND exit_code = 0", job.uid)
    assert await findings_after(pipeline, job, minutes=1) == []


async def test_a_pod_on_a_dead_node_is_stuck_with_no_further_event(pipeline, cluster, new_run):
    run = await new_run(ArgoRun)
    pod = await run.start("main")
    await pod.delete(grace=1)
    await recorded(pipeline, "pods", "run_uid = $1 AND deletion_due_at NOTNULL", run.uid)
    history = pipeline.query("SELECT id FROM history WHERE run_uid = $1 AND pod NOTNULL", run.uid)
    assert await findings_after(pipeline, run, seconds=-30) == []

    [stuck] = await raised(pipeline, run, "stuck")
    assert (stuck["task_name"], stuck["evidence"]["cause"]) == ("main", "terminating")
    assert f"{pod.name} --force" in stuck["remedy"]
    assert history == pipeline.query(
        "SELECT id FROM history WHERE run_uid = $1 AND pod NOTNULL", run.uid
    )
    assert pipeline.get(f"/api/v1/runs/{run.uid}/tasks", state="succeeded")["items"] == []
    assert await findings_after(pipeline, run, {"pods": "unreachable"}) == []

    await cluster.delete(pod.object, grace=0)
    await raised(pipeline, run)


@pytest.mark.parametrize(
    ("reason", "fine", "too_long"),
    [("InvalidImageName", -1, 0.2), ("CreateContainerConfigError", 1, 3), ("ErrImagePull", 4, 6)],
)
async def test_patience_with_a_block_depends_on_its_cause(
    pipeline, new_run, reason, fine, too_long
):
    run = await new_run(ArgoRun)
    pod = await run.launch("main")
    await pod.waiting(reason)
    await blocked(pipeline, run)
    assert await findings_after(pipeline, run, minutes=fine) == []
    assert kinds(await findings_after(pipeline, run, minutes=too_long)) == ["stuck"]
    await run.start("main")
    await blocked(pipeline, run, pods=0)
    assert await findings_after(pipeline, run, minutes=too_long) == []


async def test_pods_that_wait_for_the_same_thing_are_one_finding(pipeline, new_run):
    run = await new_run(ArgoRun, ["a", "b", "c"])
    for task in run.tasks:
        await (await run.launch(task, placement="manual")).unschedulable(NO_ROOM)
    await blocked(pipeline, run, pods=3)
    assert await findings_after(pipeline, run, minutes=55) == []
    [stuck] = await findings_after(pipeline, run, minutes=65)
    assert (stuck["evidence"]["pods"], stuck["evidence"]["detail"]) == (3, "nvidia.com/gpu")

    now = datetime.now(UTC) + timedelta(hours=2)
    for namespace, expected in [(pipeline.namespace, ["stuck"]), ("another", [])]:
        caller = Visibility(clusters={pipeline.cluster: {namespace: now - timedelta(days=1)}})
        reports = [report(pipeline.cluster, now)]
        seen = await findings_at(pipeline.database_url, now, reports, run.uid, caller)
        assert kinds(seen) == expected


async def test_waiting_in_a_queue_is_not_being_stuck(pipeline, new_run):
    gang = await new_run(VolcanoRun)
    await gang.pods["main"].unschedulable("pod group is not ready, 1 Pending, 1 minAvailable")
    gated = await new_run(ArgoRun)
    gate = {"spec": {"schedulingGates": [{"name": "example.com/admission"}]}}
    await gated.launch("main", placement="scheduler", patch=gate)
    for run in (gang, gated):
        await blocked(pipeline, run)
        assert await findings_after(pipeline, run, days=2) == []


async def test_a_run_that_a_finalizer_holds_is_stuck(pipeline, new_run):
    run = await new_run(ArgoRun, patch={"metadata": {"finalizers": ["example.com/hold"]}})
    await run.delete()
    await ended(pipeline, run)
    assert await findings_after(pipeline, run, minutes=9) == []
    [stuck] = await findings_after(pipeline, run, minutes=11)
    assert stuck["evidence"]["cause"] == "run_terminating"
    await run.patch({"metadata": {"finalizers": None}})
    await recorded(pipeline, "runs", "uid = $1 AND deleted_at NOTNULL", run.uid)
    assert await findings_after(pipeline, run, minutes=11) == []


async def test_a_sidecar_is_a_leak_only_well_after_its_run_has_ended(pipeline, new_run):
    run = await new_run(FlyteRun, ["n0"])
    pod = await run.launch("n0", sidecars=["istio-proxy"])
    await run.start("n0")
    await pod.exit(0, pod.object["spec"]["containers"][-1]["name"])
    await run._judge("n0", ok=True, final=True)
    await run.end(True)
    await ended(pipeline, run)
    await recorded(pipeline, "pods", "run_uid = $1 AND state = 'succeeded'", run.uid)
    assert await findings_after(pipeline, run, minutes=4) == []
    [leak] = await findings_after(pipeline, run, minutes=6)
    assert (leak["kind"], leak["evidence"]["pod"]) == ("leaked_pod", pod.name)
    assert "delete-resource-on-finalize" in leak["remedy"]
    await pod.remove()
    await recorded(pipeline, "pods", "run_uid = $1 AND deleted_at NOTNULL", run.uid)
    assert await findings_after(pipeline, run, minutes=6) == []


async def test_a_pod_that_outlives_a_failed_run_is_a_leak(pipeline, new_run):
    run = await new_run(ArgoRun)
    await run.start("main")
    await run.end(False)
    await ended(pipeline, run)
    assert kinds(await findings_after(pipeline, run, minutes=6)) == ["leaked_pod"]


async def test_a_pod_orphaned_on_purpose_is_no_leak(pipeline, new_run):
    job = await new_run(JobRun)
    await job.start("main")
    await job.delete("Orphan")
    await recorded(pipeline, "runs", "uid = $1 AND deleted_at NOTNULL", job.uid)
    await recorded(pipeline, "tasks", "run_uid = $1 AND state = 'running'", job.uid)
    assert await findings_after(pipeline, job, hours=1) == []


async def test_a_silent_watcher_is_the_only_finding_and_makes_claims_unknown(stack, cluster):
    with Pipeline(stack) as pipeline:
        await create_claim(cluster, pipeline.namespace, "data")
        run = await ArgoRun.create(cluster, pipeline.namespace, "run")
        await run.reuse_claim("main", "long-gone")
        await raised(pipeline, run, "stale_cache")

        def answer():
            place = {"namespace": pipeline.namespace, "name": "data"}
            return pipeline.get("/api/v1/volumes/check", **place)["answer"]

        assert answer() == "exists"
        pipeline.watcher.stop()
        pipeline.query("UPDATE clusters SET reported_at = reported_at - interval '10 minutes'")
        [silent] = pipeline.get("/api/v1/findings")["items"]
        assert (silent["kind"], silent["cluster"]) == ("stale_cluster", pipeline.cluster)
        assert answer() == "unknown"

        pipeline.start()
        await raised(pipeline, run, "stale_cache")
        assert kinds(pipeline.get("/api/v1/findings")["items"]) == ["stale_cache"]


async def test_a_forbidden_resource_is_named_with_the_right_to_grant(pipeline):
    now = datetime.now(UTC)
    reports = [report("other", now, claims="forbidden")]
    [stale] = await findings_at(pipeline.database_url, now, reports)
    assert stale["kind"] == "stale_cluster"
    assert "list and watch persistentvolumeclaims" in stale["remedy"]
