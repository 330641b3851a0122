"""An exported log: JSON Lines, one record each. It is checked whole before any of it is used."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from runwake_runtime.errors import UserError, one_line
from runwake_schemas import UnreadableError, clip, decode_event

LINE_LIMIT = 2**21


class Line(NamedTuple):
    offset: int
    value: bytes


@dataclass(frozen=True)
class Export:
    """`digest` covers the records alone, so it outlasts renaming, gzip and other line ends."""

    path: Path
    digest: str
    records: int

    def read(self, start: int = 0) -> Iterator[Line]:
        digest = xxh3_128()
        for offset, (_, value) in zip(range(self.records), _lines(self.path), strict=False):
            digest.update(value)
            if offset >= start:
                yield Line(offset, value)
        if digest.hexdigest() != self.digest:
            raise UserError(f"{self.path} changed while it was read")


def open_export(path: Path) -> Export:
    if path.exists() and not path.is_file():
        raise UserError(f"{path} must be a regular file, because it is read twice")
    digest, records = xxh3_128(), 0
    for number, value in _lines(path):
        try:
            decode_event(value)
        except UnreadableError as error:
            raise UserError(
                f"line {number} of {path} is no event: {clip(repr(str(error)), 200)}; "
                "expected one record per line, as from `runwake events -o jsonl`"
            ) from error
        digest.update(value)
        records += 1
    if not records:
        raise UserError(f"{path} holds no events")
    return Export(path, digest.hexdigest(), records)


def as_line(record: bytes) -> bytes:
    """Valid JSON can hold a line break only between tokens, where a space means the same."""
    return record.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n"


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
            file.seek(0)
            text = io.TextIOWrapper(file, encoding)
            for number, line in enumerate(iter(lambda: text.readline(LINE_LIMIT), ""), 1):
                if len(line) == LINE_LIMIT:
                    raise UserError(f"line {number} of {path} is longer than any event (2 MiB)")
                # Files that were joined may each have begun with a byte order mark.
                if value := line.lstrip("\ufeff").strip():
                    yield number, value.encode()
    except UnicodeError as error:
        raise UserError(f"{path} is neither UTF-8 nor UTF-16 text, nor named .gz") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or one_line(error)
        raise UserError(f"can't read {path}: {cause}") from error
