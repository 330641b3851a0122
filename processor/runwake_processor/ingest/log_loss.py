"""Checks that the log still holds what follows a stored position, so nothing is skipped unsaid."""

from dataclasses import dataclass, replace

from runwake_processor.store.positions import Position
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import digests_at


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
