"""Reads the log for people and for exports. Each partition keeps its order, and so each run."""

import asyncio
import heapq
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from aiokafka import TopicPartition

from runwake_processor.replay.selection import Selection
from runwake_processor.replay.sources import Stretch, kafka_stretches
from runwake_processor.replay.whereabouts import stretches_of_runs
from runwake_processor.store.database import Database
from runwake_processor.store.decoding import LogRecord
from runwake_runtime.kafka.client import Kafka
from runwake_schemas import (
    Event,
    PodEvent,
    RunEvent,
    TaskEvent,
    UnreadableError,
    decode_event,
    run_uid_of,
    subject_of,
)

EARLY_PODS = 5000
BATCH_ENTRIES = 1000
POLL_MS = 200
_AT_ONCE = datetime.min.replace(tzinfo=UTC)


class LogItem(NamedTuple):
    """`event` is None for a subject that this version does not know."""

    record: bytes
    event: Event | None


@dataclass
class Browser:
    """`unreadable` counts the records that were left out because they are no events.

    An empty set of `subjects` allows any. The `record` may know where the selection's runs are.
    """

    kafka: Kafka
    selection: Selection
    subjects: frozenset[str]
    record: Database | None
    unreadable: int = 0
    _uids: set[str] = field(default_factory=set)
    # A pod names its run by uid alone, and may come before the event that tells the name.
    _early: deque[LogItem] = field(default_factory=lambda: deque(maxlen=EARLY_PODS))

    async def entries(self, follow: bool) -> AsyncGenerator[list[LogItem], None]:
        """What the log holds now, merged by time; then, with `follow`, whatever arrives."""
        held = await kafka_stretches(self.kafka)
        async with aclosing(self._merged(await self._narrowed(held))) as batches:
            async for batch in batches:
                yield batch
        if not follow:
            return
        async with self.kafka.consumer(fetch_max_wait_ms=POLL_MS) as consumer:
            topic = self.kafka.events_topic
            ends = {TopicPartition(topic, n): each.offsets.stop for n, each in held.items()}
            consumer.assign(list(ends))
            for partition, end in ends.items():
                consumer.seek(partition, end)
            while True:
                for records in (await consumer.getmany(timeout_ms=POLL_MS)).values():
                    yield list(self._selected(records))

    async def _narrowed(self, stretches: dict[int, Stretch]) -> dict[int, Stretch]:
        selection = self.selection
        if selection.runs:
            topic = self.kafka.events_topic
            keys, stretches = await stretches_of_runs(stretches, selection, self.record, topic)
            self._uids = {*selection.runs, *(uid for uid, _ in keys)}
        parts = await asyncio.gather(*(each.since(selection.since) for each in stretches.values()))
        return {
            part.partition: replace(
                part, until=min(filter(None, (part.until, selection.until)), default=None)
            )
            for part in parts
        }

    async def _merged(self, stretches: dict[int, Stretch]) -> AsyncGenerator[list[LogItem], None]:
        async with AsyncExitStack() as stack:
            readers = {
                n: await stack.enter_async_context(aclosing(stretch.slices()))
                for n, stretch in stretches.items()
            }
            queues: dict[int, deque[LogItem]] = {n: deque() for n in readers}
            heads = [(_AT_ONCE, n) for n in sorted(readers)]
            batch: list[LogItem] = []
            while heads:
                _, partition = heapq.heappop(heads)
                queue = queues[partition]
                if queue:
                    batch.append(queue.popleft())
                if len(batch) == BATCH_ENTRIES:
                    yield batch
                    batch = []
                while not queue and (piece := await anext(readers[partition], None)):
                    queue.extend(self._selected(piece.records))
                if queue:
                    event = queue[0].event
                    heapq.heappush(heads, (event.time if event else _AT_ONCE, partition))
            yield batch

    def _decoded(self, records: Sequence[LogRecord]) -> Iterator[LogItem]:
        for record in records:
            value = record.value or b""
            try:
                yield LogItem(value, decode_event(value))
            except UnreadableError:
                self.unreadable += 1

    def _selected(self, records: Sequence[LogRecord]) -> Iterator[LogItem]:
        for entry in self._decoded(records):
            event = entry.event
            if uid := self._learn(event):
                yield from (pod for pod in self._early if pod.event and pod.event.runuid == uid)
            if not self._allows(event):
                continue
            if not self.selection.runs or (event and run_uid_of(event) in self._uids):
                yield entry
            elif isinstance(event, PodEvent):
                self._early.append(entry)

    def _allows(self, event: Event | None) -> bool:
        if event is None:
            return not (self.selection or self.subjects)
        return self.selection.covers(event) and (
            not self.subjects or subject_of(event) in self.subjects
        )

    def _learn(self, event: Event | None) -> str | None:
        """Returns the uid of a wanted run the first time that an event tells its name."""
        named = isinstance(event, RunEvent | TaskEvent) and event.name in self.selection.runs
        if not event or not named or event.subject in self._uids:
            return None
        self._uids.add(event.subject)
        return event.subject
