"""Reads the log for people and for exports. Each partition keeps its order, and so each run."""

import heapq
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from aiokafka import TopicPartition

from runwake_processor.replay.sources import records_in
from runwake_processor.store.decoding import LogRecord
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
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


@dataclass(frozen=True)
class Selection:
    """An empty set allows anything. `runs` holds names or uids."""

    clusters: frozenset[str] = frozenset()
    namespaces: frozenset[str] = frozenset()
    runs: frozenset[str] = frozenset()
    subjects: frozenset[str] = frozenset()
    since: datetime | None = None
    until: datetime | None = None

    def allows(self, event: Event | None) -> bool:
        """All but `runs`, which takes knowledge of other events."""
        if event is None:
            return self == Selection()
        return (
            (not self.clusters or event.cluster in self.clusters)
            and (not self.namespaces or event.namespace in self.namespaces)
            and (not self.subjects or subject_of(event) in self.subjects)
            and (self.since is None or event.time >= self.since)
            and (self.until is None or event.time <= self.until)
        )


@dataclass
class Browser:
    """`unreadable` counts the records that were left out because they are no events."""

    kafka: Kafka
    selection: Selection
    unreadable: int = 0
    _uids: set[str] = field(default_factory=set)
    # A pod names its run by uid alone, and may come before the event that tells the name.
    _early: deque[LogItem] = field(default_factory=lambda: deque(maxlen=EARLY_PODS))

    async def entries(self, follow: bool) -> AsyncGenerator[list[LogItem], None]:
        """What the log holds now, merged by time; then, with `follow`, whatever arrives."""
        ranges = await offset_ranges(self.kafka, self.kafka.events_topic)
        if self.selection.runs:
            self._uids |= self.selection.runs
            await self._resolve_names(ranges)
        async with aclosing(self._merged(ranges)) as batches:
            async for batch in batches:
                yield batch
        if not follow:
            return
        async with self.kafka.consumer(fetch_max_wait_ms=POLL_MS) as consumer:
            ends = {TopicPartition(self.kafka.events_topic, n): r.stop for n, r in ranges.items()}
            consumer.assign(list(ends))
            for partition, end in ends.items():
                consumer.seek(partition, end)
            while True:
                for records in (await consumer.getmany(timeout_ms=POLL_MS)).values():
                    yield list(self._selected(records))

    async def _resolve_names(self, ranges: dict[int, range]) -> None:
        names = [name.encode(errors="replace") for name in self.selection.runs]
        for partition, span in ranges.items():
            async for records in records_in(self.kafka, partition, span):
                likely = [r for r in records if any(name in (r.value or b"") for name in names)]
                for entry in self._decoded(likely):
                    self._learn(entry.event)
        self.unreadable = 0

    async def _merged(self, ranges: dict[int, range]) -> AsyncGenerator[list[LogItem], None]:
        async with AsyncExitStack() as stack:
            readers = {
                n: await stack.enter_async_context(aclosing(records_in(self.kafka, n, span)))
                for n, span in ranges.items()
            }
            queues: dict[int, deque[LogItem]] = {n: deque() for n in ranges}
            heads = [(_AT_ONCE, n) for n in sorted(ranges)]
            batch: list[LogItem] = []
            while heads:
                _, partition = heapq.heappop(heads)
                queue = queues[partition]
                if queue:
                    batch.append(queue.popleft())
                if len(batch) == BATCH_ENTRIES:
                    yield batch
                    batch = []
                while not queue and (records := await anext(readers[partition], None)):
                    queue.extend(self._selected(records))
                if queue:
                    event = queue[0].event
                    heapq.heappush(heads, (event.time if event else _AT_ONCE, partition))
            yield batch

    def _decoded(self, records: list[LogRecord]) -> Iterator[LogItem]:
        for record in records:
            value = record.value or b""
            try:
                yield LogItem(value, decode_event(value))
            except UnreadableError:
                self.unreadable += 1

    def _selected(self, records: list[LogRecord]) -> Iterator[LogItem]:
        for entry in self._decoded(records):
            event = entry.event
            if uid := self._learn(event):
                yield from (pod for pod in self._early if pod.event and pod.event.runuid == uid)
            if not self.selection.allows(event):
                continue
            if not self.selection.runs or (event and run_uid_of(event) in self._uids):
                yield entry
            elif isinstance(event, PodEvent):
                self._early.append(entry)

    def _learn(self, event: Event | None) -> str | None:
        """Returns the uid of a wanted run the first time that an event tells its name."""
        named = isinstance(event, RunEvent | TaskEvent) and event.name in self.selection.runs
        if not event or not named or event.subject in self._uids:
            return None
        self._uids.add(event.subject)
        return event.subject
