"""Loads the watcher's memory, and rebuilds it from the log if it is lost or incomplete."""

import contextlib
import sys
from datetime import UTC, datetime

from runwake_runtime.kafka import Kafka, partition_for
from runwake_runtime.logs import log
from runwake_runtime.reading import offset_ranges, read_ranges
from runwake_schemas import (
    CoverageEvent,
    Event,
    RunEvent,
    TaskEvent,
    UnreadableError,
    decode_event,
    record_key,
    subject_of,
)
from runwake_watcher.memory import UNSENT, Entry, Memory
from runwake_watcher.recording import ending_of

CLUSTER_REPLACED = "cluster_replaced"
LEFT_SELECTOR = "left_selector"


async def restore_memory(kafka: Kafka, cluster: str) -> tuple[Memory, str | None]:
    """The memory, and the reason why its checkpoints no longer hold, if any. Fence first."""
    state_ranges = await offset_ranges(kafka, kafka.state_topic)
    log_ranges = await offset_ranges(kafka, kafka.events_topic)
    home = partition_for(cluster.encode(), len(state_ranges))
    memory = Memory(cluster)
    async for _, records in read_ranges(kafka, kafka.state_topic, {home: state_ranges[home]}):
        for record in records:
            try:
                memory.restore(record.key or b"", record.value)
            except (ValueError, IndexError):
                continue  # Not ours. If it replaced something of ours, the size won't agree.
    header, loss = memory.header, None
    whole = header.size == len(memory) and header.state_partitions == len(state_ranges)
    if not whole:
        await _rebuild(kafka, memory, log_ranges)
        loss = "memory_lost" if header.epoch else None
    elif _was_recreated(header.log_offsets, log_ranges):
        for resource, uid, entry in memory.objects():
            entry.fingerprint = UNSENT
            memory.keep(resource, uid, entry)
        header.partitions, header.log_offsets, loss = 0, {}, "log_recreated"
    if loss:
        log.warning("publishing every object again", cause=loss, objects=len(memory))
    if loss or not header.epoch:
        memory.new_epoch(datetime.now(UTC))
    if not 0 < header.partitions <= len(log_ranges):
        header.partitions = len(log_ranges)
    header.state_partitions = len(state_ranges)
    return memory, loss


def _was_recreated(written: dict[int, int], ranges: dict[int, range]) -> bool:
    return any(ranges.get(number, range(0)).stop <= offset for number, offset in written.items())


async def _rebuild(kafka: Kafka, memory: Memory, ranges: dict[int, range]) -> None:
    memory.clear()
    memory.header.log_offsets = {}
    prefix = record_key(memory.cluster, "")
    live: dict[tuple[str, str], Entry] = {}
    async for _, records in read_ranges(kafka, kafka.events_topic, ranges):
        for record in records:
            if (record.key or b"").startswith(prefix):
                with contextlib.suppress(UnreadableError):
                    if event := decode_event(record.value or b""):
                        _recall(memory, live, event)
    for (resource, uid), entry in live.items():
        memory.keep(resource, uid, entry)


def _recall(memory: Memory, live: dict[tuple[str, str], Entry], event: Event) -> None:
    header = memory.header
    header.epoch = max(header.epoch, event.epoch)
    if isinstance(event, CoverageEvent):
        header.partitions, header.reported_at = event.data.partitions, event.time
        header.cluster_uid, header.cluster_ca = event.data.cluster_uid, event.data.cluster_ca
    elif not isinstance(event, TaskEvent):
        key = (f"{subject_of(event)}:{event.resource}", event.subject)
        if event.action == "DELETED" or event.untracked in (CLUSTER_REPLACED, LEFT_SELECTOR):
            live.pop(key, None)
            return
        entry = live.setdefault(key, Entry(sys.intern(event.namespace), event.name))
        entry.run, entry.untracked = event.runuid, bool(event.untracked)
        if isinstance(event, RunEvent) and event.data and not event.data.unreadable:
            entry.ending = ending_of(event.data)
