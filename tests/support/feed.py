"""The change feed in tests: what a log should yield, and what the topic holds."""

import json
from collections import defaultdict
from datetime import UTC, datetime

from aiokafka import AIOKafkaProducer

from runwake.local.blocking import run_blocking
from runwake_runtime.kafka.topics import changes_topic, ensure_topics, events_topic
from runwake_schemas import (
    HEADERS,
    Change,
    ChangeEvent,
    decode_event,
    encode,
    partition_for,
    record_key,
    run_uid_of,
)
from tests.support.offline import fold, recording, records_of

SCENARIOS = ("argo/dag-succeeds", "argo/retry-strategy", "argo/deleted-mid-run", "job/indexed")


def sample_log(*clusters):
    """The same few recorded runs, once for each cluster."""
    notices = [recording(name) for name in SCENARIOS]
    return [
        value for cluster in clusters for each in notices for value in records_of(each, cluster)
    ]


def changes_of(log):
    return fold(map(decode_event, log))[1]


def produce(kafka, topic, records):
    """Append (key, value) pairs, each to the partition of its key."""

    async def send():
        await ensure_topics(kafka, events_topic(kafka), changes_topic(kafka))
        async with AIOKafkaProducer(bootstrap_servers=kafka.servers) as producer:
            sent = [
                await producer.send(topic, value, key, partition_for(key, 6), headers=HEADERS)
                for key, value in records
            ]
            for each in sent:
                await each

    run_blocking(send())


def append_events(kafka, log):
    events = map(decode_event, log)
    keys = [record_key(event.cluster, run_uid_of(event) or event.subject) for event in events]
    produce(kafka, kafka.events_topic, zip(keys, log, strict=True))


def ids_by_run(changes):
    runs = defaultdict(list)
    for change in changes:
        runs[record_key(change.cluster, change.run_uid)].append(change.id)
    return runs


def sent_by_run(records):
    """Like `ids_by_run`, from the topic. It fails if a run is spread over partitions."""
    runs, partitions = defaultdict(list), {}
    for record in records:
        assert partitions.setdefault(record.key, record.partition) == record.partition
        runs[record.key].append(json.loads(record.value)["id"])
    return runs


def append_changes(kafka, changes):
    keys = [record_key(change.cluster, change.run_uid) for change in changes]
    values = [encode(ChangeEvent.of(change)) for change in changes]
    produce(kafka, kafka.changes_topic, zip(keys, values, strict=True))


def a_change(number=0, **fields):
    """A run's final success, unless `fields` say otherwise."""
    usual = {
        "id": f"change-{number}",
        "time": datetime(2027, 1, 1, tzinfo=UTC),
        "sequence": number,
        "cluster": "east",
        "namespace": "ml",
        "run_uid": "uid",
        "run_name": "train",
        "run_attempt": 1,
        "engine": "argo",
        "subject": "run",
        "trigger": "state",
        "previous": "running",
        "state": "succeeded",
        "reason": None,
        "message": None,
        "final": True,
        "backfill": False,
        "event_id": f"event-{number}",
    }
    return Change(**usual | fields)
