"""The private parts of aiokafka that only a connected client has."""

import asyncio

from runwake_runtime.kafka import patches as patches
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.topics import ensure_topics, events_topic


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
