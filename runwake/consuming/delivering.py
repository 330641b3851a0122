"""Hands out items, and moves a group's offsets past them only when the caller asks for more."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from typing import TypeVar

from aiokafka import ConsumerRecord

from runwake.consuming.membership import Member, joined
from runwake.consuming.subscription import Subscription
from runwake.consuming.whereabouts import Whereabouts, logger
from runwake_runtime.errors import OutageError, one_line
from runwake_runtime.groups import committed_offsets
from runwake_runtime.lifecycle import at_start
from runwake_runtime.topics import Topic, is_missing

T = TypeVar("T")
Delivery = tuple[list[T], dict[int, int]]
"""Items, and the offsets that the group has reached once they are handled."""

POLL_SECONDS = 1
COMMIT_SECONDS = 0.2
RETRY_SECONDS = 2
# Bounds the memory of a window over a long backlog. The rest waits for the next window.
WINDOW_ITEMS = 50_000


async def deliver(
    subscription: Subscription, decode: Callable[[bytes], T | None], window: float | None
) -> AsyncGenerator[list[T], None]:
    """Yield a window's items at a time or, with no window, one item at a time.

    Kafka must answer at the start. Later outages are waited out.
    """
    await at_start(lambda: _check_access(subscription))
    whereabouts = Whereabouts(subscription)
    while True:
        try:
            async with joined(subscription, whereabouts) as member:
                while True:
                    await member.settle()
                    if window is None:
                        deliveries = await _singly(member, decode)
                    else:
                        deliveries = [await _gathered(member, decode, window)]
                    for items, offsets in deliveries:
                        if member.moved:
                            break
                        if items:
                            member.idle.clear()
                            try:
                                yield items
                            finally:
                                member.idle.set()
                        whereabouts.handled.update(offsets)
                        if time.monotonic() - member.committed_at > COMMIT_SECONDS:
                            await member.commit()
                    await member.commit()
        except OutageError as error:
            logger.warning("waiting out an outage: %s", error)
            await asyncio.sleep(RETRY_SECONDS)


async def _check_access(subscription: Subscription) -> None:
    kafka, topic = subscription.kafka, subscription.topic
    async with kafka.admin() as admin:
        if await is_missing(admin, Topic(topic, 0, {})):
            raise OutageError(
                str(kafka), f"there is no topic {topic}; start the processor, or check the prefix"
            )
    await committed_offsets(kafka, subscription.group, topic, [0])


async def _singly(member: Member, decode: Callable[[bytes], T | None]) -> list[Delivery[T]]:
    records, ends = await member.fetch(POLL_SECONDS)
    deliveries = [(_read(each, decode), {each.partition: each.offset + 1}) for each in records]
    return [*deliveries, ([], ends)]


async def _gathered(
    member: Member, decode: Callable[[bytes], T | None], window: float
) -> Delivery[T]:
    records, ends = await member.fetch(POLL_SECONDS)
    items = [item for record in records for item in _read(record, decode)]
    closes_at = time.monotonic() + window
    while items and not member.moved and (left := closes_at - time.monotonic()) > 0:
        if len(items) < WINDOW_ITEMS:
            records, ends = await member.fetch(min(left, POLL_SECONDS))
            items += [item for record in records for item in _read(record, decode)]
        else:
            await asyncio.sleep(min(left, POLL_SECONDS))
    return items, ends


def _read(record: ConsumerRecord, decode: Callable[[bytes], T | None]) -> list[T]:
    try:
        item = decode(record.value or b"")
    except (ValueError, RecursionError) as error:
        where = f"offset {record.offset} in partition {record.partition} of {record.topic}"
        logger.warning("skipping the unreadable record at %s: %.200r", where, one_line(error))
        return []
    return [] if item is None else [item]
