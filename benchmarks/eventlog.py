"""Fills and reads topics, and holds a log's contents against the generator's account."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext

import orjson
from more_itertools import chunked
from xxhash import xxh3_64_intdigest

from benchmarks.results import require_equal
from benchmarks.streams import Account
from runwake.local.blocking import run_blocking
from runwake_runtime.kafka.client import Kafka, KafkaRecord, send_records
from runwake_runtime.kafka.patches import FetchedRecord
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import ensure_topics, events_topic
from runwake_schemas import HEADERS, decode_event, partition_for
from runwake_watcher.publish.publisher import FULL_BATCH


def create_log(kafka: Kafka) -> None:
    run_blocking(ensure_topics(kafka, events_topic(kafka)))


def fill_log(
    kafka: Kafka, records: Iterable[KafkaRecord], dated: bool = False, partitions: int | None = None
) -> int:
    """Write as the watcher does under a backlog, into that many `partitions`, and return the count.

    With `dated`, each batch bears the time of its last event, as if it had been sent then. That
    rules out transactions: Kafka dates their markers itself, and a search by time would find those.
    """
    topic = events_topic(kafka)

    async def fill() -> int:
        count = 0
        async with kafka.producer(None if dated else "filler") as producer:
            for batch in chunked(records, FULL_BATCH):
                count += len(batch)
                parts = defaultdict(list)
                for record in batch:
                    parts[partition_for(record[0], partitions or topic.partitions)].append(record)
                seconds = decode_event(batch[-1][1]).time.timestamp() if dated else time.time()
                now, sent = math.ceil(seconds * 1000), []
                async with nullcontext() if dated else producer.transaction():
                    for number, part in parts.items():
                        sent += await send_records(producer, topic.name, number, part, HEADERS, now)
                    for receipt in sent:
                        await receipt
        return count

    create_log(kafka)
    return run_blocking(fill())


def ranges_of(kafka: Kafka, topic: str) -> dict[int, range]:
    return run_blocking(offset_ranges(kafka, topic))


def read_topic(kafka: Kafka, topic: str) -> list[FetchedRecord]:
    async def read() -> list[FetchedRecord]:
        batches = read_ranges(kafka, topic, await offset_ranges(kafka, topic))
        return [record async for _, records in batches for record in records]

    return run_blocking(read())


def object_events(kafka: Kafka) -> list[dict]:
    """Leaves out reports, pulses and roll calls, whose subject is the cluster."""
    events = (orjson.loads(record.value) for record in read_topic(kafka, kafka.events_topic))
    return [event for event in events if event["subject"] != event["cluster"]]


def subject_key(event: dict) -> tuple[str, str]:
    return event["subject"], event.get("data", {}).get("id", "")


def account_of(events: Iterable[dict]) -> Account:
    return {
        subject_key(event): (event["action"] == "DELETED", event.get("data", {}).get("phase"))
        for event in events
    }


def checked_events(kafka: Kafka, whose: str, expected: Account) -> list[dict]:
    events = object_events(kafka)
    require_equal(f"the log of the {whose}", account_of(events), expected)
    return events


def digests(events: Iterable[dict]) -> set[int]:
    """What each event says, without when it was seen. A list's items have no revision in common."""
    said = ([each["subject"], each["action"], each.get("data")] for each in events)
    encoded = (orjson.dumps(each, option=orjson.OPT_SORT_KEYS) for each in said)
    # Go writes a whole float with no fraction.
    return {xxh3_64_intdigest(re.sub(rb"\.0(?=[,}])", b"", each)) for each in encoded}
