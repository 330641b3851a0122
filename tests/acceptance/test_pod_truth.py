"""What pods go through, and which of it is news, from the API server to the API."""

import pytest

from runwake.simulation import ArgoRun, FlyteRun
from runwake.simulation.cluster import now
from tests.support.record import Recorded
from tests.support.waiting import eventually_async

DROPPED = "runwake_processor_dropped_pod_transitions_total"


@pytest.fixture
async def run(pipeline, new_run):
    created = await new_run(ArgoRun, retries=1)
    await Recorded(pipeline, created).reaches("running")
    return created


@pytest.fixture
def record(pipeline, run):
    return Recorded(pipeline, run)


async def test_a_whole_pod_life_is_three_changes(pipeline, run, record):
    before = pipeline.metrics("processor")
    pod = await run.launch("main", placement="manual")
    await pod.schedule()
    await pod.start_init()
    await pod.finish_init()
    for ready in (False, True, False, True):
        await pod.run(ready=ready)
    await record.reaches("running", main="running")
    await run.finish("main")
    await pod.remove()
    await record.reaches("running", main="succeeded")
    await record.pods_are_gone()
    assert [(each["previous"], each["state"]) for each in record.changes("main")] == [
        (None, "pending"),
        ("pending", "running"),
        ("running", "succeeded"),
    ]
    after = pipeline.metrics("processor")
    for reason in ("scheduled", "init_progress", "container_creating", "readiness"):
        assert after(DROPPED, reason=reason) > before(DROPPED, reason=reason), reason


async def test_a_bad_image_blocks_a_pending_task_until_it_runs(run, record):
    pod = await run.launch("main")
    await pod.waiting("ContainerCreating")
    await pod.waiting("InvalidImageName")
    await record.reaches("running", main="pending/invalid_image")
    assert record.tasks()["main"]["blocked"]["cause"] == "invalid_image"
    await pod.run()
    await record.reaches("running", main="running")
    assert record.tasks()["main"]["blocked"] is None
    assert [each["trigger"] for each in record.changes("main")] == ["state", "blocked", "state"]


async def test_new_numbers_in_the_schedulers_message_are_no_news(run, record):
    pod = await run.launch("main", placement="manual")
    for nodes in range(3, 23):
        await pod.unschedulable(f"0/{nodes} nodes are available: {nodes} Insufficient cpu.")
    await pod.unschedulable("0/3 nodes are available: 3 node(s) had untolerated taint {a: b}.")
    await record.reaches("running", main="pending/taint")
    reasons = [each["reason"] for each in record.changes("main")]
    assert reasons == [None, "insufficient_resources", "taint"]


async def test_a_preempted_attempt_does_not_fail_its_task_or_run(run, record):
    pod = await run.start("main")
    await pod.disrupt()
    await pod.kill()
    await run.finish("main", ok=False)
    await run.play("main")
    await run.end()
    await record.attempts("main", "terminated/preempted", "succeeded/completed")
    await record.reaches("succeeded", main="succeeded")
    assert "failed" not in record.states() + record.states("main")


async def test_an_exit_before_the_deletion_is_a_success(run, record):
    pod = await run.start("main")
    await pod.exit(0, "main", move_phase=False)
    await pod.remove(0)
    await record.attempts("main", "succeeded/completed")
    await record.reaches("running", main="succeeded")


async def test_so_is_one_that_is_reported_only_after_the_deletion(run, record):
    pod = await run.start("main")
    finished_at = now()
    await eventually_async(lambda: now() != finished_at)
    await pod.delete()
    ended = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": finished_at}}
    statuses = [each | {"state": ended} for each in pod.object["status"]["containerStatuses"]]
    await run.cluster.patch_status(
        pod.object, {"phase": "Succeeded", "containerStatuses": statuses}
    )
    await record.attempts("main", "succeeded/completed")


async def test_an_exit_0_because_of_the_deletion_is_not(run, record):
    await (await run.start("main")).remove(0)
    await record.attempts("main", "terminated/deleted")
    await record.reaches("running", main="terminated")


@pytest.mark.parametrize("engine", [ArgoRun, FlyteRun])
@pytest.mark.parametrize(
    ("code", "reason", "outcome"),
    [(0, None, "succeeded/completed"), (137, "OOMKilled", "failed/out_of_memory")],
)
async def test_the_main_container_decides_and_not_a_sidecar(
    pipeline, new_run, engine, code, reason, outcome
):
    run = await new_run(engine)
    pod = await run.launch("main", sidecars=["mesh"])
    await run.start("main")
    record = Recorded(pipeline, run)
    await pod.exit(code, "main" if engine is ArgoRun else pod.name, reason=reason)
    await record.reaches("running", main=outcome)
    await pod.exit(137)
    await pod.remove()
    await record.pods_are_gone()
    await record.reaches("running", main=outcome)


async def test_a_pod_that_loses_its_labels_and_owner_keeps_its_task(pipeline, run, record):
    pod = await run.start("main")
    await record.reaches("running", main="running")
    pipeline.watcher.stop()
    bare = dict.fromkeys(("labels", "annotations", "ownerReferences"))
    await run.cluster.patch(pod.object, {"metadata": bare})
    await pod.exit(0)
    pipeline.watcher.start()
    await record.reaches("running", main="succeeded")
