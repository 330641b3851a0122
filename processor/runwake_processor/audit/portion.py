"""Audits one partition: folds its events into twins, and compares the objects that it saw."""

from bisect import bisect_left
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import datetime
from operator import itemgetter
from pathlib import Path

import asyncpg
import msgspec

from runwake_processor.audit.comparison import Comparison, note_seen
from runwake_processor.audit.differences import Suspect
from runwake_processor.audit.explanations import families_of, wrong_explanations
from runwake_processor.audit.removals import wrong_removals
from runwake_processor.audit.scratch_tables import make_twins, snapshot_of
from runwake_processor.audit.sieve import Sieve
from runwake_processor.fold.batch import Key
from runwake_processor.replay.exports import Export
from runwake_processor.replay.origin import find_hole
from runwake_processor.replay.selection import EARLIEST, Selection
from runwake_processor.replay.sources import FILE_PARTITION, Stretch
from runwake_processor.replay.workers import OnDone
from runwake_processor.store.database import Database
from runwake_processor.store.decoding import Decoded, Slices, decoded_ahead
from runwake_processor.store.session import Session
from runwake_processor.store.writer import Writer
from runwake_runtime.errors import UserError, one_line
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges


@dataclass(frozen=True)
class Audit:
    """What all portions share. The last two are as in the Sieve and in `queued_families`."""

    kafka: Kafka
    database: Database
    snapshot: str
    selection: Selection
    now: datetime
    cut_off: datetime
    returned: set[Key]
    queued: set[Key]


@dataclass(frozen=True)
class Portion:
    """It has one stretch, or an exported file and all that follow it, as a file mixes partitions.

    Nothing before `since` is wanted. What it finds goes to files in `folder`.
    """

    audit: Audit
    stretches: list[Stretch]
    selected: set[Key]
    since: datetime | None
    folder: Path

    @property
    def suspects_file(self) -> Path:
        return self.folder / f"suspects{self.stretches[0].partition}"

    @property
    def seen_file(self) -> Path:
        return self.folder / f"seen{self.stretches[0].partition}"


@dataclass
class Checked:
    """`expired_until` is set if events that the portion wanted have left the log."""

    events: int = 0
    older_rules: int = 0
    expired_until: datetime | None = None
    fault: str | None = None


async def run_portion(portion: Portion, on_done: OnDone) -> Checked:
    audit, checked = portion.audit, Checked()
    first, horizon = await _start(portion, checked)
    sieve = Sieve(audit.selection, portion.selected, audit.returned, horizon)
    async with snapshot_of(audit.database, audit.snapshot) as live:
        twins = await make_twins(live)
        checked.events = await _fold(audit, [first, *portion.stretches[1:]], twins, sieve, on_done)
        await note_seen(live, sieve)
        comparison = Comparison(live, audit.cut_off)
        with portion.suspects_file.open("wb") as file:
            wrong: set[Key] = set()

            async def keep(suspects: AsyncIterator[Suspect]) -> None:
                async for suspect in suspects:
                    file.write(msgspec.json.encode(suspect) + b"\n")
                    wrong.add((suspect.difference.run_uid or "", suspect.difference.cluster or ""))

            await keep(wrong_removals(live, twins, sieve, audit.cut_off, audit.now))
            await keep(comparison.suspects())
            await live.copy_to_file("seen", portion.seen_file)
            try:
                await keep(wrong_explanations(live, audit.queued | await families_of(live, wrong)))
            except (ValueError, asyncpg.DataError) as error:
                # Some portion names the row, unless the log or the selection leaves it out.
                checked.fault = (
                    f"a row is so damaged that causes can't be checked: {one_line(error)}"
                )
    checked.older_rules = len(comparison.older_rules)
    return checked


async def _start(portion: Portion, checked: Checked) -> tuple[Stretch, datetime | None]:
    """The first stretch from where it is wanted, and the time from which it lacks nothing."""
    held, kafka = portion.stretches[0], portion.audit.kafka
    if isinstance(held.stored, Export):
        return held, None
    if not (held.stored or held.has_beginning):
        # More may have expired while earlier portions ran.
        held = held.within((await offset_ranges(kafka, kafka.events_topic))[held.partition].start)
    wanted = await held.since(portion.since)
    if wanted.offsets.start > held.offsets.start:
        return wanted, portion.since
    if not held.has_beginning:
        event = await replace(held, needles=(), until=None).first_event()
        checked.expired_until = event.time if event else portion.audit.now
    return held, checked.expired_until


async def _fold(
    audit: Audit, stretches: list[Stretch], twins: Session, sieve: Sieve, on_done: OnDone
) -> int:
    writer, events, done = Writer(twins, feed=False), 0, 0
    for stretch in stretches:
        number, start, seen_at = stretch.partition, stretch.offsets.start, EARLIEST
        await writer.locate(audit.kafka.events_topic, {number: start})
        async with aclosing(decoded_ahead(_slices(stretch))) as batches:
            async for batch in batches:
                piece = batch[number]
                seen_at = _date_dead_letters(piece, seen_at)
                if sieve.returned or not sieve.sees_all:
                    piece.events = [pair for pair in piece.events if sieve.admits(pair[1])]
                events += (await writer.write(batch)).events
                on_done(done + piece.next_offset - start)
        done += len(stretch.offsets)
        if number == FILE_PARTITION and not audit.selection:
            ranges = {each.partition: each.offsets for each in stretches[1:]}
            if hole := await find_hole(audit.kafka, ranges, twins):
                raise UserError(hole)
    return events


async def _slices(stretch: Stretch) -> Slices:
    async with aclosing(stretch.slices()) as slices:
        async for piece in slices:
            yield {stretch.partition: piece}


def _date_dead_letters(piece: Decoded, seen_at: datetime) -> datetime:
    """Such a record has no time, but it is no older than the event before it."""
    for letter in piece.dead_letters:
        before = bisect_left(piece.events, letter["offset"], key=itemgetter(0))
        letter["recorded_at"] = piece.events[before - 1][1].time if before else seen_at
    return piece.events[-1][1].time if piece.events else seen_at
