"""What is built on the log: replay and the change feed."""

import time
from collections import Counter
from contextlib import aclosing

import orjson

import runwake
from benchmarks import ingesting
from benchmarks.bench import Bench, timed_command
from benchmarks.eventlog import fill_log, read_topic
from benchmarks.histories import mixed_engines
from benchmarks.ingesting import ingest, require_ends, seconds_to_catch_up, seconds_to_send
from benchmarks.results import Figure, require_equal
from runwake.local.blocking import run_blocking
from runwake_processor.store.queries import load_queries
from runwake_runtime.kafka.client import Kafka
from tests.support.stack import fresh_database, query

SQL = load_queries(__file__)
REPLAYED_EVENTS, FEED_EVENTS = 1_000_000, 100_000


def replay(bench: Bench) -> list[Figure]:
    history, stack = mixed_engines(bench.scaled(REPLAYED_EVENTS)), bench.stack
    with bench.topics() as kafka, fresh_database(stack) as live:
        events = fill_log(kafka, history.records())

        def processor() -> float:
            with fresh_database(stack) as url:
                return ingest(bench, kafka, url, history.ends()).seconds

        def command() -> float:
            with fresh_database(stack) as url:
                seconds, _ = timed_command(bench.settings(kafka, url), "replay")
                require_ends(url, history.ends())
            return seconds

        processing, replaying = bench.alternate(processor, command)
        peak = ingest(bench, kafka, live, history.ends()).peak_megabytes
        [stored] = query(live, ingesting.SQL["stored"])
    beside = {"unit": "s", "peer": "the live processor", "peer_samples": processing}
    return [
        Figure(
            title=f"Replay of {events:,} events", samples=replaying, target=("at most", 1), **beside
        ),
        Figure(title=f"Processor, peak memory over {events:,} events", unit="MB", samples=[peak]),
        Figure(
            title="Database, tables and indexes",
            unit="bytes per event",
            samples=[stored["bytes"] / events],
            note=f"{stored['pods']:,} pods and {stored['tasks']:,} tasks, from events of "
            f"{sum(len(value) for _, value in history.records()) / events:.0f} bytes.",
        ),
    ]


def feed(bench: Bench) -> list[Figure]:
    history = mixed_engines(bench.scaled(FEED_EVENTS))

    def trial() -> tuple[float, float, float]:
        with bench.topics() as kafka, fresh_database(bench.stack) as url:
            fill_log(kafka, history.records())
            processor = bench.processor(kafka, url)
            processor.launch()
            try:
                storing = seconds_to_catch_up(processor, kafka, url)
                sending = storing + seconds_to_send(processor)
            finally:
                processor.stop()
            sent = [orjson.loads(each.value) for each in read_topic(kafka, kafka.changes_topic)]
            # The history leaves out that a provisional outcome was confirmed.
            kept = Counter(each["id"] for each in sent if each["data"]["trigger"] != "confirmed")
            require_equal("the feed", kept, Counter(r["id"] for r in query(url, SQL["change_ids"])))
            received, reading = run_blocking(_consume(kafka, len(sent)))
            require_equal("the consumer", received, Counter(each["id"] for each in sent))
        return len(sent) / sending, len(sent) / storing, len(sent) / reading

    sent, stored, read = zip(*bench.alternate(trial)[0], strict=True)
    return [
        Figure(
            title="Change feed, from a backlog of events",
            unit="changes a second",
            samples=list(sent),
            peer="the same changes reaching the database",
            peer_samples=list(stored),
        ),
        Figure(
            title="Change feed, read by `runwake.changes`",
            unit="changes a second",
            samples=list(read),
        ),
    ]


async def _consume(kafka: Kafka, count: int) -> tuple[Counter[str], float]:
    """The ids of the first changes, and the seconds from the first of them to the last."""
    changes = runwake.changes(
        "bench", servers=kafka.servers, topic_prefix=kafka.prefix, start="beginning"
    )
    async with aclosing(changes):
        ids, began = [(await anext(changes)).id], time.perf_counter()
        ids += [(await anext(changes)).id for _ in range(count - 1)]
        return Counter(ids), time.perf_counter() - began
