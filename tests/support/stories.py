"""Runs that end in each of the ways that the API and the commands have to explain."""

from types import SimpleNamespace

from runwake.simulation import ArgoRun, KubeflowV2Run, Schedule, VolcanoRun
from tests.support.api import play, view_once
from tests.support.stack import unique_name
from tests.support.waiting import eventually

HOSTILE = "=cmd() \x1b[2J\x07[bold]<b>\u202e"


def play_stories(pipeline):
    """One run of each story, all labelled `story`."""
    namespace = pipeline.namespace

    async def scene(cluster):
        async def create(name, tasks, engine=ArgoRun, **options):
            patch = {"metadata": {"labels": {"story": name}}}
            return await engine.create(cluster, namespace, name, tasks, patch=patch, **options)

        good = await create("good", ["a"], KubeflowV2Run)
        await good.play("a")
        await good.end()

        failed = await create("failed", ["fetch", "train"], retries=1)
        await failed.play("fetch")
        await failed.play("train", False)
        await failed.play("train", False)
        await failed.end()
        await failed.patch({"status": {"message": HOSTILE}})

        blocked = await create("blocked", ["pull"])
        pod = await blocked.launch("pull")
        await pod.waiting("ImagePullBackOff")

        repeated = await create("repeated", ["short"], VolcanoRun)
        await repeated.play("short")
        await repeated.repeat("short")
        await repeated.play("short", False)
        await repeated.end()

        schedule = await Schedule.cron_workflow(cluster, namespace, "hourly")
        scheduled = await create("scheduled", ["a"], owner=schedule)
        await scheduled.start("a")
        await schedule.delete()
        await cluster.wait_gone(scheduled.object)
        played = [good, failed, blocked, repeated, scheduled]
        return {run.object["metadata"]["name"]: run.uid for run in played}

    uids = SimpleNamespace(**play(pipeline.stack, scene))
    view_once(pipeline, uids.good, state="succeeded")
    view_once(pipeline, uids.failed, message=HOSTILE)
    view_once(pipeline, uids.repeated, state="failed")
    view_once(pipeline, uids.scheduled, state="terminated")
    eventually(lambda: cause_of(pipeline, uids.blocked)["kind"] == "blocked")
    return uids


def cause_of(pipeline, uid):
    return pipeline.get(f"/api/v1/runs/{uid}")["cause"]


def finished_run(pipeline, name=None, ok=True):
    async def scene(cluster):
        run = await ArgoRun.create(cluster, pipeline.namespace, name or unique_name(), ["a"])
        await run.play("a", ok)
        await run.end()
        return run.uid

    return play(pipeline.stack, scene)
