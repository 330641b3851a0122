"""The feed holds each change of the log once, in order within its run, whatever happens."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from urllib.parse import urlsplit

import pytest
from aiokafka.admin import NewPartitions, NewTopic

from runwake.local.blocking import run_blocking
from runwake_runtime.kafka.ranges import offset_ranges
from tests.support.feed import append_events, changes_of, ids_by_run, sample_log, sent_by_run
from tests.support.log import Log
from tests.support.services import Pipeline
from tests.support.stack import kafka_admin, query
from tests.support.waiting import eventually


class Feed:
    def __init__(self, pipeline):
        self.pipeline, self.processor = pipeline, pipeline.processor
        self.log = Log(pipeline)
        self.appended = []

    def append(self, values):
        append_events(self.log.kafka, values)
        self.appended += values

    def settle(self):
        """Wait until all is folded and relayed, so that a duplicate can't still be on its way."""

        def relayed():
            [row] = self.pipeline.query(
                "SELECT (SELECT sum(next_offset) FROM offsets) AS folded, EXISTS ("
                " SELECT FROM outbox LEFT JOIN relayed USING (partition)"
                " WHERE outbox.next_offset > coalesce(relayed.next_offset, 0)) AS waiting"
            )
            return row == {"folded": self.log.end(), "waiting": False}

        eventually(relayed, timeout=90)

    def check(self):
        self.settle()
        expected = ids_by_run(changes_of(self.appended))
        assert expected
        assert sent_by_run(self.log.records("changes")) == expected

    def replace_database(self, template):
        name = urlsplit(self.pipeline.database_url).path[1:]
        query(self.pipeline.stack.database_url, f"DROP DATABASE {name} WITH (FORCE)")
        query(self.pipeline.stack.database_url, f"CREATE DATABASE {name} TEMPLATE {template}")


@pytest.fixture
def feed(stack):
    with Pipeline(stack, start=False) as pipeline:
        yield Feed(pipeline)


def test_replicas_that_are_killed_or_frozen_at_random_send_each_change_once(feed):
    random, replicas = Random(1), [feed.processor, feed.pipeline.add("processor")]
    for replica in replicas:
        replica.start()

    def trickle(values):
        for start in range(0, len(values), 15):
            feed.append(values[start : start + 15])

    def sent(replica):
        return feed.pipeline.metrics(replica)("runwake_processor_sent_changes_total")

    def relay_among(before):
        return next((each for each in replicas if sent(each) > before[each]), None)

    with ThreadPoolExecutor(1) as background:
        for turn, fault in enumerate(["kill", "freeze", "kill"]):
            before = {each: sent(each) for each in replicas}
            load = background.submit(trickle, sample_log(*(f"c{turn}-{n}" for n in range(6))))
            victim = eventually(lambda before=before: relay_among(before))
            time.sleep(random.random() * 0.3)
            if fault == "kill":
                victim.kill()
                victim.start()
            else:
                victim.pause()
                load.result()
                feed.settle()
                victim.resume()
            load.result()
            feed.settle()
    feed.check()


def test_a_relay_that_died_before_noting_its_commit_does_not_repeat_it(feed):
    feed.append(sample_log("a"))
    feed.processor.start()
    feed.settle()
    feed.processor.kill()
    feed.pipeline.query("DELETE FROM relayed")
    feed.processor.start()
    feed.check()


def test_a_restored_database_and_added_partitions_neither_repeat_nor_split_a_run(
    feed, stack, database_url
):
    async def grow():
        async with kafka_admin(stack) as admin:
            await admin.create_partitions({topic: NewPartitions(9)})

    async def create():
        async with kafka_admin(stack) as admin:
            await admin.create_topics([NewTopic(topic, 2, 1)])

    topic, backup = feed.log.kafka.changes_topic, urlsplit(database_url).path[1:]
    logs = [sample_log(f"c{n}") for n in range(4)]
    thirds = [
        [value for log in logs for value in log[len(log) * n // 3 : len(log) * (n + 1) // 3]]
        for n in range(3)
    ]
    run_blocking(create())
    feed.append(thirds[0])
    feed.processor.start()
    feed.settle()
    feed.processor.stop()
    live = urlsplit(feed.pipeline.database_url).path[1:]
    query(stack.database_url, f"DROP DATABASE {backup}")
    query(stack.database_url, f"CREATE DATABASE {backup} TEMPLATE {live}")
    feed.append(thirds[1])
    feed.processor.start()
    feed.settle()
    feed.processor.stop()
    feed.replace_database(backup)
    run_blocking(grow())
    feed.append(thirds[2])
    feed.processor.start()
    feed.check()
    ranges = run_blocking(offset_ranges(feed.log.kafka, topic))
    assert [number for number, held in ranges.items() if held] == [0, 1]


def test_the_feed_goes_on_after_a_recreated_log_and_then_an_emptied_database(feed):
    feed.append(sample_log("a", "b"))
    feed.processor.start()
    feed.settle()
    feed.processor.stop()
    feed.log.delete_topic("events")
    feed.append(sample_log("c"))
    feed.processor.args = [*feed.processor.args, "--accept-log-loss"]
    feed.processor.start()
    feed.check()
    feed.processor.stop()
    feed.replace_database("template0")
    feed.append(sample_log("d"))
    feed.processor.start()
    feed.check()


def test_only_rows_that_are_sent_and_a_day_old_are_pruned_and_never_the_newest(feed):
    def rows():
        return feed.pipeline.query("SELECT partition, next_offset FROM outbox ORDER BY 1, 2")

    feed.processor.start()
    for cluster in "abc":
        feed.append(sample_log(cluster))
        feed.settle()
    feed.pipeline.query("UPDATE outbox SET written_at = now() - interval '25 hours'")
    old = rows()
    feed.append(sample_log("d")[:20])
    feed.settle()
    young = [row for row in rows() if row not in old]
    newest = list({row["partition"]: row for row in old + young}.values())
    kept = [row for row in old + young if row in young or row in newest]
    assert len(kept) < len(old)
    eventually(lambda: rows() == sorted(kept, key=lambda row: tuple(row.values())))
    assert feed.pipeline.metrics("processor")("runwake_processor_unsent_batches") == 0
