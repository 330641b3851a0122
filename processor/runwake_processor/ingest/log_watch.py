"""Asks Kafka each second where the log ends, so that no answer hides an outage or a backlog.

It has a client of its own, since the consumer that folds may be busy, or waiting for PostgreSQL.
"""

import asyncio
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition

from runwake_processor.query.log_ends import LOG_ENDS
from runwake_runtime.errors import OutageError
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.patches import network_of
from runwake_runtime.lifecycle import outlast_outages

PART = "log watch"
ROUND_SECONDS = 1
ANSWER_SECONDS = 2


async def watch_log(kafka: Kafka) -> None:
    async def work() -> None:
        while True:
            try:
                async with kafka.consumer() as consumer:
                    # A client retries a dead broker in silence. A new one is refused at once.
                    with suppress(TimeoutError):
                        await _keep_asking(consumer, kafka.events_topic)
            except OutageError:
                # Ingestion logs the cause.
                LOG_ENDS.note_refusal()
                await asyncio.sleep(ROUND_SECONDS)

    await outlast_outages(PART, work, Readiness())


async def _keep_asking(consumer: AIOKafkaConsumer, topic: str) -> None:
    await asyncio.wait_for(network_of(consumer).add_topic(topic), ANSWER_SECONDS)
    while True:
        numbers = consumer.partitions_for_topic(topic) or [0]
        asking = consumer.end_offsets([TopicPartition(topic, number) for number in numbers])
        ends = await asyncio.wait_for(asking, ANSWER_SECONDS)
        LOG_ENDS.note({each.partition: end for each, end in ends.items()})
        await asyncio.sleep(ROUND_SECONDS)
