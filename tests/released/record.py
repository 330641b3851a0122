"""Plays runs of every engine against the installed version, and saves what it stored."""

import asyncio
import sys
import tempfile
from pathlib import Path

from runwake.local import Service, Stack
from runwake.local.services import running
from runwake.simulation import ENGINES, Cluster, Schedule, create_claim
from runwake_processor.ingest.log_loss import wait_until_caught_up
from runwake_processor.store.database import Database
from runwake_runtime.kafka.client import Kafka
from tests.released.installation import CLUSTER, NAMESPACE, save
from tests.support.stack import query
from tests.support.waiting import eventually_async

ALL_SENT = (
    "SELECT NOT EXISTS (SELECT FROM outbox LEFT JOIN relayed USING (partition) "
    "WHERE outbox.next_offset > coalesce(relayed.next_offset, 0)) AS sent"
)


async def play_run(cluster, engine, fate):
    run = await ENGINES[engine].create(cluster, NAMESPACE, f"{engine}-{fate}", ["first", "second"])
    await run.play("first")
    await run.start("second")
    if fate in ("succeeded", "failed"):
        await run.finish("second", fate == "succeeded")
        await run.end(fate == "succeeded")
    elif fate == "deleted":
        await run.delete()
        await run.drain()
    return run


async def play(cluster):
    for namespace in (NAMESPACE, "other"):
        await cluster.create_namespace(namespace)
    fates = ("succeeded", "failed", "deleted", "live")
    await asyncio.gather(*(play_run(cluster, each, fate) for each in ENGINES for fate in fates))
    await Schedule.cron_workflow(cluster, NAMESPACE, "nightly")
    await create_claim(cluster, NAMESPACE, "data")
    # Version 1 of the fold took this pod for one of the Job's.
    pod = (await play_run(cluster, "job", "copied")).pods["second"].object
    metadata = {key: pod["metadata"][key] for key in ("name", "annotations", "ownerReferences")}
    await cluster.create(pod | {"metadata": metadata | {"namespace": "other"}})


async def record(stack, path):
    env = stack.env | {"RUNWAKE_CLUSTER": CLUSTER}
    processor, watcher = (Service(n, stack.directory / n, env) for n in ("processor", "watcher"))
    with running(processor):
        with running(watcher):
            async with Cluster.connect(stack.kubeconfig) as cluster:
                await play(cluster)
                await create_claim(cluster, NAMESPACE, "last")
            last = "SELECT FROM volumes WHERE name = 'last' AND phase = 'Bound'"
            await eventually_async(lambda: query(stack.database_url, last))
        await wait_until_caught_up(Kafka(stack.kafka_servers), Database(stack.database_url))
        await eventually_async(lambda: query(stack.database_url, ALL_SENT)[0]["sent"])
    await save(stack, path)


with tempfile.TemporaryDirectory() as directory, Stack(directory) as started:
    asyncio.run(record(started, Path(sys.argv[1])))
