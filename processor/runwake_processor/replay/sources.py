"""Kafka and exported files as the same thing: slices for the writer, in bounded batches."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from datetime import datetime
from itertools import islice, takewhile

from runwake_processor.replay.exports import Export
from runwake_processor.store.decoding import (
    BATCH_FETCH_BYTES,
    BATCH_RECORDS,
    LogRecord,
    Slice,
    Slices,
)
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import read_ranges
from runwake_schemas import Event, UnreadableError, decode_event

FILE_TOPIC = "an exported file"
FILE_PARTITION = -1

OnProgress = Callable[[int, int], None]
"""Takes the offsets done and their total."""


def event_in(record: LogRecord) -> Event | None:
    with suppress(UnreadableError):
        return decode_event(record.value or b"")
    return None


async def records_in(
    kafka: Kafka, partition: int, span: range
) -> AsyncGenerator[list[LogRecord], None]:
    fetches = read_ranges(kafka, kafka.events_topic, {partition: span}, BATCH_FETCH_BYTES)
    async with aclosing(fetches):  # type: ignore[type-var]
        async for _, records in fetches:
            for start in range(0, len(records), BATCH_RECORDS):
                yield records[start : start + BATCH_RECORDS]


async def log_slices(
    kafka: Kafka, spans: Mapping[int, range], until: datetime | None = None
) -> Slices:
    """Each partition ends before its first event after `until`, so nothing is skipped."""
    for partition, span in sorted(spans.items()):
        end = span.stop
        async with aclosing(records_in(kafka, partition, span)) as batches:
            async for records in batches:
                due = list(takewhile(lambda record: _is_due(record, until), records))
                if due:
                    yield {partition: Slice(due, due[-1].offset + 1)}
                if len(due) < len(records):
                    end = records[len(due)].offset
                    break
        if span:
            yield {partition: Slice((), end)}


async def file_slices(export: Export, start: int = 0, until: datetime | None = None) -> Slices:
    """A file mixes the partitions, so later events are left out wherever they stand."""
    lines = export.read(start)
    while batch := list(islice(lines, BATCH_RECORDS)):
        due = [line for line in batch if _is_due(line, until)]
        yield {FILE_PARTITION: Slice(due, batch[-1].offset + 1)}


def _is_due(record: LogRecord, until: datetime | None) -> bool:
    return until is None or (event := event_in(record)) is None or event.time <= until
