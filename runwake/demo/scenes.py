"""The situations that the demo plays, each with the result that is right."""

import asyncio

from runwake.demo.stage import NAMESPACE, Stage
from runwake.simulation import (
    ArgoRun,
    FlyteRun,
    JobRun,
    KubeflowV1Run,
    Schedule,
    VolcanoRun,
)

SCHEDULES = 50
HEARTBEATS = 2


async def deleted_workflow(stage: Stage) -> None:
    stage.tell("Argo: a workflow is deleted with one task done and two running. They exit 143.")
    run = await stage.submit(ArgoRun, "training", "prepare", "train-a", "train-b")
    await run.play("prepare")
    await asyncio.gather(run.start("train-a"), run.start("train-b"))
    await run.delete()
    await run.drain()
    await stage.expect(
        lambda: stage.states(run),
        "training terminated (deleted): prepare succeeded, train-a terminated, train-b terminated",
    )


async def pod_noise(stage: Stage) -> None:
    stage.tell("Job: a pod is scheduled, starts, flaps in readiness, succeeds and is deleted.")
    run = await stage.submit(JobRun, "report", "report")
    pod = await run.launch("report")
    await stage.expect(lambda: stage.states(run), "report running", quietly=True)
    metric = "runwake_processor_dropped_pod_transitions_total"
    dropped_before = stage.counter("", metric)
    await pod.schedule()
    await pod.waiting("ContainerCreating")
    for ready in (False, True, False, True):
        await pod.run(ready=ready)
    await run.finish("report")
    await run.end()
    await run.collect_pods()

    def changes() -> str:
        history = stage.items(f"/runs/{run.uid}/history")
        states = [change["state"] for change in history if change["subject"] == "task"]
        dropped = stage.counter("", metric) - dropped_before
        return f"{len(states)} changes ({', '.join(states)}); {dropped} other transitions dropped"

    await stage.expect(changes, "3 changes (pending, running, succeeded);")


async def cached_volume(stage: Stage) -> None:
    stage.tell("Kubeflow: a cached step hands on a volume claim that an earlier run deleted.")
    first = await stage.submit(KubeflowV1Run, "monday", "make-volume", "train", "clean-up")
    claim = await first.create_claim("make-volume")
    await first.launch("train", claims=[claim])
    await first.play("train")
    await first.delete_claim("clean-up", claim)
    await first.end()
    await first.collect_pods()
    second = await stage.submit(KubeflowV1Run, "tuesday", "make-volume", "train")
    await second.reuse_claim("make-volume", claim)
    await second.launch("train", placement="scheduler", claims=[claim])
    await stage.expect(lambda: stage.finding(second, "stale_cache"), "stale_cache:")


async def deleted_success(stage: Stage) -> None:
    stage.tell("Volcano: a succeeded pod is deleted. Volcano runs it again, and the repeat fails.")
    run = await stage.submit(VolcanoRun, "sweep", "short", "long")
    await run.start("long")
    await run.play("short")
    await run.repeat("short")
    await run.play("short", ok=False)
    await run.finish("long")
    await run.end(ok=False)
    await stage.expect(
        lambda: stage.states(run), "sweep failed: long-0 succeeded, short-0 succeeded"
    )
    await stage.expect(lambda: stage.finding(run, "repeated_work"), "repeated_work:")


async def guarded_success(stage: Stage) -> None:
    stage.tell("Volcano: the same deletion, with the guard volcano-repeats switched on.")
    with stage.guarded():
        run = await stage.submit(VolcanoRun, "guarded-sweep", "short", "long")
        await run.start("long")
        await run.play("short")
        await run.repeat("short")
        await stage.expect(lambda: stage.acts(run), "volcano-repeats: kept the work")
    await run.finish("long")
    await run.end()
    await stage.expect(
        lambda: f"{stage.states(run)}; {stage.finding(run, 'repeated_work')}",
        "guarded-sweep succeeded: long-0 succeeded, short-0 succeeded; no repeated_work finding",
    )


async def heartbeats(stage: Stage) -> None:
    stage.tell(f"Kubeflow: {SCHEDULES} large schedules restamp their heartbeats. One is disabled.")
    schedules = [
        await Schedule.scheduled_workflow(stage.cluster, NAMESPACE, f"hourly-{number}", 300_000)
        for number in range(SCHEDULES)
    ]
    for schedule in schedules * HEARTBEATS:
        await schedule.heartbeat()
    await schedules[0].switch(enabled=False)

    def traffic() -> str:
        def count(name: str, **labels: str) -> int:
            return stage.counter(stage.watcher_url, f"runwake_watcher_{name}_total", **labels)

        resource = "scheduledworkflows.kubeflow.org"
        updates, size = (
            count("updates", resource=resource),
            count("update_bytes", resource=resource),
        )
        events = count("events", subject="schedule")
        return f"{updates} updates became {events} events ({size / 1e6:.0f} MB were rewritten)"

    updates = SCHEDULES * (1 + HEARTBEATS) + 1
    await stage.expect(traffic, f"{updates} updates became {SCHEDULES + 1} events")


async def lost_node(stage: Stage) -> None:
    stage.tell("Flyte: a node dies, and its deleted pod lingers past its grace. (Takes 15 s.)")
    run = await stage.submit(FlyteRun, "forecast", "n0")
    pod = await run.start("n0")
    await pod.delete(grace=1)
    await stage.expect(lambda: stage.finding(run, "stuck"), "stuck:")


SCENES = (
    deleted_workflow,
    pod_noise,
    cached_volume,
    deleted_success,
    guarded_success,
    heartbeats,
    lost_node,
)
