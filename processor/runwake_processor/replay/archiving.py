"""Appends what is new in the log to an archive. Wherever it is interrupted, the archive is whole.

A segment is written under a staged name, then listed by replacing the manifest, and only then
renamed. So a file with a segment's name that the manifest lacks is never an export's doing.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from time import monotonic

import cramjam

from runwake_processor.ingest.log_loss import find_losses
from runwake_processor.replay.archive import (
    MANIFEST,
    STAGED,
    Archive,
    Segment,
    file_name,
    packed_line,
    read_manifest,
)
from runwake_processor.replay.sources import OnProgress, Stretch, event_in
from runwake_processor.store.decoding import LogRecord
from runwake_processor.store.positions import Position
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges, record_digest

SEGMENT_BYTES = 32 * 2**20
# The manifest is written whole, so not after every segment.
COMMIT_SECONDS = 10


@dataclass
class Exported:
    """`added` are the new segments of `archive`. With `is_first`, it had none before."""

    archive: Archive
    added: tuple[Segment, ...]
    is_first: bool


@dataclass
class _Draft:
    """The records of the next segment."""

    partition: int
    start: Position
    lost: str | None = None
    lines: bytearray = field(default_factory=bytearray)
    records: int = 0
    latest: datetime | None = None
    last: LogRecord | None = None

    def add(self, record: LogRecord) -> None:
        if event := event_in(record):
            self.latest = max(self.latest or event.time, event.time)
        self.lines += packed_line(record.offset, record.value or b"", event is not None)
        self.records, self.last = self.records + 1, record

    def end_at(self, next_offset: int) -> Position:
        end, last = replace(self.start, next_offset=next_offset), self.last
        if last is None:
            return end
        return replace(end, last_offset=last.offset, last_digest=record_digest(last.value))


class _Appender:
    def __init__(self, folder: Path, descriptor: int) -> None:
        self._descriptor, self._committed_at = descriptor, monotonic()
        self.archive = Archive(folder)
        if (folder / MANIFEST).exists():
            self.archive = read_manifest(folder)
        elif any(path.suffix != STAGED and path.name != "lost+found" for path in folder.iterdir()):
            raise UserError(f"{folder} is not empty, and has no {MANIFEST}")

    def stage(self, draft: _Draft, next_offset: int) -> _Draft:
        """Returns the draft that follows."""
        archive, packed = self.archive, bytes(cramjam.zstd.compress(draft.lines))
        segment = Segment(
            file=file_name(len(archive.segments) + 1, draft.partition),
            partition=draft.partition,
            first_offset=draft.start.next_offset,
            end=draft.end_at(next_offset),
            records=draft.records,
            latest=draft.latest,
            lost=draft.lost,
            sha256=sha256(packed).hexdigest(),
            previous=archive.head,
        )
        self._write_staged(segment.file, packed)
        self.archive = replace(archive, segments=(*archive.segments, segment))
        if monotonic() - self._committed_at >= COMMIT_SECONDS:
            self.commit()
        return _Draft(draft.partition, segment.end)

    def commit(self) -> None:
        """Also clears up after an export that was interrupted."""
        folder = self.archive.folder
        self._write_staged(MANIFEST, self.archive.manifest()).replace(folder / MANIFEST)
        os.fsync(self._descriptor)
        listed = {segment.file for segment in self.archive.segments}
        for path in list(folder.glob(f"*{STAGED}")):
            if path.stem in listed:
                path.replace(folder / path.stem)
            else:
                path.unlink()
        self._committed_at = monotonic()

    def _write_staged(self, name: str, contents: bytes) -> Path:
        path = self.archive.folder / (name + STAGED)
        with path.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        os.fsync(self._descriptor)
        return path


@contextmanager
def _alone_in(folder: Path) -> Iterator[int]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield descriptor
        finally:
            os.close(descriptor)
    except BlockingIOError:
        raise UserError(f"another export is writing {folder}") from None
    except OSError as error:
        raise UserError(f"can't write the archive {folder}: {error.strerror}") from error


async def export_log(kafka: Kafka, folder: Path, on_progress: OnProgress) -> Exported:
    """Where the log has moved past the archive, the next segment says so, and it goes on."""
    topic = kafka.events_topic
    with _alone_in(folder) as descriptor:
        appender = _Appender(folder, descriptor)
        before = appender.archive
        before.require_topic(topic)
        ranges = await offset_ranges(kafka, topic)
        positions = dict.fromkeys(ranges, Position(topic, 0)) | before.positions
        drafts = {number: _Draft(number, positions[number]) for number in ranges}
        for loss in await find_losses(kafka, {n: positions[n] for n in drafts}, ranges):
            drafts[loss.partition] = _Draft(loss.partition, loss.resume_at, loss.cause)
        spans = {n: range(draft.start.next_offset, ranges[n].stop) for n, draft in drafts.items()}
        done, total = 0, sum(map(len, spans.values()))
        for number, span in spans.items():
            draft = drafts[number]
            async with aclosing(Stretch(number, span, kafka).slices()) as slices:
                async for piece in slices:
                    for record in piece.records:
                        if len(draft.lines) >= SEGMENT_BYTES:
                            draft = appender.stage(draft, record.offset)
                        draft.add(record)
                    on_progress(done + piece.next_offset - span.start, total)
            if span or draft.lost:
                appender.stage(draft, span.stop)
            done += len(span)
        appender.commit()
    archive = appender.archive
    return Exported(archive, archive.segments[len(before.segments) :], not before.segments)
