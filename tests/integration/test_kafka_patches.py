"""aiokafka's private parts are where runwake expects them. Setting one that moved does nothing."""

import asyncio
import inspect

from aiokafka import AIOKafkaClient, errors
from aiokafka.consumer.fetcher import Fetcher, PartitionRecords
from aiokafka.protocol.metadata import MetadataRequest

from runwake_runtime.kafka import patches as patches
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.topics import ensure_topics, events_topic


def test_aiokafka_reads_each_part_that_is_set():
    secrets = [f"_{name}" for name in Kafka("localhost:1").security.options()]
    readers = {
        PartitionRecords._unpack_records: ["_contains_abort_marker"],
        Fetcher._proc_fetch_request: ["_prefetch_backoff"],
        MetadataRequest.build: ["_allow_auto_topic_creation"],
        AIOKafkaClient.ready: ["_get_conn"],
        AIOKafkaClient._get_conn: ["_conns", *secrets],
    }
    for reader, parts in readers.items():
        assert [part for part in parts if f"self.{part}" not in inspect.getsource(reader)] == []
    assert errors.for_code(76) is patches.UnsupportedCompressionTypeError


async def test_every_background_task_of_a_client_can_be_ended(stack, topic_prefix):
    kafka = Kafka(stack.kafka_servers, topic_prefix)
    await ensure_topics(kafka, events_topic(kafka))
    before = asyncio.all_tasks()
    async with (
        kafka.consumer(group_id=kafka.name("group")) as consumer,
        kafka.producer("writer") as producer,
    ):
        assert consumer._fetcher._prefetch_backoff > 1
        started = asyncio.all_tasks() - before
        for client in (consumer, producer):
            patches.cancel_background_tasks(client)
            await patches.network_of(client).close()
        done, pending = await asyncio.wait(started, timeout=10)
        assert done
        assert not pending
