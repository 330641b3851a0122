"""A transaction commits whole or not at all. Only what waiting can cure fails as an outage."""

import os

import pytest
from aiokafka.errors import KafkaError

from runwake_runtime.errors import OutageError
from runwake_runtime.kafka.client import REQUEST_SECONDS, Kafka, transaction
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import Topic, ensure_topics


async def test_a_fenced_producer_commits_nothing_and_fails_as_an_outage(stack, topic_prefix):
    kafka = Kafka(stack.kafka_servers, topic_prefix)
    topic = kafka.events_topic
    await ensure_topics(kafka, Topic(topic, 1, {"cleanup.policy": "delete"}))

    async def write(producer, value):
        async with transaction(producer, REQUEST_SECONDS):
            await producer.send_and_wait(topic, value)

    with pytest.raises(OutageError, match="the transaction broke off"):
        async with kafka.producer("shared") as former:
            await write(former, b"before")
            async with kafka.producer("shared") as successor:
                await write(successor, b"after")
            with pytest.raises(KafkaError):
                await write(former, b"fenced")
            await write(former, b"fenced again")

    batches = read_ranges(kafka, topic, await offset_ranges(kafka, topic))
    assert [each.value async for _, batch in batches for each in batch] == [b"before", b"after"]


@pytest.mark.parametrize(
    ("settings", "value", "refusal"),
    [
        ({"max.message.bytes": "1000"}, os.urandom(2000), "MessageSizeTooLargeError"),
        ({"cleanup.policy": "compact"}, b"without a key", "InvalidRecordError"),
    ],
    ids=["too large", "invalid"],
)
async def test_a_record_that_the_broker_will_never_take_is_no_outage(
    stack, topic_prefix, settings, value, refusal
):
    kafka = Kafka(stack.kafka_servers, topic_prefix)
    await ensure_topics(
        kafka, Topic(kafka.events_topic, 1, {"cleanup.policy": "delete"} | settings)
    )

    with pytest.raises(KafkaError, match=refusal):
        async with kafka.producer("writer") as producer, transaction(producer, REQUEST_SECONDS):
            await producer.send_and_wait(kafka.events_topic, value)


async def test_a_failed_assertion_of_the_caller_is_no_outage(stack, topic_prefix):
    kafka = Kafka(stack.kafka_servers, topic_prefix)
    with pytest.raises(AssertionError, match="a bug"):
        async with kafka.producer("writer") as producer, transaction(producer, REQUEST_SECONDS):
            raise AssertionError("a bug")
