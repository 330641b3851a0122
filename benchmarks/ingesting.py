"""Follows a processor by the offsets that it commits with its rows, and checks those rows."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import asyncpg
import orjson

from benchmarks.bench import Bench, megabytes
from benchmarks.eventlog import ranges_of
from benchmarks.histories import Ends
from benchmarks.results import WrongStateError, require_equal
from runwake.local import Service
from runwake.local.blocking import run_blocking
from runwake.local.client import read_url
from runwake_processor.store.queries import load_queries
from runwake_runtime.kafka.client import Kafka
from tests.support.services import Metrics
from tests.support.stack import query
from tests.support.waiting import eventually

SQL = load_queries(__file__)
STALL_SECONDS = 120

Offsets = dict[int, int]


class Ingested(NamedTuple):
    seconds: float
    peak_megabytes: float


def sample_offsets(
    database_url: str, interval: float, done: Callable[[Offsets], bool]
) -> list[tuple[float, Offsets]]:
    """Each time at which new offsets were seen, in seconds since 1970, and those offsets."""

    async def sample() -> list[tuple[float, Offsets]]:
        connection, seen = await asyncpg.connect(database_url), [(time.time(), {})]
        try:
            while not done(seen[-1][1]):
                await asyncio.sleep(interval)
                with suppress(asyncpg.UndefinedTableError):
                    if (offsets := dict(await connection.fetch(SQL["offsets"]))) != seen[-1][1]:
                        seen.append((time.time(), offsets))
                if time.time() - seen[-1][0] > STALL_SECONDS:
                    raise WrongStateError("the processor has stopped short of the log's end")
        finally:
            await connection.close()
        return seen[1:]

    return run_blocking(sample())


def seconds_to_catch_up(processor: Service, kafka: Kafka, database_url: str) -> float:
    """From when the processor has its first offsets to when it has the log's last event."""
    ends = ranges_of(kafka, kafka.events_topic)

    def done(offsets: Offsets) -> bool:
        processor.check()
        # The last offset of a partition is a transaction's marker.
        return all(offsets.get(number, -1) >= span.stop - 1 for number, span in ends.items())

    seen = sample_offsets(database_url, 0.02, done)
    return seen[-1][0] - seen[0][0]


def seconds_to_send(processor: Service) -> float:
    """From now until every change that it has made is on the feed."""

    def all_sent() -> bool:
        metrics = Metrics(read_url(f"{processor.url}/metrics").decode())
        made = metrics("runwake_processor_changes_total")
        return metrics("runwake_processor_sent_changes_total") >= made

    began = time.perf_counter()
    eventually(all_sent, timeout=STALL_SECONDS)
    return time.perf_counter() - began


def seconds_to_explain(database_url: str) -> float:
    began = time.perf_counter()
    eventually(lambda: not query(database_url, SQL["unexplained"]), timeout=STALL_SECONDS)
    return time.perf_counter() - began


def ingest(
    bench: Bench, kafka: Kafka, database_url: str, ends: Ends, all_of_it: bool = False
) -> Ingested:
    """What a new processor needs to fold the log. `all_of_it` adds the feed and the explainer."""
    processor = bench.processor(kafka, database_url)
    processor.launch()
    try:
        seconds = seconds_to_catch_up(processor, kafka, database_url)
        if all_of_it:
            seconds += seconds_to_explain(database_url) + seconds_to_send(processor)
        peak = megabytes(processor, peak=True)
    finally:
        processor.stop()
    require_ends(database_url, ends)
    return Ingested(seconds, peak)


def require_ends(database_url: str, ends: Ends) -> None:
    rows = query(database_url, SQL["ends"], list(ends))
    found = {row["uid"]: (row["state"], orjson.loads(row["tasks"] or "{}")) for row in rows}
    require_equal("the processor's record", found, ends)
