"""Which log a database is held against, and how that work is split into portions."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from runwake_processor.audit.portion import Audit, Portion
from runwake_processor.ingest.log_loss import find_losses, wait_until_caught_up
from runwake_processor.replay.archive import Archive
from runwake_processor.replay.exports import Export
from runwake_processor.replay.origin import read_provenance, refuse_part
from runwake_processor.replay.selection import EARLIEST, LATEST
from runwake_processor.replay.sources import (
    FILE_PARTITION,
    Stretch,
    export_stretch,
    joined_stretches,
    kafka_stretches,
)
from runwake_processor.replay.whereabouts import Area, Whereabouts
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import is_current
from runwake_processor.store.positions import Position, other_topic
from runwake_processor.store.session import Session
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
from runwake_runtime.logs import log

# A processor that keeps up needs a moment. A backup or a stopped one is audited as it is.
CATCH_UP_SECONDS = 3
# An exported file may hold anything up to the log's end, so the snapshot must not be behind that.
PASS_EXPORT_SECONDS = 30


async def open_log(
    kafka: Kafka, database: Database, stored: Archive | Export | None
) -> dict[int, Stretch]:
    """Each partition's last unbroken stretch. Then the database gets time to reach its end."""
    if not await is_current(database):
        raise UserError(f"{database.place} holds no tables of this version of runwake")
    stretches = await kafka_stretches(kafka)
    if isinstance(stored, Archive):
        joined, losses = await joined_stretches(stored, kafka)
        stretches |= {n: parts[-1] for n, parts in joined.items() if parts and parts[-1].kafka}
        for loss in losses:
            if loss.resume_at.base > stored.positions.get(loss.partition, loss.resume_at).base:
                raise UserError(f"{stored.folder} does not match the log: {loss.cause}")
            log.warning("the archive does not reach the log", cause=loss.cause)
    is_file = isinstance(stored, Export)
    try:
        async with asyncio.timeout(PASS_EXPORT_SECONDS if is_file else CATCH_UP_SECONDS):
            await wait_until_caught_up(kafka, database)
    except TimeoutError:
        if is_file:
            raise UserError(
                f"{database.place} is behind the log; --from-file needs a processor that keeps up"
            ) from None
    return stretches


async def require_source(
    live: Session,
    kafka: Kafka,
    positions: dict[int, Position],
    stretches: Mapping[int, Stretch],
    stored: Archive | Export | None,
) -> datetime | None:
    """Refuses a database that is not of this log. Returns the latest cut-off of its retention."""
    where, topic = live.database.place, kafka.events_topic
    if not positions:
        raise UserError(f"no processor has stored a position in {where}")
    if foreign := other_topic(positions, topic):
        raise UserError(f"{where} holds the state of {foreign}, not of {topic}")
    origin = await read_provenance(live)
    refuse_part(origin, live.database)
    if origin and origin.file_digest and not stored:
        raise UserError(f"{where} began as the replay of a file; give it with --from-file")
    if gone := positions.keys() - stretches.keys():
        raise UserError(f"partition {min(gone)} of {topic} no longer exists")
    held = await offset_ranges(kafka, topic)
    ranges = {n: range(each.offsets.start, held[n].stop) for n, each in stretches.items()}
    # Kafka can't show the last record of a position that only the archive still holds.
    comparable = {
        n: at if at.last_offset in held[n] else replace(at, last_offset=None)
        for n, at in positions.items()
    }
    if losses := await find_losses(kafka, comparable, ranges):
        raise UserError(losses[0].cause)
    return origin.pruned_before if origin else None


def folded_part(
    stretches: Mapping[int, Stretch],
    positions: Mapping[int, Position],
    stored: Archive | Export | None,
) -> dict[int, Stretch]:
    """What the database claims to have folded, which may reach past what the log held before."""
    folded = {FILE_PARTITION: export_stretch(stored)} if isinstance(stored, Export) else {}
    for number, stretch in stretches.items():
        start, at = stretch.offsets.start, positions.get(number)
        offsets = range(start, at.next_offset if at else start)
        folded[number] = replace(stretch, offsets=offsets, base=at.base if at else 0)
    return folded


def plan_portions(
    audit: Audit, folded: Mapping[int, Stretch], whereabouts: Whereabouts, folder: Path
) -> list[Portion]:
    selection, portions = audit.selection, []
    if selection.runs and not whereabouts.keys:
        raise UserError(f"neither the database nor the log has a run for {selection}")
    if FILE_PARTITION in folded:
        return [Portion(audit, list(folded.values()), whereabouts.keys, None, folder)]
    for number in whereabouts.areas if selection.runs else folded:
        area, stretch = whereabouts.areas.get(number, Area()), folded[number]
        if selection.runs:
            stretch = replace(stretch, needles=area.needles)
        else:
            # Only the log's end shows whether a run that retention took had been deleted.
            reaches_removed = (selection.since or EARLIEST) < audit.cut_off
            area = replace(area)
            area.widen(selection.since, None if reaches_removed else selection.until)
        since = area.since if area.since > EARLIEST else None
        stretch = replace(stretch, until=area.until if area.until < LATEST else None)
        portions.append(Portion(audit, [stretch], area.keys, since, folder))
    return portions
