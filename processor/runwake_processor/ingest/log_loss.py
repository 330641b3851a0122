"""Holds the stored positions against the log: whether events are lost, or still to be read."""

import asyncio
from dataclasses import dataclass, replace

from runwake_processor.store.database import Database
from runwake_processor.store.positions import Position, read_positions
from runwake_processor.store.session import open_session
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import digests_at, offset_ranges


@dataclass(frozen=True)
class Loss:
    """`resume_at` is where to go on from, if the loss is accepted."""

    partition: int
    cause: str
    resume_at: Position


async def find_losses(
    kafka: Kafka, positions: dict[int, Position], ranges: dict[int, range]
) -> list[Loss]:
    topic = kafka.events_topic
    last_records = {
        partition: position.last_offset
        for partition, position in positions.items()
        if position.last_offset is not None and position.last_offset in ranges.get(partition, ())
    }
    digests = await digests_at(kafka, topic, last_records)
    losses = []
    for partition, position in sorted(positions.items()):
        held, stored = ranges.get(partition, range(0)), position.next_offset
        where = f"partition {partition} of {topic}"
        resume_at = Position(topic, held.start, base=position.base, unbroken_from=held.start)
        if stored > held.stop or (
            partition in last_records and digests.get(partition) != position.last_digest
        ):
            cause = f"{where} was recreated or truncated after offset {stored} was stored"
            losses.append(Loss(partition, cause, replace(resume_at, base=position.base + stored)))
        elif stored < held.start:
            cause = f"offsets {stored} to {held.start - 1} in {where} expired before they were read"
            losses.append(Loss(partition, cause, resume_at))
    return losses


async def wait_until_caught_up(kafka: Kafka, database: Database) -> None:
    """Returns once the database holds all that the log held at the call."""
    ranges = await offset_ranges(kafka, kafka.events_topic)
    async with open_session(database) as session:
        while True:
            at = await read_positions(session)
            if all(n in at and at[n].next_offset >= held.stop for n, held in ranges.items()):
                return
            await asyncio.sleep(0.5)
