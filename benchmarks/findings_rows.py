"""A page of findings on a bad day, when very many pods are blocked."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import orjson
from msgspec.structs import replace

from benchmarks.bench import Bench, megabytes
from benchmarks.clients import View, time_commands, time_views
from benchmarks.eventlog import fill_log
from benchmarks.histories import CLUSTER, waiting_jobs
from benchmarks.ingesting import ingest
from benchmarks.results import Figure, require_equal
from runwake.local.client import read_url
from runwake_runtime.kafka.client import KafkaRecord
from runwake_schemas import Watch, encode, record_key
from tests.support.made_events import report
from tests.support.stack import fresh_database, query

BLOCKED_PODS, REQUESTS = 50_000, 10
WATCHED = ("pods", "jobs.batch")
COMMANDS = {"`runwake findings`": "findings"}
VIEWS = {"on the page": View("", ".findings li")}


def blocked_pods(bench: Bench) -> list[Figure]:
    count = bench.scaled(BLOCKED_PODS)
    history, through = waiting_jobs(count), defaultdict(list)

    def milliseconds(url: str) -> float:
        began = time.perf_counter()
        total = orjson.loads(read_url(url))["total"]
        require_equal("the page", {"findings": total}, {"findings": count})
        return 1000 * (time.perf_counter() - began)

    def trial() -> tuple[float, float, float, float, float]:
        fill_log(kafka, [_fresh_report()])
        ingest(bench, kafka, database_url, {})
        with bench.processor(kafka, database_url) as server, ThreadPoolExecutor(REQUESTS) as pool:
            url = f"{server.url}/api/v1/findings?kind=stuck"
            cold = max(pool.map(milliseconds, [url] * REQUESTS))
            after_first = megabytes(server, peak=True)
            warm, filtered = milliseconds(url), milliseconds(f"{url}&engine=job")
            list(pool.map(milliseconds, [url] * REQUESTS))
            later = megabytes(server, peak=True)
            clients = time_commands(server.url, COMMANDS, 1) | time_views(server.url, VIEWS, 1)
            for name, samples in clients.items():
                through[name] += samples
            return cold, warm, filtered, after_first, later

    with bench.topics() as kafka, fresh_database(bench.stack) as database_url:
        fill_log(kafka, history.records())
        ingest(bench, kafka, database_url, history.ends(), all_of_it=True)
        query(database_url, "VACUUM ANALYZE")
        cold, warm, filtered, first, later = map(list, zip(*bench.alternate(trial)[0], strict=True))
    title, page = f"Findings of {count:,} blocked pods", {"unit": "ms", "target": ("at most", 100)}
    return [
        Figure(title=f"{title}, a page", samples=warm, **page),
        Figure(title=f"{title}, a page filtered by runs", samples=filtered, **page),
        Figure(title=f"{title}, the first {REQUESTS} requests at once", samples=cold, **page),
        Figure(
            title=f"{title}, peak memory after more requests",
            unit="MB",
            samples=later,
            peer="after the first",
            peer_samples=first,
        ),
        *(Figure(title=f"{title}, {way}", unit="ms", samples=ms) for way, ms in through.items()),
    ]


def _fresh_report() -> KafkaRecord:
    """Nothing is called stuck in a cluster whose watcher is silent."""
    now, watches = datetime.now(UTC), [Watch(resource=each, status="watching") for each in WATCHED]
    event = report(int(now.timestamp()), now, watches=tuple(watches))
    return record_key(CLUSTER, CLUSTER), encode(replace(event, cluster=CLUSTER))
