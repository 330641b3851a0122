"""A consumer group gets every item, and its offset never passes one that was not handled."""

import asyncio
import subprocess
import sys
import time
from contextlib import aclosing

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

import runwake
from runwake.consumer import membership
from runwake.local import Kafka as Broker
from runwake.local.services import child_environment
from runwake_runtime import lifecycle
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
from runwake_schemas import Blocked, decode_event, encode
from tests.support.feed import a_change, append_changes, append_events, produce, sample_log
from tests.support.waiting import eventually_async


@pytest.fixture
def kafka(stack, topic_prefix, monkeypatch):
    monkeypatch.setenv("RUNWAKE_KAFKA_BOOTSTRAP_SERVERS", stack.kafka_servers)
    monkeypatch.setenv("RUNWAKE_TOPIC_PREFIX", topic_prefix)
    return Kafka(stack.kafka_servers, topic_prefix)


async def take(feed, count):
    """The last of them stays in hand, so it does not count as handled."""
    async with aclosing(feed), asyncio.timeout(90):
        return [await anext(feed) for _ in range(count)]


async def test_the_item_in_hand_comes_again_after_an_exception_and_earlier_ones_do_not(kafka):
    sent = [a_change(n) for n in range(6)]
    append_changes(kafka, sent)
    with pytest.raises(ConnectionError):
        async with aclosing(runwake.changes(group="billing")) as feed:
            async for change in feed:
                if change.sequence == 3:
                    raise ConnectionError
    assert await take(runwake.changes(group="billing"), 3) == sent[3:]
    assert await take(runwake.changes(group="another"), 6) == sent


async def test_a_bare_break_ends_a_program_quietly_and_loses_nothing(kafka):
    sent = [a_change(n) for n in range(3)]
    append_changes(kafka, sent)
    script = (
        "import asyncio, runwake\n"
        "async def main():\n"
        "    async for change in runwake.changes(group='billing'):\n"
        "        print(change.id)\n"
        "        break\n"
        "asyncio.run(main())"
    )
    env = child_environment({"RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": kafka.servers})
    done = await asyncio.to_thread(
        subprocess.run, [sys.executable, "-c", script], env=env, capture_output=True, timeout=90
    )
    assert (done.returncode, done.stdout, done.stderr.decode()) == (0, b"change-0\n", "")
    assert await take(runwake.changes(group="billing"), 3) == sent


async def test_unreadable_and_unknown_records_block_nothing(kafka, caplog):
    log = sample_log("east")[:5]
    odd = [None, b"\xff", b"[" * 100_000, encode({"type": "io.runwake.v1.novel"})]
    for topic in (kafka.events_topic, kafka.changes_topic):
        produce(kafka, topic, [(str(key).encode(), value) for key in range(20) for value in odd])
    append_events(kafka, log)
    append_changes(kafka, [a_change()])
    events, changes = await asyncio.gather(
        take(runwake.events(group="g"), 5), take(runwake.changes(group="g"), 1)
    )
    assert (events, changes) == ([decode_event(value) for value in log], [a_change()])
    assert "skipping the unreadable record at offset 0" in caplog.text


async def test_records_that_expired_unread_are_an_error_until_the_loss_is_accepted(kafka):
    append_changes(kafka, [a_change(n) for n in range(4)])
    await take(runwake.changes(group="billing"), 2)
    topic = kafka.changes_topic
    [partition] = [n for n, held in (await offset_ranges(kafka, topic)).items() if held]
    async with kafka.admin() as admin:
        await admin.delete_records({TopicPartition(topic, partition): RecordsToDelete(3)})
    with pytest.raises(runwake.LostRecordsError, match=r"offsets 1 to 2 .* expired unread"):
        await take(runwake.changes(group="billing"), 1)
    assert await take(runwake.changes(group="billing", accept_loss=True), 1) == [a_change(3)]


async def test_a_group_that_starts_at_the_end_gets_only_what_comes_later(kafka):
    async def has_started():
        async with kafka.admin() as admin:
            return await admin.list_consumer_group_offsets(kafka.name("changes.late"))

    append_changes(kafka, [a_change(0)])
    first = asyncio.create_task(take(runwake.changes(group="late", start="end"), 1))
    await eventually_async(has_started)
    append_changes(kafka, [a_change(1)])
    assert await first == [a_change(1)]


async def test_a_member_that_joins_midway_takes_over_without_a_gap_or_a_repeat(kafka):
    sent = [a_change(n, run_uid=f"run-{n % 30}") for n in range(3000)]
    append_changes(kafka, sent)
    seen, by = [], set()

    async def member(name):
        async with aclosing(runwake.changes(group="billing")) as feed:
            async for change in feed:
                await asyncio.sleep(0.1 if len(by) < 2 else 0)
                seen.append(change)
                by.add(name)

    members = [asyncio.create_task(member("first"))]
    await eventually_async(lambda: seen)
    members.append(asyncio.create_task(member("second")))
    await eventually_async(lambda: len(seen) >= len(sent))
    for task in members:
        task.cancel()
    await asyncio.wait(members)
    assert by == {"first", "second"}
    assert sorted(seen, key=lambda c: c.run_uid) == sorted(sent, key=lambda c: c.run_uid)


async def test_a_handler_that_blocks_past_its_session_still_gets_on(kafka, monkeypatch):
    monkeypatch.setitem(membership.GROUP, "session_timeout_ms", 6000)
    append_changes(kafka, [a_change(0)])
    async with aclosing(runwake.changes(group="billing")) as feed:
        assert await anext(feed) == a_change(0)
        time.sleep(7)  # noqa: ASYNC251
        following = asyncio.ensure_future(anext(feed))
        await asyncio.sleep(membership.GROUP["heartbeat_interval_ms"] / 1000)
        append_changes(kafka, [a_change(1)])
        assert await following == a_change(1)


async def test_a_burst_wakes_each_run_once_and_a_window_is_committed_whole(kafka):
    task = {"subject": "task", "final": False}
    quiet = [a_change(n, run_uid="quiet", state="running", **task) for n in range(50)]
    busy = [a_change(n, run_uid="busy", **task) for n in range(50, 100)]
    stuck = a_change(100, run_uid="stuck", state="pending", blocked=Blocked("config"), **task)
    append_changes(kafka, [*quiet, *busy, stuck])
    for _ in range(2):
        wakeups = await take(runwake.wakeups(group="controller", window=2), 2)
        assert {w.run_uid: list(w.changes) for w in wakeups} == {"busy": busy, "stuck": [stuck]}


async def test_a_consumer_waits_out_a_broker_that_was_killed(tmp_path):
    broker = Broker(tmp_path)
    broker.start()
    try:
        kafka = Kafka(broker.servers)
        append_changes(kafka, [a_change(0)])
        async with aclosing(runwake.changes(group="billing", servers=kafka.servers)) as feed:
            assert await anext(feed) == a_change(0)
            broker.kill()
            following = asyncio.ensure_future(anext(feed))
            await asyncio.to_thread(broker.start)
            await asyncio.to_thread(append_changes, kafka, [a_change(1)])
            assert await following == a_change(1)
    finally:
        broker.kill()


async def test_wrong_settings_are_named(kafka, monkeypatch):
    monkeypatch.setattr(lifecycle, "START_PATIENCE_SECONDS", 0)
    with pytest.raises(runwake.UserError, match=f"there is no topic {kafka.changes_topic}"):
        await anext(runwake.changes(group="billing"))
    with pytest.raises(runwake.UserError, match="the group 'a b' must be"):
        runwake.events(group="a b")
    with pytest.raises(runwake.UserError, match="the window must be"):
        runwake.wakeups(group="a", window=-1)
    monkeypatch.delenv("RUNWAKE_KAFKA_BOOTSTRAP_SERVERS")
    with pytest.raises(runwake.UserError, match="set RUNWAKE_KAFKA_BOOTSTRAP_SERVERS"):
        runwake.changes(group="billing")
