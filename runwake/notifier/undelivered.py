"""What a notifier gave up on, kept in a compacted topic until it has been sent again."""

import contextlib
from datetime import UTC, datetime

import msgspec

from runwake_runtime.kafka.client import REQUEST_SECONDS, Kafka, transaction
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import Topic, is_missing
from runwake_schemas import Change, encode


class Undelivered(msgspec.Struct):
    given_up_at: datetime
    cause: str
    change: Change


def undelivered_topic(kafka: Kafka) -> Topic:
    return Topic(kafka.name("undelivered"), 1, {"cleanup.policy": "compact"})


class UndeliveredTopic:
    """One notifier group's part of the topic. A change is in it at most once."""

    def __init__(self, kafka: Kafka, group: str) -> None:
        self._kafka, self._group = kafka, group
        self._topic = undelivered_topic(kafka)

    async def add(self, change: Change, cause: str) -> None:
        await self._write(change, encode(Undelivered(datetime.now(UTC), cause, change)))

    async def remove(self, change: Change) -> None:
        await self._write(change, None)

    async def read(self) -> list[Undelivered]:
        """In the order in which they were given up."""
        kafka, topic, prefix = self._kafka, self._topic.name, f"{self._group}/".encode()
        async with kafka.admin() as admin:
            if await is_missing(admin, self._topic):
                return []
        entries: dict[bytes, Undelivered] = {}
        async for _, records in read_ranges(kafka, topic, await offset_ranges(kafka, topic)):
            for record in records:
                if record.value is None:
                    entries.pop(record.key, None)
                elif (record.key or b"").startswith(prefix):
                    with contextlib.suppress(ValueError):
                        entries[record.key] = msgspec.json.decode(record.value, type=Undelivered)
        return list(entries.values())

    async def _write(self, change: Change, value: bytes | None) -> None:
        # A producer for each write: they are rare, and the group's replicas share its id.
        key = f"{self._group}/{change.id}".encode()
        async with (
            self._kafka.producer(f"notify.{self._group}") as producer,
            transaction(producer, REQUEST_SECONDS),
        ):
            await producer.send_and_wait(self._topic.name, value, key, partition=0)
