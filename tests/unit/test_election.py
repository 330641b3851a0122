"""Who may publish. The loop's clock is simulated, so sleeps are free."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from runwake_runtime.errors import UserError
from runwake_watcher import takeover
from runwake_watcher.election import LEASE_SECONDS, RENEW_SECONDS, Election
from runwake_watcher.publish.inventory import Header, Holder
from runwake_watcher.takeover import MISTAKE_SECONDS, ROLLOUT_SECONDS, SILENCE_SECONDS, Takeover
from tests.support.in_process import ScriptedCluster, outage, refusal

pytestmark = pytest.mark.looptime


def replicas(cluster):
    return [Election(cluster, "ns", "lease", name) for name in ("first", "second")]


async def seconds_to_win(election):
    clock = asyncio.get_running_loop().time
    began = clock()
    while not await election.acquire():  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    return clock() - began


async def test_of_two_that_start_together_one_wins():
    won = await asyncio.gather(*(each.acquire() for each in replicas(ScriptedCluster())))
    assert sorted(won) == [False, True]


async def test_a_lease_passes_on_only_when_it_is_no_longer_renewed():
    first, second = replicas(ScriptedCluster())
    assert await first.acquire()
    holding = asyncio.create_task(first.hold())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(seconds_to_win(second), 10 * LEASE_SECONDS)
    holding.cancel()
    assert LEASE_SECONDS - RENEW_SECONDS < await seconds_to_win(second) < LEASE_SECONDS + 2
    await asyncio.wait_for(first.hold(), RENEW_SECONDS + 1)
    assert await first.acquire() is False


async def test_only_the_holder_can_release_a_lease_and_then_it_passes_on_at_once():
    first, second = replicas(ScriptedCluster())
    assert await first.acquire()
    await second.release()
    assert await second.acquire() is False
    await first.release()
    assert await second.acquire()


async def test_a_leader_outlasts_an_outage_of_the_api_server():
    cluster = ScriptedCluster()
    first, _ = replicas(cluster)
    assert await first.acquire()
    cluster.fault = lambda kind, query: outage()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(first.hold(), 10 * LEASE_SECONDS)


async def test_a_forbidden_lease_decides_nothing():
    cluster = ScriptedCluster()
    cluster.fault = lambda kind, query: refusal(403)
    assert [await each.acquire() for each in replicas(cluster)] == [None, None]


TWIN = Holder("other", "elsewhere", None, "all")
FOR_EVER = 1000
LONG_AGO = datetime.now(UTC) - timedelta(hours=1)


@pytest.mark.parametrize(
    ("header", "alive_for", "outcome", "after"),
    [
        ({"holder": None}, 0, "leads", 0),
        ({"holder": replace(TWIN, address="here")}, 0, "leads", 0),
        ({"holder": replace(TWIN, lease="ns/lease")}, 0, "leads", 0),
        ({"holder": TWIN, "reported_at": LONG_AGO}, 0, "leads", 0),
        ({"holder": TWIN}, 0, "leads", SILENCE_SECONDS),
        ({"holder": TWIN}, 60, "leads", 60 + SILENCE_SECONDS),
        ({"holder": TWIN}, FOR_EVER, "stands by", 300),
        ({"holder": replace(TWIN, scope="some")}, 20, "leads", 20 + SILENCE_SECONDS),
        ({"holder": replace(TWIN, scope="some")}, FOR_EVER, "recording some", ROLLOUT_SECONDS),
        ({"holder": TWIN, "cluster_uid": "other"}, 0, "leads", SILENCE_SECONDS),
        ({"holder": TWIN, "cluster_uid": "other"}, FOR_EVER, "another cluster", MISTAKE_SECONDS),
    ],
)
async def test_what_a_newcomer_does(monkeypatch, header, alive_for, outcome, after):
    clock, cluster = asyncio.get_running_loop().time, ScriptedCluster()
    began = clock()

    async def read_header(*_):
        return Header(reports=int(min(clock() - began, alive_for)), **header)

    monkeypatch.setattr(takeover, "read_header", read_header)
    settings = SimpleNamespace(kafka=None, cluster="test")
    newcomer = Takeover(settings, cluster, replicas(cluster)[0], "here", "all")
    result = "stands by"
    try:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(newcomer.wait(lambda: None), 300)
            result = "leads"
    except UserError as error:
        result = str(error)
    assert outcome in result
    assert after <= clock() - began < after + 2
