"""Kafka, an archive and an exported file as one thing: stretches of records, read in slices."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from more_itertools import chunked

from runwake_processor.ingest.log_loss import Loss, find_losses
from runwake_processor.replay.archive import Archive, Segment, open_archive
from runwake_processor.replay.exports import Export, open_export
from runwake_processor.replay.selection import SLACK
from runwake_processor.store.decoding import BATCH_FETCH_BYTES, BATCH_RECORDS, LogRecord, Slice
from runwake_processor.store.positions import Position
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import PEEK_BYTES, offset_ranges, offsets_since, read_ranges
from runwake_schemas import Event, UnreadableError, decode_event

FILE_TOPIC = "an exported file"
FILE_PARTITION = -1

OnProgress = Callable[[int, int], None]
"""Takes the offsets done and their total."""


def open_stored(path: Path | None, head: str | None) -> Archive | Export | None:
    if path and path.is_dir():
        return open_archive(path, head)
    if head is not None:
        raise UserError("--head is for the folder of an archive, given with --from-file")
    return open_export(path) if path else None


def event_in(record: LogRecord) -> Event | None:
    with suppress(UnreadableError):
        return decode_event(record.value or b"")
    return None


@dataclass(frozen=True)
class Stretch:
    """Offsets of one partition with none lost between them: those that are `stored`, then Kafka's.

    `lost` tells of a hole before it, and `base` is as in a Position. The last two fields spare a
    reader work: it stops once the log is well past `until`, and gets only the records that
    contain one of the `needles`.
    """

    partition: int
    offsets: range
    kafka: Kafka | None = None
    stored: Archive | Export | None = None
    base: int = 0
    lost: str | None = None
    until: datetime | None = None
    needles: tuple[bytes, ...] = ()

    @property
    def has_beginning(self) -> bool:
        return not (self.offsets.start or self.base or self.lost)

    def within(self, start: int | None = None, stop: int | None = None) -> "Stretch":
        stop = self.offsets.stop if stop is None else min(stop, self.offsets.stop)
        return replace(self, offsets=range(min(max(start or 0, self.offsets.start), stop), stop))

    async def since(self, time: datetime | None) -> "Stretch":
        """A later part of it, which has every event from that time on."""
        if time is None or isinstance(self.stored, Export):
            return self
        for segment in self._segments():
            if segment.latest and segment.latest >= time:
                return self.within(segment.first_offset)
        start = self._stored_until
        if kafka := self.kafka:
            whole = {self.partition: self.offsets}
            found = await offsets_since(kafka, kafka.events_topic, whole, time - SLACK)
            start = max(start, found[self.partition])
        return self.within(start)

    async def slices(self, fetch_bytes: int = BATCH_FETCH_BYTES) -> AsyncGenerator[Slice, None]:
        async with aclosing(self._fetches(fetch_bytes)) as fetches:
            async for fetched in fetches:
                for records in chunked(fetched, BATCH_RECORDS):
                    if self.until and _are_all_after(records, self.until + SLACK):
                        return
                    yield Slice(self._with_needles(records), records[-1].offset + 1)
        if self.offsets:
            yield Slice((), self.offsets.stop)

    async def first_event(self, wanted: Callable[[Event], bool] = bool) -> Event | None:
        async with aclosing(self.slices(PEEK_BYTES)) as slices:
            async for piece in slices:
                for event in map(event_in, piece.records):
                    if event and wanted(event):
                        return event
        return None

    async def _fetches(self, fetch_bytes: int) -> AsyncGenerator[Iterator[LogRecord], None]:
        stored, offsets = self.stored, self.offsets
        if isinstance(stored, Export):
            yield stored.read(offsets.start)
        elif stored:
            for segment in self._segments():
                yield (line for line in stored.read(segment) if line.offset in offsets)
        if kafka := self.kafka:
            rest = {self.partition: self.within(self._stored_until).offsets}
            async with aclosing(read_ranges(kafka, kafka.events_topic, rest, fetch_bytes)) as read:
                async for _, records in read:
                    yield iter(records)

    @property
    def _stored_until(self) -> int:
        return self.stored.segments[-1].end.next_offset if isinstance(self.stored, Archive) else 0

    def _segments(self) -> Iterator[Segment]:
        for segment in self.stored.segments if isinstance(self.stored, Archive) else ():
            if self.within(segment.first_offset, segment.end.next_offset).offsets:
                yield segment

    def _with_needles(self, records: list[LogRecord]) -> list[LogRecord]:
        if not self.needles:
            return records
        found = {
            record.offset
            for needle in self.needles
            for record in records
            if needle in (record.value or b"")
        }
        return [record for record in records if record.offset in found]


def _are_all_after(records: Sequence[LogRecord], time: datetime) -> bool:
    events = filter(None, map(event_in, reversed(records)))
    last = next(events, None)
    return last is not None and last.time > time and all(event.time > time for event in events)


def export_stretch(export: Export) -> Stretch:
    return Stretch(FILE_PARTITION, range(export.records), stored=export)


async def kafka_stretches(kafka: Kafka) -> dict[int, Stretch]:
    """All that Kafka holds now, by partition."""
    ranges = await offset_ranges(kafka, kafka.events_topic)
    return {number: Stretch(number, held, kafka) for number, held in ranges.items()}


async def joined_stretches(
    archive: Archive, kafka: Kafka | None
) -> tuple[dict[int, list[Stretch]], list[Loss]]:
    """Each partition's stretches in order. The last goes on into Kafka, unless a loss says why."""
    stretches = _archived_stretches(archive)
    if kafka is None:
        return stretches, []
    archive.require_topic(topic := kafka.events_topic)
    ranges = await offset_ranges(kafka, topic)
    ends = dict.fromkeys(ranges, Position(topic, 0)) | archive.positions
    losses = await find_losses(kafka, ends, ranges)
    for number in ranges.keys() - {loss.partition for loss in losses}:
        last = stretches[number].pop() if stretches[number] else Stretch(number, range(0))
        offsets = range(last.offsets.start, ranges[number].stop)
        stretches[number].append(replace(last, offsets=offsets, kafka=kafka))
    return stretches, losses


def _archived_stretches(archive: Archive) -> defaultdict[int, list[Stretch]]:
    unbroken: defaultdict[int, list[list[Segment]]] = defaultdict(list)
    for segment in archive.segments:
        if segment.lost or not unbroken[segment.partition]:
            unbroken[segment.partition].append([])
        unbroken[segment.partition][-1].append(segment)

    def stretch(segments: Iterable[Segment]) -> Stretch:
        part = Archive(archive.folder, tuple(segments))
        first, end = part.segments[0], part.segments[-1].end
        offsets = range(first.first_offset, end.next_offset)
        return Stretch(first.partition, offsets, None, part, end.base, first.lost)

    return defaultdict(list, {n: list(map(stretch, parts)) for n, parts in unbroken.items()})
