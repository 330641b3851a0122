"""A topic filled from the recordings, and the rows that were made of it, with no watcher."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import cache

from aiokafka import AIOKafkaProducer
from msgspec.structs import replace

from runwake.local.blocking import run_blocking
from runwake_processor.ingest.log_loss import wait_until_caught_up
from runwake_processor.store.database import Database
from runwake_runtime.kafka.client import Kafka, send_records
from runwake_runtime.kafka.topics import ensure_topics, events_topic
from runwake_schemas import encode, partition_for, record_key, run_uid_of
from tests.support.offline import EXPECTED, events_of, recording
from tests.support.stack import query
from tests.support.waiting import eventually

TABLES = ("runs", "tasks", "pods", "history")
START = datetime(2020, 1, 1, tzinfo=UTC)


@cache
def _recorded():
    return [events_of(recording(name)) for name in list(EXPECTED)[::6]]


def recorded_events(cluster="test"):
    """The events of real controllers, long ago. Another cluster's are as many new runs."""
    moved = (
        replace(event, cluster=cluster, time=START + timedelta(minutes=number / len(story)))
        for story in _recorded()
        for number, event in enumerate(story)
    )
    return sorted(moved, key=lambda event: event.time)


def publish(kafka, events, timed=False):
    """Send events as the watcher does: keyed by run, in one transaction.

    With `timed`, each record is dated as if it had been sent when its event was seen.
    """
    topic = events_topic(kafka)
    batches, now = {}, datetime.now(UTC)
    for event in events:
        key = record_key(event.cluster, run_uid_of(event) or event.subject)
        place = partition_for(key, topic.partitions), event.time if timed else now
        batches.setdefault(place, []).append((key, encode(event)))

    async def send():
        await ensure_topics(kafka, topic)
        producer = AIOKafkaProducer(
            bootstrap_servers=kafka.servers,
            transactional_id=kafka.name("test"),
            compression_type="zstd",
            max_batch_size=500_000,
        )
        async with producer, producer.transaction():
            for (partition, time), records in batches.items():
                at = int(time.timestamp() * 1000)
                for sent in await send_records(producer, topic.name, partition, records, [], at):
                    await sent

    run_blocking(send())


def contents(database_url, schema="public"):
    """A count and a digest of each table, without the facts."""
    digest = "md5(string_agg(line, '' ORDER BY line))"
    return {
        table: query(
            database_url,
            f"SELECT count(*), {digest} FROM "
            f"(SELECT (to_jsonb(t) - 'facts')::text AS line FROM {schema}.{table} t) lines",
        )[0]
        for table in TABLES
    }


def caught_up(pipeline):
    """Wait until the pipeline's database holds all of its log."""
    kafka = Kafka(pipeline.stack.kafka_servers, pipeline.topic_prefix)
    run_blocking(asyncio.wait_for(wait_until_caught_up(kafka, Database(pipeline.database_url)), 60))
    eventually(lambda: not pipeline.query("SELECT FROM unexplained"))
