"""Rebuilds state with the processor's own writer. It sends no changes, and can always resume."""

from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime

from runwake_processor.explainer import explain_some
from runwake_processor.ingest.log_loss import find_losses
from runwake_processor.replay import origin
from runwake_processor.replay.exports import Export
from runwake_processor.replay.origin import USE_ANOTHER, Provenance
from runwake_processor.replay.sources import (
    FILE_PARTITION,
    FILE_TOPIC,
    OnProgress,
    file_slices,
    log_slices,
)
from runwake_processor.store.database import Database
from runwake_processor.store.decoding import Slices, decoded_ahead
from runwake_processor.store.migrations import migrate
from runwake_processor.store.positions import OvertakenError, read_positions
from runwake_processor.store.session import open_session
from runwake_processor.store.writer import Writer
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges


@dataclass
class Replayed:
    """What this call added. `expired` says that the log's beginning was gone."""

    events: int = 0
    unreadable: int = 0
    resumed: bool = False
    expired: bool = False


async def replay(
    source: Kafka | Export, database: Database, until: datetime | None, on_progress: OnProgress
) -> Replayed:
    if isinstance(source, Kafka):
        wanted, topic = Provenance("kafka", until=until), source.events_topic
        ranges = await offset_ranges(source, topic)
    else:
        wanted, topic = Provenance("file", source.digest, until), FILE_TOPIC
        ranges = {FILE_PARTITION: range(source.records)}
    async with open_session(database) as session:
        await origin.refuse_other_data(session)
        await migrate(database)
        _require_same(await origin.register(session, wanted), wanted, database)
        writer = Writer(session, feed=False)
        known = await read_positions(session)
        if foreign := {position.topic for position in known.values()} - {topic}:
            raise UserError(f"{database.place} holds a replay of {min(foreign)}; {USE_ANOTHER}")
        if isinstance(source, Kafka) and (losses := await find_losses(source, known, ranges)):
            raise UserError(f"can't resume: {losses[0].cause}; {USE_ANOTHER}")
        positions = await writer.locate(topic, {n: held.start for n, held in ranges.items()})
        rest = {n: range(positions[n].next_offset, held.stop) for n, held in ranges.items()}
        slices = (
            log_slices(source, rest, until)
            if isinstance(source, Kafka)
            else file_slices(source, rest[FILE_PARTITION].start, until)
        )
        result = await _write(writer, slices, ranges, until, on_progress)
        while await explain_some(session):
            pass
    result.resumed = bool(known)
    result.expired = not known and any(held.start for held in ranges.values())
    return result


def _require_same(stored: Provenance, wanted: Provenance, database: Database) -> None:
    if stored.writer == "processor":
        held = "a processor's data"
    elif stored.file_digest != wanted.file_digest:
        other_file = "another file" if wanted.writer == "file" else "a file"
        held = f"a replay of {other_file if stored.writer == 'file' else 'Kafka'}"
    elif stored.until == wanted.until or (wanted.writer == "kafka" and _is_later(wanted, stored)):
        return
    elif stored.until:
        held = f"a replay that resumes with --until {stored.until.isoformat()}"
    else:
        held = "a replay that resumes without --until"
    raise UserError(f"{database.place} holds {held}; {USE_ANOTHER}")


def _is_later(wanted: Provenance, stored: Provenance) -> bool:
    return wanted.until is None or (stored.until is not None and wanted.until > stored.until)


async def _write(
    writer: Writer,
    slices: Slices,
    ranges: Mapping[int, range],
    until: datetime | None,
    on_progress: OnProgress,
) -> Replayed:
    result, total = Replayed(), sum(map(len, ranges.values()))
    async with aclosing(decoded_ahead(slices)) as batches:
        async for batch in batches:
            async with writer.session.transaction():
                await origin.hold(writer.session, until, finished=False)
                try:
                    tally = await writer.write(batch)
                except OvertakenError:
                    raise UserError(
                        f"another replay is writing {writer.session.database.place}"
                    ) from None
            result.events += tally.events
            result.unreadable += tally.unreadable
            done = sum(writer.positions[n].next_offset - held.start for n, held in ranges.items())
            on_progress(done, total)
    await origin.hold(writer.session, until, finished=True)
    on_progress(total, total)
    return result
