"""Runs of every engine, with good cache hits, retries and deliberate restarts, raise no finding.

RUNWAKE_TEST_HEALTHY_RUNS sets their number.
"""

import asyncio
import os
from functools import partial

import pytest

from runwake.simulation import (
    ArgoRun,
    Cluster,
    FlyteRun,
    JobRun,
    KubeflowV1Run,
    KubeflowV2Run,
    VolcanoRun,
)
from tests.support.findings import findings_after
from tests.support.waiting import eventually_async

RUNS = int(os.environ.get("RUNWAKE_TEST_HEALTHY_RUNS", "100"))
AT_ONCE = 8


async def cached_claim(engine, create):
    """Two runs. The second reuses the claim of the first, and then deletes it."""
    claim = None
    for is_second in (False, True):
        run = await create(engine, ["make", "prepare", "train", "drop"])
        if is_second:
            await run.reuse_claim("make", claim)
            await run.cache_hit("prepare")
        else:
            claim = await run.create_claim("make")
        await run.launch("train", claims=[claim])
        await run.play("train")
        if is_second:
            await run.delete_claim("drop", claim)
        await run.end()
        await run.collect_pods()


async def retried_task(engine, create):
    run = await create(engine, ["first", "second"], retries=2)
    await run.play("first")
    await run.play("second", ok=False)
    await run.play("second")
    await run.end()


async def retried_run(engine, create):
    run = await create(engine, ["first", "second"])
    await run.play("first")
    await run.play("second", ok=False)
    await run.end()
    await run.retry()
    await run.play("second")
    await run.end()


async def restarted_job(create):
    job = await create(VolcanoRun, ["short", "long"])
    await job.start("long")
    await job.play("short")
    await job.restart()
    await job.play("short")
    await job.play("long")
    await job.end()


async def indexed_job(create):
    job = await create(JobRun, ["first", "second"])
    await job.play("first")
    await job.play("second")
    await job.end()


async def deleted_run(engine, create):
    run = await create(engine, ["first", "second"])
    await run.play("first")
    await run.start("second")
    await run.delete()
    await run.drain()


CACHES = (ArgoRun, KubeflowV1Run, KubeflowV2Run)
SCRIPTS = [
    *(partial(cached_claim, engine) for engine in CACHES),
    *(partial(retried_task, engine) for engine in (*CACHES, FlyteRun, VolcanoRun)),
    *(partial(retried_run, engine) for engine in CACHES),
    *(partial(deleted_run, engine) for engine in (ArgoRun, FlyteRun)),
    restarted_job,
    indexed_job,
]


@pytest.mark.timeout(300 + RUNS)
async def test_a_healthy_workload_raises_no_finding_at_any_time(stack, pipeline):
    created = scripts_begun = 0
    seen = []

    async def create(engine, tasks, **options):
        nonlocal created
        created += 1
        return await engine.create(cluster, pipeline.namespace, f"run-{created}", tasks, **options)

    async def work():
        nonlocal scripts_begun
        while created < RUNS:
            scripts_begun += 1
            await SCRIPTS[scripts_begun % len(SCRIPTS)](create)

    async with Cluster.connect(stack.kubeconfig) as cluster:
        workload = asyncio.gather(*(work() for _ in range(AT_ONCE)))
        while not workload.done():
            seen += (await asyncio.to_thread(pipeline.get, "/api/v1/findings"))["items"]
            await asyncio.wait([workload], timeout=0.2)
        await workload

    unfinished = """
        SELECT name FROM runs WHERE state NOT IN ('succeeded', 'terminated')
        UNION ALL SELECT name FROM pods
        WHERE deleted_at ISNULL AND (phase IN ('Pending', 'Running') OR deletion_due_at NOTNULL)
    """
    await eventually_async(lambda: len(pipeline.query("SELECT 1 FROM runs")) == created)
    await eventually_async(lambda: pipeline.query(unfinished) == [])
    [tasks] = pipeline.query(
        "SELECT count(*) FILTER (WHERE cached) AS hits, "
        "count(*) FILTER (WHERE attempts > 1) AS retried FROM tasks"
    )
    assert min(tasks.values()) > RUNS / 10
    assert [finding["summary"] for finding in seen] == []
    assert await findings_after(pipeline, hours=2) == []
