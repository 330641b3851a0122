"""What a notifier gave up on, kept in a compacted topic until it has been sent again."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import msgspec

from runwake.notifier.filters import News
from runwake_runtime.kafka.client import REQUEST_SECONDS, Kafka, transaction
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import Topic, is_missing
from runwake_schemas import Change, FindingChange, encode


class Undelivered(msgspec.Struct, omit_defaults=True):
    given_up_at: datetime
    cause: str
    change: Change | None = None
    finding: FindingChange | None = None
    group: str | None = None

    @property
    def news(self) -> News:
        found = self.change or self.finding
        assert found
        return found


def undelivered_topic(kafka: Kafka) -> Topic:
    return Topic(kafka.name("undelivered"), 1, {"cleanup.policy": "compact"})


class UndeliveredTopic:
    """One notifier group's part of the topic. Each piece of news is in it at most once."""

    def __init__(self, kafka: Kafka, group: str) -> None:
        self._kafka, self._group = kafka, group
        self._topic = undelivered_topic(kafka)

    async def add(self, batch: Sequence[News], cause: str) -> None:
        def entry(news: News) -> bytes:
            change, finding = (news, None) if isinstance(news, Change) else (None, news)
            return encode(Undelivered(datetime.now(UTC), cause, change, finding, self._group))

        await self._write({news.id: entry(news) for news in batch})

    async def remove(self, news: News) -> None:
        await self._write({news.id: None})

    async def read(self) -> list[Undelivered]:
        """In the order in which they were given up."""
        kafka, topic, prefix = self._kafka, self._topic.name, f"{self._group}/".encode()
        async with kafka.admin() as admin:
            if await is_missing(admin, self._topic):
                return []
        entries: dict[bytes, Undelivered] = {}
        async for _, records in read_ranges(kafka, topic, await offset_ranges(kafka, topic)):
            for record in records:
                key = record.key or b""
                if record.value is None:
                    entries.pop(key, None)
                elif key.startswith(prefix):
                    with contextlib.suppress(ValueError):
                        entries[key] = msgspec.json.decode(record.value, type=Undelivered)
        return [entry for entry in entries.values() if entry.change or entry.finding]

    async def _write(self, values: Mapping[str, bytes | None]) -> None:
        # A producer for each write: they are rare, and the group's replicas share its id.
        async with (
            self._kafka.producer(f"notify.{self._group}") as producer,
            transaction(producer, REQUEST_SECONDS),
        ):
            sent = [
                await producer.send(self._topic.name, value, f"{self._group}/{key}".encode(), 0)
                for key, value in values.items()
            ]
            await asyncio.gather(*sent)
