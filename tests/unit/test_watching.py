"""The watch's state machine and its recovery. The loop's clock is simulated, so sleeps are free."""

from asyncio import sleep
from datetime import timedelta
from itertools import pairwise

import pytest

from runwake_watcher.watch.errors import LONGEST_BACKOFF_SECONDS, UNREADABLE_SECONDS
from tests.support.in_process import InProcessWatcher, ScriptedCluster, outage, refusal
from tests.support.offline import fold

pytestmark = pytest.mark.looptime


@pytest.fixture
def cluster():
    cluster = ScriptedCluster()
    cluster.write("a")
    cluster.write("b")
    return cluster


@pytest.fixture
def watcher(cluster):
    return InProcessWatcher(cluster)


async def start_once(watcher):
    async with watcher:
        assert watcher.take() == ["a running", "b running"]


def fail(cluster, error):
    """Every request about Workflows fails from now on, or none does."""
    cluster.fault = lambda kind, query: error if kind in ("list", "probe", "watch") else None
    cluster.hang_up()


async def test_one_list_is_followed_by_watches_that_publish_only_news(cluster, watcher):
    async with watcher:
        assert watcher.take() == ["a running", "b running"]
        cluster.write("a")
        cluster.write("b", "Succeeded")
        cluster.delete("a")
        await sleep(120)
        assert watcher.take() == ["b succeeded", "a deleted"]
        assert watcher.readiness.answer()[0] == 200
    assert len(cluster.times_of("list")) == 1


async def test_a_restart_resumes_without_a_list_and_misses_nothing(cluster, watcher):
    await start_once(watcher)
    cluster.write("c")
    cluster.delete("c")
    async with watcher:
        assert watcher.take() == ["c running", "c deleted"]
    assert len(cluster.times_of("list")) == 1


async def test_an_expired_checkpoint_ends_in_a_list_and_a_gap(cluster, watcher):
    await start_once(watcher)
    cluster.delete("a")
    cluster.write("c")
    cluster.compact()
    async with watcher:
        assert watcher.take() == ["c running", "a vanished", "gap checkpoint_expired"]


async def test_a_list_that_breaks_off_deletes_nothing(cluster, watcher):
    for number in range(30):
        cluster.write(f"w{number}")
    async with watcher:
        assert len(watcher.take()) == 32
    cluster.delete("a")
    cluster.compact()
    cluster.fault = lambda kind, query: query.get("continue") and outage()
    async with watcher:
        await sleep(60)
        assert watcher.take() == []
        cluster.fault = lambda kind, query: None
        await sleep(10)
        assert watcher.take() == ["a vanished", "gap checkpoint_expired"]


@pytest.mark.parametrize("error", [outage(), refusal(401), refusal(500), refusal(504)], ids=str)
async def test_an_outage_is_outlasted_with_backoff_and_is_never_a_deletion(cluster, watcher, error):
    async with watcher:
        watcher.take()
        fail(cluster, error)
        cluster.write("a", "Failed")
        await sleep(300)
        assert watcher.take() == []
        assert watcher.readiness.answer()[0] == 503
        pauses = [after - before for before, after in pairwise(cluster.times_of("probe"))]
        assert pauses[0] < 1 < pauses[-1] <= max(pauses) < LONGEST_BACKOFF_SECONDS + 0.1

        fail(cluster, None)
        await sleep(10)
        assert watcher.take() == ["a failed"]
        assert watcher.readiness.answer()[0] == 200


async def test_retry_after_is_obeyed(cluster, watcher):
    async with watcher:
        fail(cluster, refusal(429, retry_after="20"))
        await sleep(70)
    pauses = [after - before for before, after in pairwise(cluster.times_of("probe"))]
    assert {round(pause) for pause in pauses} == {20}


@pytest.mark.parametrize(("code", "reason"), [(403, "forbidden"), (404, "resource_removed")])
async def test_only_a_lasting_refusal_untracks_runs(cluster, watcher, code, reason):
    async with watcher:
        watcher.take()
        fail(cluster, refusal(code))
        await sleep(UNREADABLE_SECONDS - 2)
        fail(cluster, None)
        await sleep(20)
        assert watcher.take() == []

        fail(cluster, refusal(code))
        await sleep(UNREADABLE_SECONDS + 10)
        assert watcher.take() == [f"a untracked {reason}", f"b untracked {reason}"]

        cluster.delete("a")
        fail(cluster, None)
        await sleep(10)
        assert watcher.take() == ["b running", "a vanished", f"gap {reason}"]


async def test_runs_that_go_with_their_definition_were_not_deleted_by_anyone(cluster, watcher):
    async with watcher:
        watcher.take()
        cluster.verbs = ["list"]
        cluster.delete("a")
        await sleep(0.5)
        assert watcher.take() == ["a untracked resource_removed"]


@pytest.mark.parametrize(
    ("writes_since", "reason"), [(0, "revision_went_back"), (3, "history_rewritten")]
)
async def test_a_restored_cluster_is_published_anew(cluster, watcher, writes_since, reason):
    backup = cluster.revision
    async with watcher:
        cluster.write("a", "Succeeded")
        cluster.write("late")
        await sleep(1)
        watcher.take()
    epoch = watcher.inventory.header.epoch
    cluster.restore(backup)
    for _ in range(writes_since):
        cluster.write("b")
    async with watcher:
        assert watcher.take() == ["a running", "b running", "late vanished", f"gap {reason}"]
    assert watcher.inventory.header.epoch > epoch


async def test_the_runs_of_a_replaced_cluster_are_untracked_and_not_deleted(cluster, watcher):
    await start_once(watcher)
    cluster.uid, cluster.history = "cluster-2", []
    cluster.write("c")
    async with watcher:
        assert watcher.take() == [
            "a untracked cluster_replaced",
            "b untracked cluster_replaced",
            "c running",
            "gap cluster_replaced",
        ]


async def test_a_deletion_is_late_only_if_the_watch_was_behind(cluster, watcher):
    async with watcher:
        await sleep(30)
        cluster.delete("a")
        await sleep(10)
        # The wall clock moves on while the process stands still.
        for checkpoint in watcher.inventory.checkpoints.values():
            checkpoint.complete_at -= timedelta(minutes=2)
        cluster.delete("b")
        await sleep(1)
    folded, _ = fold(watcher.events)
    timings = {run.facts.name: run.facts.outcome.timing for run in folded.runs.values()}
    assert timings == {"a": None, "b": "late"}
