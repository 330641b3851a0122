"""Loads the inventory from Kafka, and finds out what Kafka has lost of it or of the log."""

import contextlib
from datetime import UTC, datetime, timedelta

import msgspec

from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.patches import FetchedRecord
from runwake_runtime.kafka.ranges import digests_at, newest_record, offset_ranges, read_ranges
from runwake_schemas import CoverageEvent, UnreadableError, decode_event, partition_for, record_key
from runwake_watcher.publish.inventory import Header, Inventory, header_key

MEMORY_LOST, LOG_RECREATED, LOG_EXPIRED = "memory_lost", "log_recreated", "log_expired"
# How far back in a partition a lost inventory's last report is looked for.
RECALLED_OFFSETS = 200_000
# An inventory that is older may come from a backup of Kafka, and lack what the database knows.
TRUSTED_AGE = timedelta(minutes=10)


async def read_header(kafka: Kafka, cluster: str) -> Header:
    """The newest header alone. It fences nobody, so a watcher that leads is not disturbed."""
    ranges, key = await offset_ranges(kafka, kafka.state_topic), header_key(cluster)
    home = partition_for(cluster.encode(), len(ranges))
    record = await newest_record(
        kafka, kafka.state_topic, home, ranges[home], lambda each: each.key == key
    )
    with contextlib.suppress(ValueError):
        if record and record.value:
            return msgspec.msgpack.decode(record.value, type=Header)
    return Header()


async def restore_inventory(
    kafka: Kafka, cluster: str, log_ranges: dict[int, range]
) -> tuple[Inventory, str | None]:
    """The inventory, and what was lost, if anything. Fence first."""
    state_ranges = await offset_ranges(kafka, kafka.state_topic)
    home = partition_for(cluster.encode(), len(state_ranges))
    inventory = Inventory(cluster)
    async for _, records in read_ranges(kafka, kafka.state_topic, {home: state_ranges[home]}):
        for record in records:
            try:
                inventory.restore(record.key or b"", record.value)
            except (ValueError, IndexError):
                continue  # Not ours. If it replaced something of ours, the size won't agree.
    header = inventory.header
    whole = header.size == len(inventory) and header.state_partitions == len(state_ranges)
    loss = await find_log_loss(kafka, header, log_ranges)
    if loss == LOG_RECREATED:
        header.partitions, header.log_offsets, header.log_digests = 0, {}, {}
    if not whole:
        inventory.clear()
        if header.reported_at is None:
            await _recall_last_report(kafka, inventory, log_ranges)
        loss = MEMORY_LOST if header.reported_at else None
    if header.reported_at and datetime.now(UTC) - header.reported_at > TRUSTED_AGE:
        header.statement = []
    if not 0 < header.partitions <= len(log_ranges):
        header.partitions = len(log_ranges)
    header.state_partitions = len(state_ranges)
    return inventory, loss


async def find_log_loss(kafka: Kafka, header: Header, ranges: dict[int, range]) -> str | None:
    """Whether the log still holds the last records that were written, and the whole statement."""
    last_written = {n: (at, header.log_digests.get(n)) for n, at in header.log_offsets.items()}
    statement_ends = {n: (each.last, each.digest) for n, each in enumerate(header.statement)}
    for marks in (last_written, statement_ends):
        if any(at >= ranges.get(n, range(0)).stop for n, (at, _) in marks.items()):
            return LOG_RECREATED
        held = {n: at for n, (at, digest) in marks.items() if digest and at in ranges[n]}
        if await digests_at(kafka, kafka.events_topic, held) != {n: marks[n][1] for n in held}:
            return LOG_RECREATED
    expired = any(each.first < ranges[n].start for n, each in enumerate(header.statement))
    return LOG_EXPIRED if expired else None


async def _recall_last_report(kafka: Kafka, inventory: Inventory, ranges: dict[int, range]) -> None:
    """It tells which cluster this was, and over how many partitions its keys were spread."""
    key, header = record_key(inventory.cluster, inventory.cluster), inventory.header

    def report_in(record: FetchedRecord) -> CoverageEvent | None:
        with contextlib.suppress(UnreadableError):
            event = decode_event(record.value or b"") if record.key == key else None
            return event if isinstance(event, CoverageEvent) else None
        return None

    for partition in sorted(ranges, key=lambda n: n != partition_for(key, len(ranges))):
        recent = ranges[partition][-RECALLED_OFFSETS:]
        record = await newest_record(
            kafka, kafka.events_topic, partition, recent, lambda each: bool(report_in(each))
        )
        if record and (report := report_in(record)):
            header.epoch, header.reported_at = report.epoch, report.time
            header.partitions = report.data.partitions
            header.cluster_uid, header.cluster_ca = report.data.cluster_uid, report.data.cluster_ca
            return
