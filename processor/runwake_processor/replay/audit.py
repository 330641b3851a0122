"""Replays the log to exactly the offsets in a snapshot of the live database, and compares.

Wherever the log can't give a verdict, this raises UserError rather than report a difference.
"""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from runwake_processor.ingest.log_loss import find_losses, wait_until_caught_up
from runwake_processor.replay.comparison import Difference, Summary, differences, summarize
from runwake_processor.replay.exports import Export
from runwake_processor.replay.origin import find_hole, read_provenance
from runwake_processor.replay.scratch_tables import Scratch, scratch_beside
from runwake_processor.replay.sources import (
    FILE_PARTITION,
    FILE_TOPIC,
    OnProgress,
    file_slices,
    log_slices,
)
from runwake_processor.store.database import Database
from runwake_processor.store.decoding import Slices, decoded_ahead
from runwake_processor.store.migrations import is_current
from runwake_processor.store.positions import Position, read_positions
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges

CATCH_UP_SECONDS = 30


async def audit_database(
    kafka: Kafka,
    database: Database,
    export: Export | None,
    on_difference: Callable[[Difference], None],
    on_progress: OnProgress,
) -> Summary:
    """`export` stands in for the beginning of the log."""
    if not await is_current(database):
        raise UserError(f"{database.place} holds no tables of this version of runwake")
    if export:
        await _pass_export(kafka, database)
    async with scratch_beside(database) as scratch:
        positions = await read_positions(scratch.live)
        await _require_source(scratch, kafka, positions, export)
        ranges = await offset_ranges(kafka, kafka.events_topic)
        await _require_log(kafka, positions, ranges, export)
        spans = {n: range(ranges[n].start, at.next_offset) for n, at in positions.items()}
        total = sum(map(len, spans.values())) + (export.records if export else 0)
        done = events = 0

        async def write(slices: Slices) -> None:
            nonlocal done, events
            async with aclosing(decoded_ahead(slices)) as batches:
                async for batch in batches:
                    for partition, piece in batch.items():
                        done += piece.next_offset - scratch.writer.positions[partition].next_offset
                    events += (await scratch.writer.write(batch)).events
                    on_progress(done, total)

        if export:
            await scratch.writer.locate(FILE_TOPIC, {FILE_PARTITION: 0})
            await write(file_slices(export))
            if hole := await find_hole(kafka, ranges, scratch.writer.session):
                raise UserError(hole)
        await scratch.writer.locate(kafka.events_topic, {n: s.start for n, s in spans.items()})
        await write(log_slices(kafka, spans))
        excused: set[tuple[str, str]] = set()
        async for difference in differences(scratch, excused):
            on_difference(difference)
        return await summarize(scratch, events, len(excused))


async def _pass_export(kafka: Kafka, database: Database) -> None:
    """An export may hold anything up to the log's end, so the snapshot must not be behind that."""
    try:
        async with asyncio.timeout(CATCH_UP_SECONDS):
            await wait_until_caught_up(kafka, database)
    except TimeoutError:
        raise UserError(
            f"{database.place} is behind the log; --from-file needs a processor that keeps up"
        ) from None


async def _require_source(
    scratch: Scratch, kafka: Kafka, positions: dict[int, Position], export: Export | None
) -> None:
    where = scratch.live.database.place
    if not positions:
        raise UserError(f"no processor has stored a position in {where}")
    if foreign := {position.topic for position in positions.values()} - {kafka.events_topic}:
        raise UserError(f"{where} holds the state of {min(foreign)}, not of {kafka.events_topic}")
    origin = await read_provenance(scratch.live)
    if origin and origin.file_digest and not export:
        raise UserError(f"{where} began as the replay of a file; give it with --from-file")


async def _require_log(
    kafka: Kafka, positions: dict[int, Position], ranges: dict[int, range], export: Export | None
) -> None:
    if losses := await find_losses(kafka, positions, ranges):
        raise UserError(losses[0].cause)
    for partition, position in sorted(positions.items()):
        where = f"partition {partition} of {kafka.events_topic}"
        if partition not in ranges:
            raise UserError(f"{where} no longer exists")
        if not export and (position.base or ranges[partition].start):
            raise UserError(
                f"the beginning of {where} has expired or was deleted; "
                "an export that holds it can be given with --from-file"
            )
