"""A peer: an upsert, a history row and the offset for each event, with no rules at all.

Given Kafka, a topic prefix, a database, `each` or `batch`, and a count, it prints its seconds.
"""

import sys
import time

import asyncpg
import orjson
import uvloop
from aiokafka import TopicPartition

from runwake_processor.store.queries import load_queries
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.patches import FetchedRecord
from runwake_runtime.kafka.topics import events_topic

SQL = load_queries(__file__)
FETCH_RECORDS = 2000


def row_of(record: FetchedRecord) -> tuple[str, int, str | None]:
    event = orjson.loads(record.value)
    data = event.get("data", {})
    return event["subject"] + data.get("id", ""), int(event["revision"]), data.get("phase")


async def write_each(connection: asyncpg.Connection, records: list[FetchedRecord]) -> None:
    for record in records:
        row = row_of(record)
        async with connection.transaction():
            await connection.execute(SQL["upsert"], *row)
            await connection.execute(SQL["remember"], *row)
            await connection.execute(SQL["advance"], record.partition, record.offset + 1)


async def write_batch(connection: asyncpg.Connection, records: list[FetchedRecord]) -> None:
    rows = [row_of(record) for record in records]
    newest = {row[0]: row for row in rows}.values()
    offsets = {record.partition: record.offset + 1 for record in records}
    async with connection.transaction():
        await connection.execute(SQL["upsert_many"], *zip(*newest, strict=True))
        await connection.copy_records_to_table("history", records=rows)
        await connection.executemany(SQL["advance"], offsets.items())


async def main(servers: str, prefix: str, database_url: str, mode: str, count: str) -> None:
    kafka, left = Kafka(servers, prefix), int(count)
    topic, write = events_topic(kafka), {"each": write_each, "batch": write_batch}[mode]
    connection = await asyncpg.connect(database_url)
    await connection.execute(SQL["create"])
    async with kafka.consumer(
        auto_offset_reset="earliest", max_partition_fetch_bytes=2**20
    ) as consumer:
        consumer.assign([TopicPartition(topic.name, each) for each in range(topic.partitions)])
        began = time.perf_counter()
        while left:
            fetched = await consumer.getmany(timeout_ms=500, max_records=min(FETCH_RECORDS, left))
            if records := [record for part in fetched.values() for record in part]:
                await write(connection, records)
                left -= len(records)
        print(time.perf_counter() - began)
    await connection.close()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
