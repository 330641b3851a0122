"""A sealed archive: a folder of compressed segments, and a manifest that chains their digests.

Each line of the manifest names one segment with its SHA-256, and holds the SHA-256 of the line
before. The head, which is that of the last line, so vouches for every byte before it. The last
line is followed by the head itself, or an edit of that line would show only against a kept head.
"""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import cramjam
import msgspec

from runwake_processor.replay.exports import Line
from runwake_processor.store.positions import Position, other_topic
from runwake_runtime.errors import UserError

MANIFEST, SUFFIX, STAGED = "manifest.jsonl", ".jsonl.zst", ".staged"
NO_HEAD = "0" * 64
_OFFSET, _EVENT, _BASE64 = b'{"offset":', b"event", b"base64"


class BrokenArchiveError(UserError):
    """The archive is not as it was written."""


class Segment(msgspec.Struct, frozen=True):
    """One partition's records from `first_offset` to `end`. `lost` tells of a hole before them."""

    file: str
    partition: int
    first_offset: int
    end: Position
    records: int
    latest: datetime | None
    lost: str | None
    sha256: str
    previous: str

    @property
    def digest(self) -> str:
        return sha256(msgspec.json.encode(self)).hexdigest()


@dataclass(frozen=True)
class Archive:
    folder: Path
    segments: tuple[Segment, ...] = ()

    @property
    def head(self) -> str:
        return self.segments[-1].digest if self.segments else NO_HEAD

    @property
    def positions(self) -> dict[int, Position]:
        return {segment.partition: segment.end for segment in self.segments}

    def manifest(self) -> bytes:
        return msgspec.json.Encoder().encode_lines([*self.segments, {"head": self.head}])

    def read(self, segment: Segment) -> Iterator[Line]:
        for line in bytes(cramjam.zstd.decompress(self.sealed(segment))).split(b"\n")[:-1]:
            offset, _, rest = line.partition(b',"')
            form, _, value = rest[:-1].partition(b'":')
            record = value if form == _EVENT else base64.b64decode(value)
            yield Line(int(offset.removeprefix(_OFFSET)), record)

    def sealed(self, segment: Segment) -> bytes:
        """The file's bytes, checked at each reading, since it may change after a first one."""
        path = self.folder / segment.file
        # An export that was interrupted may have listed a segment and not yet renamed it.
        staged = path.with_name(path.name + STAGED)
        try:
            packed = (staged if staged.exists() and not path.exists() else path).read_bytes()
        except FileNotFoundError:
            raise BrokenArchiveError(f"the segment {path} is missing") from None
        except OSError as error:
            raise UserError(f"can't read {path}: {error.strerror}") from error
        if (found := sha256(packed).hexdigest()) == segment.sha256:
            return packed
        if other := next((each for each in self.segments if each.sha256 == found), None):
            raise BrokenArchiveError(f"the segment {path} is out of order: it holds {other.file}")
        raise BrokenArchiveError(f"the segment {path} was edited")

    def require_topic(self, topic: str) -> None:
        if other := other_topic(self.positions, topic):
            raise UserError(f"{self.folder} is an archive of {other!r}, not of {topic}")


def packed_line(offset: int, record: bytes, is_event: bool) -> bytes:
    """JSON that gives back the record's exact bytes, whatever they are."""
    if is_event and record == record.strip() and b"\n" not in record:
        return b'%s%d,"%s":%s}\n' % (_OFFSET, offset, _EVENT, record)
    return b'%s%d,"%s":"%s"}\n' % (_OFFSET, offset, _BASE64, base64.b64encode(record))


def open_archive(folder: Path, head: str | None = None) -> Archive:
    """Verifies all of it. `head` is one that an export printed, now or at any earlier time."""
    archive = read_manifest(folder)
    heads = {NO_HEAD, *(segment.digest for segment in archive.segments)}
    if head is not None and head.strip().lower() not in heads:
        raise BrokenArchiveError(
            f"{folder} never had the head {head.strip()!r}: it was cut short or rewritten, "
            "or is another archive"
        )
    for segment in archive.segments:
        archive.sealed(segment)
    return archive


def read_manifest(folder: Path) -> Archive:
    """Verifies the chain and the files' names, but not their contents."""
    path = folder / MANIFEST
    try:
        # First, because an export lists a segment before it gives the file its name.
        files = {each.name for each in folder.glob(f"*{SUFFIX}")}
        text = path.read_bytes()
    except FileNotFoundError:
        if files:
            raise BrokenArchiveError(f"{path} is missing") from None
        raise UserError(f"{folder} is no archive of `runwake export`: no {MANIFEST}") from None
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}") from error
    if b"\r\n" in text or not text.startswith(b"{"):
        raise BrokenArchiveError(f"{path} was edited, or saved with other line ends or encoding")
    archive = Archive(folder, tuple(_chained(path, text.split(b"\n")[:-2])))
    if archive.manifest() != text:
        raise BrokenArchiveError(f"{path} was edited or cut short in its last two lines")
    if unlisted := files - {segment.file for segment in archive.segments}:
        raise BrokenArchiveError(f"the segment {min(unlisted)!r} is missing from {path}")
    return archive


def _chained(path: Path, lines: Iterable[bytes]) -> Iterator[Segment]:
    previous = NO_HEAD
    for number, line in enumerate(lines, 1):
        try:
            segment = msgspec.json.decode(line, type=Segment)
        except ValueError:
            raise BrokenArchiveError(f"line {number} of {path} was edited") from None
        if segment.file != (name := file_name(number, segment.partition)):
            raise BrokenArchiveError(
                f"line {number} of {path} has {segment.file!r}, so the segment "
                f"{name.partition('-')[0]} is missing or out of order"
            )
        if segment.previous != previous:
            raise BrokenArchiveError(
                f"the chain of {path} breaks at the segment {name}: "
                f"line {number} or the one before was edited"
            )
        previous = sha256(line).hexdigest()
        yield segment


def file_name(number: int, partition: int) -> str:
    return f"{number:08}-partition-{partition}{SUFFIX}"
