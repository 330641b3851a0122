"""From the API server to other people's programs, through the real watcher and processor."""

import asyncio
import json
import sys
from contextlib import aclosing
from functools import partial

import pytest

import runwake
from runwake.consumer.decoding import decode_change
from runwake.local.services import runwake_command
from runwake.simulation import ArgoRun, Cluster, Schedule, create_claim
from runwake.simulation.cluster import now
from runwake.simulation.kubelet import Pod
from runwake.simulation.objects import argo
from runwake_schemas import PodEvent
from tests.support.contract import ROOT, check_record
from tests.support.feed import sent_by_run
from tests.support.log import Log
from tests.support.services import Pipeline
from tests.support.waiting import eventually_async
from tests.support.webhook import Receiver, program

PODS = 1000
WINDOW_SECONDS = 5


def example(name):
    return [sys.executable, str(ROOT / "examples" / name)]


async def test_the_examples_run_beside_the_notifier_and_killed_ones_miss_nothing(stack, tmp_path):
    async def play(names):
        for name in names:
            run = await ArgoRun.create(cluster, pipeline.namespace, name, ["a"])
            await run.play("a", True)
            await run.end()

    def named_in(output):
        return set((tmp_path / output).read_text().split()) & set(names)

    def posted():
        changes = [post.json["data"] for post in receiver.accepted()]
        return {c["run_name"] for c in changes if c["subject"] == "run" and c["final"]}

    names = [f"run-{n}" for n in range(12)]
    with Pipeline(stack) as pipeline, Receiver() as receiver:
        env = pipeline.env | {"RUNWAKE_NOTIFY_URL": receiver.url}
        consumer = example("outcomes.py"), env, tmp_path / "outcomes"
        notifier = runwake_command("notify", "--start", "beginning"), env, tmp_path / "notifier"
        async with Cluster.connect(stack.kubeconfig) as cluster:
            await create_claim(cluster, pipeline.namespace, "data")
            await Schedule.cron_workflow(cluster, pipeline.namespace, "nightly")
            with program(example("controller.py"), env, tmp_path / "controller"):
                with program(*consumer), program(*notifier):
                    await play(names[:2])
                    await eventually_async(lambda: named_in("outcomes") and posted())
                    playing = asyncio.create_task(play(names[2:8]))
                    await eventually_async(lambda: len(named_in("outcomes")) > 2)
                await playing
                await play(names[8:])
                assert len(named_in("outcomes")) < len(names)
                with program(*consumer), program(*notifier):
                    await eventually_async(
                        lambda: (
                            named_in("outcomes") == named_in("controller") == posted() == {*names}
                        )
                    )
                    feed = Log(pipeline).records("changes")
                    due = {json.loads(record.value)["id"] for record in feed}
                    sent = [decode_change(record.value) for record in feed]
                    news = {change.id for change in sent if change.trigger != "confirmed"}
                    await eventually_async(lambda: news <= {p.json["id"] for p in receiver.posts})

        assert sum(map(len, sent_by_run(feed).values())) == len(due)
        types = {
            check_record(name, record.headers, record.key, record.value).get_type()
            for name, records in (("event", Log(pipeline).records()), ("change", feed))
            for record in records
        }
        subjects = ("run", "task", "pod", "schedule", "volume", "coverage", "pulse", "rollcall")
        assert types == {f"io.runwake.v1.{subject}" for subject in (*subjects, "change")}


@pytest.mark.timeout(600)
async def test_a_thousand_pods_wake_a_controller_rarely_and_lose_no_outcome(stack):
    """Run with -s to see the figures."""
    outcomes = {f"t{n}": "failed" if n % 100 == 0 else "succeeded" for n in range(PODS)}
    wakeups, updates = [], 0

    async def listen():
        settings = {"servers": stack.kafka_servers, "topic_prefix": pipeline.topic_prefix}
        async with aclosing(runwake.wakeups("c", window=WINDOW_SECONDS, **settings)) as feed:
            async for wakeup in feed:
                wakeups.append(wakeup)
                if any(change.subject == "run" for change in wakeup.changes):
                    return

    async def live(task):
        nonlocal updates
        async with at_once:
            pod = await Pod.create(cluster, argo.pod(run.object, task))
            end = partial(pod.exit, 0 if outcomes[task] == "succeeded" else 1)
            versions = {pod.object["metadata"]["resourceVersion"]}
            for step in (pod.schedule, pod.start_init, pod.finish_init, pod.run, end):
                await step()
                versions.add(pod.object["metadata"]["resourceVersion"])
            updates += len(versions)
            return pod

    async def remove(pod):
        async with at_once:
            await cluster.delete(pod.object, grace=0)

    def give_verdicts(workflow):
        for task, outcome in outcomes.items():
            workflow = argo.with_node(workflow, task, outcome.title(), now())
        return workflow

    def folded_outcomes():
        rows = pipeline.query("SELECT name, state FROM tasks")
        return {row["name"]: row["state"] for row in rows} == outcomes

    at_once, clock = asyncio.Semaphore(20), asyncio.get_running_loop().time
    with Pipeline(stack) as pipeline:
        async with Cluster.connect(stack.kubeconfig) as cluster:
            started, listening = clock(), asyncio.create_task(listen())
            run = await ArgoRun.create(cluster, pipeline.namespace, "wide", list(outcomes))
            pods = await asyncio.gather(*map(live, outcomes))
            await eventually_async(folded_outcomes)
            await run.apply(give_verdicts)
            await run.end(False)
            await listening
            seconds = clock() - started
            pipeline.watcher.stop()
            # Deleting them all in one request, as the clean-up would, can outlast its deadline.
            await asyncio.gather(*map(remove, pods))
        events, changes = len(Log(pipeline).events(PodEvent)), len(Log(pipeline).records("changes"))
        print(
            f"\n{PODS} pods in {seconds:.0f} s: {updates} pod updates, {events} pod events, "
            f"{changes} changes, {len(wakeups)} wake-ups (window {WINDOW_SECONDS} s)"
        )
    heard = [change for wakeup in wakeups for change in wakeup.changes if change.subject == "task"]
    assert len({change.id for change in heard}) == len(heard)
    assert {change.task_name: change.state for change in heard if change.final} == outcomes
    assert len(wakeups) <= seconds / WINDOW_SECONDS
