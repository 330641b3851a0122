"""One stay in a consumer group. It commits only handled offsets, of partitions that it holds."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError, OffsetOutOfRangeError

from runwake.consumer.offsets import GroupOffsets
from runwake.consumer.subscription import Subscription
from runwake_runtime.kafka.client import KAFKA_FAULTS, REQUEST_SECONDS, STOP_SECONDS
from runwake_runtime.kafka.patches import FetchedRecord

FETCH_RECORDS = 2000
JOIN_SECONDS = 60
CHECK_SECONDS = 15
# A join must be answered within one request, so a rebalance can't wait longer for a handler.
HANDOVER_SECONDS = 8
GROUP = {
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 2000,
    "rebalance_timeout_ms": 12_000,
    # A handler may take any time, as the notifier's does while it waits to retry.
    "max_poll_interval_ms": 2**31 - 1,
}


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """While `moved`, fetched records are void. The caller clears `idle` around each handler."""

    def __init__(self, consumer: AIOKafkaConsumer, group_offsets: GroupOffsets) -> None:
        self._consumer, self._group_offsets = consumer, group_offsets
        self._assigned = asyncio.Event()
        self._held: list[TopicPartition] = []
        self._checked_at = time.monotonic()
        self.moved = True
        self.idle = asyncio.Event()
        self.idle.set()

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.moved = True
        self._assigned.clear()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.idle.wait(), HANDOVER_SECONDS)
        await self.commit_before_leaving()
        self._held = []

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        # Fetching starts at the first await, and errors raised here would be swallowed.
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self._assigned.set()

    async def settle(self) -> None:
        """Wait for partitions, and go to where the group stands in them."""
        while self.moved:
            async with asyncio.timeout(JOIN_SECONDS):
                await self._assigned.wait()
            if not self._assigned.is_set():
                continue
            self.moved, self._held = False, []
            assigned = sorted(self._consumer.assignment())
            await self._group_offsets.locate([each.partition for each in assigned])
            if not self.moved:
                for each in assigned:
                    self._consumer.seek(each, self._group_offsets.handled[each.partition])
                    self._consumer.resume(each)
                self._held = assigned
                # Even a new group's first offsets, so that what expires from now on is noticed.
                await self.commit()

    async def fetch(self, seconds: float) -> tuple[list[FetchedRecord], dict[int, int]]:
        """Records, and the offsets that follow them and any transaction markers."""
        try:
            async with asyncio.timeout(JOIN_SECONDS):
                if self._held and time.monotonic() - self._checked_at > CHECK_SECONDS:
                    # A fetch from a broker that is gone only looks like a quiet topic.
                    await self._consumer.end_offsets(self._held)
                    self._checked_at = time.monotonic()
                fetched = await self._consumer.getmany(
                    timeout_ms=max(1, int(seconds * 1000)), max_records=FETCH_RECORDS
                )
                ends = {each.partition: await self._consumer.position(each) for each in self._held}
        except (OffsetOutOfRangeError, IllegalStateError):
            self.moved = True
            return [], {}
        return [record for records in fetched.values() for record in records], ends

    async def commit(self, seconds: float = REQUEST_SECONDS) -> None:
        handled, committed = self._group_offsets.handled, self._group_offsets.committed
        offsets = {
            each: handled[each.partition]
            for each in self._held
            if handled[each.partition] != committed.get(each.partition)
        }
        if offsets:
            # A rebalance came first. Whoever has the partitions now goes on from the last commit.
            with contextlib.suppress(CommitFailedError, IllegalStateError):
                async with asyncio.timeout(seconds):
                    await self._consumer.commit(offsets)
                committed.update((each.partition, offset) for each, offset in offsets.items())

    async def commit_before_leaving(self) -> None:
        with contextlib.suppress(*KAFKA_FAULTS):
            await self.commit(STOP_SECONDS)


@contextlib.asynccontextmanager
async def joined(subscription: Subscription, group_offsets: GroupOffsets) -> AsyncIterator[Member]:
    async with subscription.kafka.consumer(group_id=subscription.group, **GROUP) as consumer:
        member = Member(consumer, group_offsets)
        consumer.subscribe([subscription.topic], listener=member)
        try:
            yield member
        finally:
            await member.commit_before_leaving()
