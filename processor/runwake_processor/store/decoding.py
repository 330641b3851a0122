"""Decodes records for the writer, one batch ahead, while the writer waits for PostgreSQL."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from runwake_processor.store.rows import Row, dead_letter_row
from runwake_runtime.kafka.ranges import record_digest
from runwake_schemas import Event, UnreadableError, clip, decode_event

BATCH_RECORDS = 20_000
# A batch from one partition holds more events of each run, and so writes fewer rows.
BATCH_FETCH_BYTES = 2**20
# About a millisecond's work, which is the longest that an answer from PostgreSQL then waits.
RECORDS_PER_TURN = 200


class LogRecord(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def value(self) -> bytes | None: ...


class Slice(NamedTuple):
    """A partition's next records. `next_offset` may lie past them, beyond transaction markers."""

    records: Sequence[LogRecord]
    next_offset: int


@dataclass
class Decoded:
    """A slice's events, each after its offset. `last` is its last record's offset and digest."""

    next_offset: int
    last: tuple[int, str] | None = None
    events: list[tuple[int, Event]] = field(default_factory=list)
    dead_letters: list[Row] = field(default_factory=list)
    unknown: int = 0


Slices = AsyncGenerator[Mapping[int, Slice], None]
Batch = dict[int, Decoded]


async def decoded_ahead(source: Slices) -> AsyncGenerator[Batch, None]:
    """An error of the source is raised in its turn, after every batch that came before it."""

    async def take() -> Batch | None:
        slices = await anext(source, None)
        return None if slices is None else await decode_batch(slices)

    async with aclosing(source):
        upcoming = asyncio.create_task(take())
        try:
            while (batch := await upcoming) is not None:
                upcoming = asyncio.create_task(take())
                yield batch
        finally:
            upcoming.cancel()
            await asyncio.gather(upcoming, return_exceptions=True)


async def decode_batch(slices: Mapping[int, Slice]) -> Batch:
    return {partition: await _decode(partition, piece) for partition, piece in slices.items()}


async def _decode(partition: int, piece: Slice) -> Decoded:
    decoded = Decoded(piece.next_offset)
    for number, record in enumerate(piece.records, 1):
        value = record.value or b""
        try:
            event = decode_event(value)
        except UnreadableError as error:
            cause = clip(str(error).replace("\0", "\ufffd"))
            decoded.dead_letters.append(dead_letter_row(partition, record.offset, cause, value))
        else:
            if event is None:
                decoded.unknown += 1
            else:
                decoded.events.append((record.offset, event))
        if not number % RECORDS_PER_TURN:
            await asyncio.sleep(0)
    if piece.records:
        last = piece.records[-1]
        decoded.last = last.offset, record_digest(last.value)
    return decoded
