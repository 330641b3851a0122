"""Saves all that an installation has stored, and brings it back at the same offsets."""

import asyncio
import lzma
import subprocess
from base64 import b64encode

import asyncpg
import httpx
import msgspec
from aiokafka import TopicPartition

from runwake.local.postgres import POSTGRESQL
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.groups import committed_offsets
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import all_topics, ensure_topics
from tests.support.services import run_cli

CLUSTER, NAMESPACE = "released", "team"
KINDS = ("namespaces", "pods", "jobs", "persistentvolume", "argoproj", "flyte", "batch.volcano")


class Installation(msgspec.Struct):
    """A topic's record is its partition, offset, key and value. `etcd` is in base64."""

    topics: dict[str, list[tuple[int, int, bytes, bytes | None]]]
    marks: dict[int, tuple[int, str]]
    database: str
    export: str
    etcd: dict[str, str]
    revision: int


def read(path):
    return msgspec.json.decode(lzma.decompress(path.read_bytes()), type=Installation)


async def save(stack, path):
    kafka, topics, objects = Kafka(stack.kafka_servers), {}, {}
    for topic in all_topics(kafka):
        reading = read_ranges(kafka, topic.name, await offset_ranges(kafka, topic.name))
        topics[topic.name] = [
            (each.partition, each.offset, each.key, each.value)
            async for _, records in reading
            for each in records
        ]
    for kind in KINDS:
        span = {"key": f"/registry/{kind}", "range_end": f"/registry/{kind}~"}
        found = _etcd(stack, "range", **{name: _text(key) for name, key in span.items()})
        objects |= {each["key"]: each["value"] for each in found.get("kvs", ())}
    marks = await committed_offsets(kafka, kafka.name("relay"), kafka.events_topic, range(6))
    dump = [POSTGRESQL.program("pg_dump"), "--inserts", "--no-owner", stack.database_url]
    lines = subprocess.check_output(dump, text=True).splitlines()  # noqa: ASYNC221
    installation = Installation(
        topics=topics,
        marks={partition: tuple(mark) for partition, mark in marks.items()},
        database="\n".join(line for line in lines if not line.startswith("\\")),
        export=run_cli("events", "-o", "jsonl", env=stack.env).stdout,
        etcd=objects,
        revision=int(found["header"]["revision"]),
    )
    path.write_bytes(lzma.compress(msgspec.json.encode(installation)))


def restore_cluster(stack, installation):
    """Call before the stack starts. Only etcd takes an object with its old uid."""
    with stack.etcd:
        for key, value in installation.etcd.items():
            _etcd(stack, "put", key=key, value=value)
        with httpx.Client(trust_env=False) as client:
            for _ in range(installation.revision):
                client.post(f"{stack.etcd.url}/v3/kv/put", json={"key": _text("filler")})


async def restore_log_and_database(stack, installation):
    kafka = Kafka(stack.kafka_servers)
    await ensure_topics(kafka, *all_topics(kafka))

    async def refill(topic, partition):
        """Each commit uses up an offset, so commits go where the offsets have a hole."""
        records = [each[1:] for each in installation.topics[topic] if each[0] == partition]
        async with kafka.producer(f"refill.{topic}.{partition}") as producer:
            while records:
                async with producer.transaction():
                    follows = True
                    while follows:
                        offset, key, value = records.pop(0)
                        sent = await producer.send_and_wait(topic, value, key, partition)
                        assert sent.offset == offset
                        follows = records and records[0][0] == offset + 1

    await asyncio.gather(*(refill(topic, n) for topic in installation.topics for n in range(6)))
    async with kafka.consumer(group_id=kafka.name("relay")) as consumer:
        marks = {TopicPartition(kafka.events_topic, n): m for n, m in installation.marks.items()}
        consumer.assign(list(marks))
        await consumer.commit(marks)
    connection = await asyncpg.connect(stack.database_url)
    await connection.execute(installation.database)
    await connection.close()


def _etcd(stack, call, **body):
    url = f"{stack.etcd.url}/v3/kv/{call}"
    return httpx.post(url, json=body, trust_env=False).raise_for_status().json()


def _text(key):
    return b64encode(key.encode()).decode()
