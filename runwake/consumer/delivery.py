"""Hands out items, and moves a group's offsets past them only when the caller asks for more."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import TypeVar

from runwake.consumer.membership import Member, joined
from runwake.consumer.offsets import GroupOffsets, logger
from runwake.consumer.subscription import Subscription
from runwake_runtime.errors import OutageError, one_line
from runwake_runtime.kafka.groups import committed_offsets
from runwake_runtime.kafka.patches import FetchedRecord
from runwake_runtime.kafka.topics import Topic, is_missing
from runwake_runtime.lifecycle import at_start

T = TypeVar("T")
Merged = TypeVar("Merged")
Delivery = tuple[list[T], dict[int, int]]
"""Items, and the offsets that the group has reached once they are handled."""
Take = Callable[[Member], Awaitable[list[Delivery[T]]]]

POLL_SECONDS = 1
COMMIT_SECONDS = 0.2
RETRY_SECONDS = 2
# Bounds the memory of a window over a long backlog. The rest waits for the next window.
WINDOW_ITEMS = 50_000


async def deliver(subscription: Subscription, take: Take[T]) -> AsyncGenerator[T, None]:
    """Kafka must answer at the start. Later outages are waited out."""
    offers: asyncio.Queue[Iterator[T] | None] = asyncio.Queue()
    # In a task, because a loop that ends closes abandoned generators all at once, in no order.
    serving = asyncio.create_task(_serve(subscription, take, offers))
    serving.add_done_callback(lambda _: offers.put_nowait(None))
    try:
        while (items := await offers.get()) is not None:
            for item in items:
                yield item
            offers.task_done()
        serving.result()
    finally:
        serving.cancel()
        await asyncio.gather(serving, return_exceptions=True)


async def _serve(
    subscription: Subscription, take: Take[T], offers: asyncio.Queue[Iterator[T] | None]
) -> None:
    await at_start(lambda: _check_access(subscription))
    group_offsets = GroupOffsets(subscription)
    while True:
        try:
            async with joined(subscription, group_offsets) as member:
                while True:
                    await member.settle()
                    deliveries = deque(await take(member))
                    while deliveries and not member.moved:
                        member.idle.clear()
                        offers.put_nowait(_until_commit(deliveries, member, group_offsets))
                        try:
                            await offers.join()
                        finally:
                            member.idle.set()
                        await member.commit()
        except OutageError as error:
            logger.warning("waiting out an outage: %s", error)
            await asyncio.sleep(RETRY_SECONDS)


def _until_commit(
    deliveries: deque[Delivery[T]], member: Member, group_offsets: GroupOffsets
) -> Iterator[T]:
    commit_at = time.monotonic() + COMMIT_SECONDS
    while deliveries and not member.moved and time.monotonic() < commit_at:
        items, offsets = deliveries.popleft()
        yield from items
        group_offsets.handled.update(offsets)


async def _check_access(subscription: Subscription) -> None:
    kafka, topic = subscription.kafka, subscription.topic
    async with kafka.admin() as admin:
        if await is_missing(admin, Topic(topic, 0, {})):
            raise OutageError(
                str(kafka), f"there is no topic {topic}; start the processor, or check the prefix"
            )
    await committed_offsets(kafka, subscription.group, topic, [0])


async def singly(decode: Callable[[bytes], T | None], member: Member) -> list[Delivery[T]]:
    records, ends = await member.fetch(POLL_SECONDS)
    deliveries = [(_read(each, decode), {each.partition: each.offset + 1}) for each in records]
    return [*deliveries, ([], ends)]


async def by_window(
    decode: Callable[[bytes], T | None],
    merge: Callable[[list[T]], list[Merged]],
    window: float,
    member: Member,
) -> list[Delivery[Merged]]:
    *found, (_, ends) = await within_window(decode, window, member)
    return [(merge([item for items, _ in found for item in items]), ends)]


async def within_window(
    decode: Callable[[bytes], T | None], window: float, member: Member
) -> list[Delivery[T]]:
    """Each item that comes within `window` seconds of the first, and last the offsets after all."""
    found: list[Delivery[T]] = []

    async def fetch(seconds: float) -> dict[int, int]:
        records, ends = await member.fetch(seconds)
        found.extend(
            (items, {each.partition: each.offset + 1})
            for each in records
            if (items := _read(each, decode))
        )
        return ends

    ends = await fetch(POLL_SECONDS)
    closes_at = time.monotonic() + window
    while found and not member.moved and (left := closes_at - time.monotonic()) > 0:
        if len(found) < WINDOW_ITEMS:
            ends = await fetch(min(left, POLL_SECONDS))
        else:
            await asyncio.sleep(min(left, POLL_SECONDS))
    return [*found, ([], ends)]


def _read(record: FetchedRecord, decode: Callable[[bytes], T | None]) -> list[T]:
    try:
        item = decode(record.value or b"")
    except (ValueError, RecursionError) as error:
        where = f"offset {record.offset} in partition {record.partition} of {record.topic}"
        logger.warning("skipping the unreadable record at %s: %.200r", where, one_line(error))
        return []
    return [] if item is None else [item]
