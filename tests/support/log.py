"""Reading and tampering with a pipeline's topics."""

import asyncio

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewPartitions, RecordsToDelete

from runwake.local.blocking import run_blocking
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import ensure_topics, events_topic
from runwake_schemas import decode_event
from tests.support.waiting import eventually


class Log:
    def __init__(self, pipeline):
        self.kafka = Kafka(pipeline.stack.kafka_servers, pipeline.topic_prefix)

    def records(self, topic="events"):
        async def read():
            name = self.kafka.name(topic)
            ranges = await offset_ranges(self.kafka, name)
            # Whole records, with their headers.
            reading = read_ranges(self.kafka, name, ranges, value_deserializer=None)
            return [record async for _, records in reading for record in records]

        return run_blocking(read())

    def events(self, *kinds):
        events = (decode_event(record.value) for record in self.records())
        return [event for event in events if not kinds or isinstance(event, kinds)]

    def end(self):
        """The sum of the partitions' end offsets."""
        ranges = run_blocking(offset_ranges(self.kafka, self.kafka.events_topic))
        return sum(held.stop for held in ranges.values())

    def append(self, *values, partition=0):
        async def send():
            async with AIOKafkaProducer(bootstrap_servers=self.kafka.servers) as producer:
                topic = self.kafka.events_topic
                sent = [await producer.send(topic, each, b"x", partition) for each in values]
                await asyncio.gather(*sent)

        run_blocking(send())

    def delete_topic(self, topic):
        name = self.kafka.name(topic)
        self._administer(lambda admin: admin.delete_topics([name]))
        eventually(lambda: name not in self._administer(lambda admin: admin.list_topics()))

    def grow(self, partitions):
        wanted = {self.kafka.events_topic: NewPartitions(partitions)}
        self._administer(lambda admin: admin.create_partitions(wanted))

    def recreate(self, filler=0):
        """A new events topic, with `filler` records of another writer in each partition."""
        self.delete_topic("events")
        run_blocking(ensure_topics(self.kafka, events_topic(self.kafka)))
        for partition in range(6 if filler else 0):
            self.append(*[b'{"type":"io.runwake.v1.filler"}'] * filler, partition=partition)

    def expire(self, offsets=None):
        """Drop every event, as retention would, or those before these rows of `offsets`."""
        topic = self.kafka.events_topic
        ranges = run_blocking(offset_ranges(self.kafka, topic))
        stops = {n: held.stop for n, held in ranges.items()}
        stops |= {row["partition"]: row["next_offset"] for row in offsets or ()}
        ends = {TopicPartition(topic, n): RecordsToDelete(stop) for n, stop in stops.items()}
        self._administer(lambda admin: admin.delete_records(ends))

    def _administer(self, call):
        async def administer():
            async with self.kafka.admin() as admin:
                return await call(admin)

        return run_blocking(administer())
