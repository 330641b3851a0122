"""What a watcher writes and asks grows with its namespaces, and no faster."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from runwake_processor.fold.facts import ClusterFacts
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_schemas import CoverageEvent, encode
from runwake_watcher.settings import NAMESPACE_LIMIT
from tests.support.in_process import InProcessWatcher, ScriptedCluster
from tests.support.offline import fold


async def start_and_relist(count):
    """The events of the start, those after every checkpoint has expired, and the cluster."""
    cluster = ScriptedCluster()
    watcher = InProcessWatcher(cluster, [f"team-{number:03}" for number in range(count)])
    async with watcher:
        started = len(watcher.events)
        cluster.revision += 1
        cluster.compact()
        cluster.hang_up()
        await asyncio.sleep(10)
    return watcher.events[:started], watcher.events[started:], cluster


@pytest.mark.looptime
async def test_the_bytes_of_events_are_linear_in_the_namespaces():
    *few, _ = await start_and_relist(NAMESPACE_LIMIT // 10)
    *many, cluster = await start_and_relist(NAMESPACE_LIMIT)
    for of_few, of_many in zip(few, many, strict=True):
        assert len(encode(of_many)) < 11 * len(encode(of_few))
    assert len(fold(many[1])[0].gaps) == NAMESPACE_LIMIT
    assert len(cluster.times_of("identity")) < NAMESPACE_LIMIT


@pytest.mark.looptime
async def test_a_gap_leaves_the_watches_as_they_were_reported():
    start, later, _ = await start_and_relist(3)
    gap = next(each for each in later if isinstance(each, CoverageEvent) and each.data.gap)
    folded, _ = fold([*start, gap])
    [facts] = folded.standalone[ClusterFacts].values()
    assert (len(folded.gaps), len(facts.view.watches)) == (1, 3)


async def test_requests_take_turns_until_their_answers_begin_and_an_urgent_one_does_not(tmp_path):
    arrived, may_answer = asyncio.Queue(), asyncio.Event()

    async def answer(request):
        arrived.put_nowait(request.path)
        await may_answer.wait()
        return web.json_response({})

    async def hold(path, urgent=False):
        async with kubernetes.open("GET", path, urgent=urgent):
            await all_open.wait()

    app, config, all_open = web.Application(), tmp_path / "kubeconfig", asyncio.Barrier(6)
    app.router.add_get("/{name}", answer)
    async with TestServer(app) as server:
        entries = {
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{server.port}"}}],
            "users": [{"name": "it", "user": {"token": "any"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        config.write_text(json.dumps(entries | {"current-context": "it"}))
        async with Kubernetes(config, at_once=2) as kubernetes, asyncio.TaskGroup() as group:
            for _ in range(5):
                group.create_task(hold("/watch"))
            first = [await arrived.get(), await arrived.get()]
            group.create_task(hold("/lease", urgent=True))
            assert [*first, await arrived.get()] == ["/watch", "/watch", "/lease"]
            may_answer.set()
