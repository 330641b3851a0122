"""Feeds the writer from the log, as one member of a consumer group.

The database holds the offsets. Whenever they may have moved, by a rebalance, another writer or
a restore, the consumer goes back to them.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)

from runwake_processor import metrics
from runwake_processor.ingest import sole_database
from runwake_processor.ingest.log_loss import find_losses
from runwake_processor.store.database import Database
from runwake_processor.store.decoding import (
    BATCH_FETCH_BYTES,
    BATCH_RECORDS,
    Batch,
    Slice,
    Slices,
    decoded_ahead,
)
from runwake_processor.store.migrations import migrate
from runwake_processor.store.positions import (
    OvertakenError,
    Position,
    other_topic,
    read_identity,
    read_positions,
)
from runwake_processor.store.session import Session, open_session
from runwake_processor.store.writer import Tally, Writer
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
from runwake_runtime.logs import log

PART = "ingestion"
POLL_MS = 500
CHECK_SECONDS = 3
CHECK_DEADLINE_SECONDS = 5
GROUP = {"session_timeout_ms": 6000, "heartbeat_interval_ms": 1500, "rebalance_timeout_ms": 10_000}


class _Assignment(ConsumerRebalanceListener):  # type: ignore[misc]
    """Does nothing that can fail or wait: aiokafka swallows errors here, and fetches meanwhile."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self.changed = asyncio.Event()

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        pass

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self.changed.set()


class Ingestion:
    """`take_over` makes the database a processor's, where a replay may have written it. It is
    told whether lost events are accepted. `on_commit` follows each batch that is written.
    """

    def __init__(
        self,
        kafka: Kafka,
        database: Database,
        readiness: Readiness,
        accept_loss: bool,
        take_over: Callable[[Session, bool], Awaitable[None]],
        on_commit: Callable[[Tally], None],
    ) -> None:
        self._kafka, self._database, self._readiness = kafka, database, readiness
        self._accept_loss = accept_loss
        self._take_over, self._on_commit = take_over, on_commit
        self._identity = ""
        self.partitions: list[TopicPartition] = []

    async def prepare(self) -> None:
        """Call before serving, so that no answer is given from a record that hides a loss."""
        async with open_session(self._database) as session:
            identity = await read_identity(session)
            await sole_database.wait_for_others_to_leave(self._kafka, identity)
            await self._take_over(session, self._accept_loss)
            await self._find_positions(Writer(session, feed=True))

    async def run(self) -> None:
        """Returns only by an error; after an OutageError, call it again."""
        # A database restored from a backup may be from before the last migration.
        await migrate(self._database)
        async with open_session(self._database) as session:
            self._identity = await read_identity(session)
            await sole_database.require_no_other(self._kafka, self._identity)
            await self._take_over(session, self._accept_loss)
            async with self._kafka.consumer(
                group_id=self._kafka.name(sole_database.GROUP),
                client_id=sole_database.CLIENT_PREFIX + self._identity,
                max_partition_fetch_bytes=BATCH_FETCH_BYTES,
                **GROUP,
            ) as consumer:
                try:
                    await self._follow(consumer, Writer(session, feed=True))
                finally:
                    self.partitions = []

    async def _follow(self, consumer: AIOKafkaConsumer, writer: Writer) -> None:
        assignment = _Assignment(consumer)
        consumer.subscribe([self._kafka.events_topic], listener=assignment)
        async with asyncio.timeout(60):
            await assignment.changed.wait()
        while True:
            assignment.changed.clear()
            try:
                await self._locate(consumer, writer, assignment)
                await self._consume(consumer, writer, assignment)
            except OvertakenError:
                metrics.OVERTAKEN.inc()
                log.info("the stored offsets have moved; going on from them")
            except (OffsetOutOfRangeError, NoOffsetForPartitionError, IllegalStateError):
                await asyncio.sleep(POLL_MS / 1000)

    async def _locate(
        self, consumer: AIOKafkaConsumer, writer: Writer, assignment: _Assignment
    ) -> None:
        await sole_database.require_no_other(self._kafka, self._identity)
        self.partitions = sorted(consumer.assignment())
        positions = await self._find_positions(writer)
        self._accept_loss = False
        if not assignment.changed.is_set():
            for partition in self.partitions:
                consumer.seek(partition, positions[partition.partition].next_offset)
                consumer.resume(partition)
            metrics.LAG.clear()
            log.info("consuming", partitions=[each.partition for each in self.partitions])
            self._readiness.clear(PART)

    async def _find_positions(self, writer: Writer) -> dict[int, Position]:
        topic = self._kafka.events_topic
        known = await read_positions(writer.session)
        if foreign := other_topic(known, topic):
            raise UserError(
                f"{self._database} holds the state of {foreign}, not of {topic}; "
                "use that topic prefix, or another database or schema"
            )
        # Read after the positions, which other replicas move, so none can lie beyond its range.
        ranges = await offset_ranges(self._kafka, topic)
        losses = await find_losses(self._kafka, known, ranges)
        if losses and not self._accept_loss:
            raise UserError(
                f"{losses[0].cause}. To go on without those events and keep the database, start "
                "once with --accept-log-loss; or start on an empty database"
            )
        if not known and any(held.start for held in ranges.values()):
            log.warning("the beginning of the log has expired; starting with what is left")
        positions = await writer.locate(topic, {n: held.start for n, held in ranges.items()})
        for loss in losses:
            if positions[loss.partition] == known[loss.partition]:
                log.warning("going on without lost events", cause=loss.cause)
                # Another replica that is starting may have skipped them just now.
                with contextlib.suppress(OvertakenError):
                    await writer.skip(loss.partition, loss.resume_at, loss.cause)
        return positions

    async def _consume(
        self, consumer: AIOKafkaConsumer, writer: Writer, assignment: _Assignment
    ) -> None:
        clock = asyncio.get_running_loop().time
        checked_at = clock()
        async with contextlib.aclosing(decoded_ahead(self._fetch(consumer, writer))) as batches:
            async for batch in batches:
                if assignment.changed.is_set():
                    return
                if batch:
                    await self._write(writer, batch)
                if clock() - checked_at >= CHECK_SECONDS:
                    await self._check(consumer, writer, busy=bool(batch))
                    checked_at = clock()

    async def _fetch(self, consumer: AIOKafkaConsumer, writer: Writer) -> Slices:
        """What each poll brought, which may be nothing. It runs ahead of the writer's positions."""
        reached = {each: writer.positions[each.partition].next_offset for each in self.partitions}
        while True:
            fetched = await consumer.getmany(timeout_ms=POLL_MS, max_records=BATCH_RECORDS)
            slices = {}
            for partition, before in reached.items():
                if (next_offset := await consumer.position(partition)) > before:
                    slices[partition.partition] = Slice(fetched.get(partition, ()), next_offset)
                    reached[partition] = next_offset
            yield slices

    async def _write(self, writer: Writer, batch: Batch) -> None:
        with metrics.BATCH_SECONDS.time():
            tally = await writer.write(batch)
        metrics.count(tally)
        if tally.unreadable:
            log.warning("unreadable records; see `runwake dead-letters`", count=tally.unreadable)
        self._on_commit(tally)

    async def _check(self, consumer: AIOKafkaConsumer, writer: Writer, *, busy: bool) -> None:
        """An idle consumer would notice neither an outage nor a restored database."""
        offsets = {each: writer.positions[each.partition].next_offset for each in self.partitions}
        hasty = replace(writer.session, timeout=CHECK_DEADLINE_SECONDS)
        stored, identity = await read_positions(hasty), await read_identity(hasty)
        if identity != self._identity:  # Behind a pooler, a connection outlives its server.
            raise OutageError(str(self._database), "it was restarted or replaced")
        if any(stored.get(each.partition) != writer.positions[each.partition] for each in offsets):
            raise OvertakenError
        if busy:
            # A request could queue behind a long poll, and hold up the batches in hand.
            ends = {each: consumer.last_stable_offset(each) for each in consumer.assignment()}
        else:
            asked = self.partitions or [TopicPartition(self._kafka.events_topic, 0)]
            ends = await asyncio.wait_for(consumer.end_offsets(asked), CHECK_DEADLINE_SECONDS)
        for partition, offset in offsets.items():
            metrics.LAG.labels(partition.partition).set(max(0, (ends.get(partition) or 0) - offset))
        # Only for tools that show a group's lag, so a rebalance may as well take its place.
        with contextlib.suppress(CommitFailedError, TimeoutError):
            await asyncio.wait_for(consumer.commit(offsets), 1)
