"""Reading a topic from its beginning to a known end, outside any consumer group."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from datetime import datetime

from aiokafka import TopicPartition
from aiokafka.errors import UnknownTopicOrPartitionError
from xxhash import xxh3_64_hexdigest

from runwake_runtime.kafka.client import FETCH_BYTES, Kafka
from runwake_runtime.kafka.patches import FetchedRecord, network_of

# An open transaction of a dead writer holds readers back for up to a minute.
STALL_SECONDS = 90
# Kafka gives at least one batch, however little is asked for.
PEEK_BYTES = 2**12


async def offset_ranges(kafka: Kafka, topic: str) -> dict[int, range]:
    """The offsets that each partition holds now, those of open transactions included."""
    async with kafka.consumer(isolation_level="read_uncommitted") as consumer:
        metadata = await network_of(consumer).fetch_all_metadata()
        numbers = metadata.partitions_for_topic(topic)
        if not numbers:
            raise UnknownTopicOrPartitionError(topic)
        partitions = [TopicPartition(topic, number) for number in sorted(numbers)]
        first = await consumer.beginning_offsets(partitions)
        end = await consumer.end_offsets(partitions)
    return {each.partition: range(first[each], end[each]) for each in partitions}


async def offsets_since(
    kafka: Kafka, topic: str, ranges: Mapping[int, range], since: datetime
) -> dict[int, int]:
    """Each partition's first offset from that time on, or its end if it has none."""
    # Kafka gives a meaning of its own to a time before 1970.
    milliseconds = max(0, int(since.timestamp() * 1000))
    asked = {TopicPartition(topic, number): milliseconds for number in ranges}
    async with kafka.consumer() as consumer:
        found = await consumer.offsets_for_times(asked)
    return {
        each.partition: found[each].offset if found[each] else ranges[each.partition].stop
        for each in asked
    }


async def read_ranges(
    kafka: Kafka,
    topic: str,
    ranges: dict[int, range],
    fetch_bytes: int = FETCH_BYTES,
    **options: object,
) -> AsyncGenerator[tuple[int, list[FetchedRecord]], None]:
    """Yield (partition, records) until every committed record in the ranges has been given."""
    unread = {TopicPartition(topic, number): span for number, span in ranges.items() if span}
    if not unread:
        return
    async with kafka.consumer(
        fetch_max_wait_ms=20, max_partition_fetch_bytes=fetch_bytes, **options
    ) as consumer:
        consumer.assign(list(unread))
        for partition, span in unread.items():
            consumer.seek(partition, span.start)
        clock = asyncio.get_running_loop().time
        progressed_at = clock()
        while unread:
            for partition, records in (await consumer.getmany(timeout_ms=50)).items():
                end = unread[partition].stop
                if wanted := [record for record in records if record.offset < end]:
                    yield partition.partition, wanted
                progressed_at = clock()
            # Markers and aborted records use up offsets, so only the position shows the end.
            for partition in list(unread):
                if await consumer.position(partition) >= unread[partition].stop:
                    consumer.pause(partition)
                    del unread[partition]
            if clock() - progressed_at > STALL_SECONDS:
                raise TimeoutError


def record_digest(value: bytes | None) -> str:
    """An offset and this digest tell a topic from a later one of the same name."""
    return xxh3_64_hexdigest(value or b"")


async def digests_at(kafka: Kafka, topic: str, offsets: Mapping[int, int]) -> dict[int, str]:
    """By partition. One that has no committed record at its offset is left out."""
    single = {partition: range(offset, offset + 1) for partition, offset in offsets.items()}
    return {
        partition: record_digest(records[0].value)
        async for partition, records in read_ranges(kafka, topic, single, PEEK_BYTES)
    }


async def newest_record(
    kafka: Kafka, topic: str, partition: int, span: range, wanted: Callable[[FetchedRecord], bool]
) -> FetchedRecord | None:
    """Searches backwards in growing steps. It waits for no open transaction, and may read one."""
    stop, step = span.stop, 100
    while stop > span.start:
        stretch = {partition: range(max(span.start, stop - step), stop)}
        reading = read_ranges(kafka, topic, stretch, isolation_level="read_uncommitted")
        if found := [each async for _, records in reading for each in records if wanted(each)]:
            return found[-1]
        stop, step = stretch[partition].start, step * 20
    return None
