"""Reads what the database, the topics and the cluster hold, past the proxies."""

import json

import asyncpg

from runwake.simulation.objects import meta
from runwake_processor.store.queries import load_queries
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from tests.support.stack import query

QUERIES = load_queries(__file__)
RUN_KINDS = (meta.WORKFLOW, meta.FLYTE_WORKFLOW, meta.VOLCANO_JOB, meta.JOB)


class Reader:
    # While the database is being replaced, or has not been migrated yet.
    FAULTS = (asyncpg.PostgresError, OSError)

    def __init__(self, stack):
        self._database_url = stack.database_url
        self.kafka = Kafka(stack.kafka_servers)

    def rows(self, name, *arguments):
        return query(self._database_url, QUERIES[name], *arguments)

    def runs(self):
        runs = {row["uid"]: row | {"tasks": {}} for row in self.rows("runs")}
        for task in self.rows("tasks"):
            if run := runs.get(task["run_uid"]):
                # A second task of one name must show as one too many.
                doubled = task["name"] in run["tasks"]
                run["tasks"][task["id"] + " again" if doubled else task["name"]] = task
        return runs

    async def topic(self, name):
        """Every committed record, in each partition's order."""
        ranges = await offset_ranges(self.kafka, name)
        return [
            json.loads(record.value)
            async for _, records in read_ranges(self.kafka, name, ranges)
            for record in records
        ]

    async def is_folded(self):
        ranges = await offset_ranges(self.kafka, self.kafka.events_topic)
        stored = {row["partition"]: row["next_offset"] for row in self.rows("offsets")}
        return stored == {partition: held.stop for partition, held in ranges.items()}


async def existing_runs(cluster):
    return {run["metadata"]["uid"] for kind in RUN_KINDS for run in await cluster.list(kind, None)}
