"""Commits events, inventory and checkpoints in one Kafka transaction, or none of them."""

import asyncio
import contextlib
from datetime import UTC, datetime
from itertools import chain

from aiokafka import AIOKafkaProducer

from runwake_runtime.errors import OutageError
from runwake_runtime.kafka.client import (
    KAFKA_FAULTS,
    STOP_SECONDS,
    Kafka,
    send_records,
    transaction,
)
from runwake_runtime.kafka.ranges import record_digest
from runwake_schemas import HEADERS, partition_for
from runwake_watcher import metrics
from runwake_watcher.publish.event_buffer import EventBuffer

FULL_BATCH = 5000
TRANSACTION_SECONDS = 20
# A commit costs as much as a hundred events. A few may come at once; a steady flow is paced.
COMMIT_INTERVAL_SECONDS = 0.25
COMMIT_BURST = 4


class Publisher:
    def __init__(self, kafka: Kafka, producer: AIOKafkaProducer, buffer: EventBuffer) -> None:
        self._kafka = kafka
        self._producer = producer
        self._buffer = buffer
        self._news = asyncio.Event()
        self._full = asyncio.Event()
        self._room = asyncio.Event()
        self._paced_until = 0.0
        self._next_commit = 0.0
        self._commit: asyncio.Task[None] | None = None

    async def offer(self) -> None:
        """Call after writing to the buffer. Waits while a full batch is held up by Kafka."""
        if self._buffer.waiting:
            self._news.set()
        while self._buffer.waiting >= FULL_BATCH:
            self._full.set()
            self._room.clear()
            await self._room.wait()

    def idle_seconds(self) -> float:
        """How long until anything written now could be committed."""
        return self._next_commit - asyncio.get_running_loop().time()

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            await self._news.wait()
            if (wait := self.idle_seconds()) > 0:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._full.wait(), wait)
            if not self._full.is_set():
                self._paced_until = max(self._paced_until, clock()) + COMMIT_INTERVAL_SECONDS
                self._next_commit = self._paced_until - COMMIT_BURST * COMMIT_INTERVAL_SECONDS
            await self.commit()

    async def flush(self) -> None:
        """Return once every event that has been written is committed."""
        if self._buffer.waiting:
            await self.commit()
        elif self._commit:
            await asyncio.shield(self._commit)

    async def commit(self) -> None:
        """Commits go one after another. None follows a failed one, and none is cut short."""
        self._commit = asyncio.create_task(self._commit_after(self._commit))
        await asyncio.shield(self._commit)

    async def finish(self) -> None:
        """Leave no open transaction, which would hold back every reader of the log."""
        try:
            with contextlib.suppress(*KAFKA_FAULTS, OutageError):
                async with asyncio.timeout(STOP_SECONDS):
                    await self.commit()
        finally:
            if self._commit:
                self._commit.cancel()

    async def _commit_after(self, previous: asyncio.Task[None] | None) -> None:
        if previous:
            await previous
        buffer, inventory, producer = self._buffer, self._buffer.inventory, self._producer
        header, topic = inventory.header, self._kafka.events_topic
        # Taken with no await between, so the inventory describes exactly these events.
        events, state = buffer.take(), inventory.take_records()
        written = buffer.written.copy()
        buffer.written.clear()
        self._news.clear()
        self._full.clear()
        self._room.set()
        now = int(datetime.now(UTC).timestamp() * 1000)
        home = partition_for(inventory.cluster.encode(), header.state_partitions)
        async with transaction(producer, TRANSACTION_SECONDS):
            sent = {
                partition: await send_records(producer, topic, partition, records, HEADERS, now)
                for partition, records in events.items()
            }
            saved = await send_records(producer, self._kafka.state_topic, home, state, [], now)
            await asyncio.gather(*chain(*sent.values()), *saved)
            for partition, records in events.items():
                first = sent[partition][-1].result() + 1 - len(records)
                if first <= header.log_offsets.get(partition, -1):
                    raise OutageError(str(self._kafka), f"{topic} was recreated or truncated")
        for partition, records in events.items():
            header.log_offsets[partition] = sent[partition][-1].result()
            header.log_digests[partition] = record_digest(records[-1][1])
        metrics.TRANSACTIONS.inc()
        metrics.TRACKED.set(header.size)
        for kind, count in written.items():
            metrics.EVENTS.labels(str(kind.__struct_config__.tag).rpartition(".")[2]).inc(count)
