"""A transaction marker that compaction has emptied stops no reader."""

from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords

from runwake.local.kafka import Kafka as Broker
from runwake_runtime.kafka.client import REQUEST_SECONDS, Kafka, transaction
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import Topic, ensure_topics
from tests.support.waiting import eventually_async

EAGER_COMPACTION = {
    "cleanup.policy": "compact",
    "segment.ms": "200",
    "delete.retention.ms": "0",
    "min.cleanable.dirty.ratio": "0",
}


async def has_empty_marker(admin, topic):
    fetch = FetchRequest(
        max_wait_time=0,
        min_bytes=0,
        max_bytes=2**20,
        isolation_level=0,
        topics=[(topic, [(0, 0, 2**20)])],
    )
    [(_, [(*_, data)])] = (await admin._send_request(fetch)).topics
    batches = iter(MemoryRecords(data).next_batch, None)
    return any(batch.is_control_batch and not list(batch) for batch in batches)


async def test_a_topic_is_read_past_the_emptied_marker_of_a_writer_that_died(tmp_path):
    with Broker(tmp_path, {"log.cleaner.backoff.ms": "50"}) as broker:
        kafka = Kafka(broker.servers)
        topic = kafka.state_topic
        await ensure_topics(kafka, Topic(topic, 1, EAGER_COMPACTION))

        async def commit(producer, key):
            async with transaction(producer, REQUEST_SECONDS):
                await producer.send_and_wait(topic, b"committed", key)

        async with kafka.producer("east") as dying:
            await commit(dying, b"east")
            await dying.begin_transaction()
            await dying.send_and_wait(topic, b"aborted", b"east")
            async with kafka.producer("east"):
                pass  # Aborts under a new epoch, as the broker does when a transaction times out.

        async with kafka.producer("west") as neighbour, kafka.admin() as admin:

            async def is_emptied():
                await commit(neighbour, b"west")
                return await has_empty_marker(admin, topic)

            await eventually_async(is_emptied)

        batches = read_ranges(kafka, topic, await offset_ranges(kafka, topic))
        read = {(each.key, each.value) async for _, batch in batches for each in batch}
        assert read == {(b"east", b"committed"), (b"west", b"committed")}
