"""The processor's speed on a backlog, by the clock, so PostgreSQL's share counts too."""

from collections.abc import Callable
from itertools import count

from benchmarks import ingesting
from benchmarks.bare_write import row_of
from benchmarks.bench import Bench, run_module
from benchmarks.eventlog import fill_log, read_topic
from benchmarks.histories import (
    History,
    attempts_of_one_task,
    mixed_engines,
    one_pod_jobs,
    runs_of,
    waiting_jobs,
)
from benchmarks.ingesting import ingest
from benchmarks.results import Figure, require_equal
from runwake_processor.store.loader import LIVE_WEIGHT, RUN_WEIGHT
from runwake_processor.store.queries import load_queries
from runwake_runtime.kafka.client import Kafka
from tests.support.stack import fresh_database, query

SQL = load_queries(__file__)
EVENTS, SINGLE_EVENTS = 150_000, 6000
SMALL_RUN, LARGE_RUN, STORED_TASKS = 10, 10_000, 10_000_000
SMALL_RUNS = f"{SMALL_RUN}-task runs, empty database"
JOBS, JOBS_IN_FLIGHT, ATTEMPTS = 50_000, 1000, 5000


def throughput(bench: Bench) -> list[Figure]:
    history = mixed_engines(bench.scaled(EVENTS))
    with bench.topics() as kafka:
        events = fill_log(kafka, history.records())
        ours, singly, batched = bench.alternate(
            lambda: 1e6 / _cost_when_empty(bench, history),
            _bare_write(bench, kafka, "each", bench.scaled(SINGLE_EVENTS)),
            _bare_write(bench, kafka, "batch", events),
        )
    note = f"{events:,} events of {len(history.ends()):,} runs, from the recordings."
    shared = {"title": "Processor, mixed engines", "unit": "events a second", "samples": ours}
    return [
        Figure(
            **shared, peer="a transaction per event", peer_samples=singly, target=("at least", 10)
        ),
        Figure(
            **shared,
            peer="the bare write in batches",
            peer_samples=batched,
            target=("at least", 0.4),
            note=note,
        ),
    ]


def jobs(bench: Bench) -> list[Figure]:
    count, sizes = bench.scaled(JOBS), []
    history = one_pod_jobs(count, JOBS_IN_FLIGHT)

    def processor() -> float:
        # The feed remembers what it has sent of a log, so each round needs a log of its own.
        with bench.topics() as kafka, fresh_database(bench.stack) as url:
            fill_log(kafka, history.records())
            seconds = ingest(bench, kafka, url, history.ends(), all_of_it=True).seconds
            sizes.append(query(url, ingesting.SQL["stored"])[0]["bytes"] / count)
        return count / seconds

    with bench.topics() as kafka:
        events = fill_log(kafka, history.records())
        bare_write = _bare_write(bench, kafka, "batch", events)
        ours, theirs = bench.alternate(processor, lambda: bare_write() * count / events)
    return [
        Figure(
            title=f"Processor, {count:,} one-pod jobs",
            unit="jobs a second",
            samples=ours,
            peer="the bare write in batches",
            peer_samples=theirs,
            target=("at least", 0.55),
            note="Until the feed has every change, and every run its summary.",
        ),
        Figure(
            title="Database, a one-pod job", unit="bytes", samples=sizes, target=("at most", 3300)
        ),
    ]


def many_attempts(bench: Bench) -> list[Figure]:
    count = bench.scaled(ATTEMPTS, 10)
    many, few = bench.alternate(
        lambda: _cost_when_empty(bench, attempts_of_one_task(count)),
        lambda: _cost_when_empty(bench, attempts_of_one_task(count // 10, runs=10)),
    )
    title = f"Processor, {count:,} attempts of one task"
    return [_costs(title, many, "ten tasks with a tenth each", few)]


def beyond_the_cache(bench: Bench) -> list[Figure]:
    """Every job is live throughout. In one partition, each of its events is in another batch."""

    def trial(count: int) -> tuple[float, float]:
        history = waiting_jobs(count)
        with bench.topics() as kafka, fresh_database(bench.stack) as url:
            events = fill_log(kafka, history.records(), partitions=1)
            seconds, peak = ingest(bench, kafka, url, history.ends())
        return seconds / events * 1e6, peak

    # A job is a run, a task and a pod.
    fitting = bench.scaled(LIVE_WEIGHT // (RUN_WEIGHT + 2))
    trials = bench.alternate(lambda: trial(10 * fitting), lambda: trial(fitting))
    (beyond, peaks), (within, usual_peaks) = (map(list, zip(*each, strict=True)) for each in trials)
    title, peer = f"Processor, {30 * fitting:,} live objects", "a tenth, which fit its cache"
    memory = {"unit": "MB", "samples": peaks, "peer": peer, "peer_samples": usual_peaks}
    return [_costs(title, beyond, peer, within), Figure(title=f"{title}, peak memory", **memory)]


def large_run(bench: Bench) -> list[Figure]:
    size = bench.scaled(LARGE_RUN)
    large, small = bench.alternate(
        lambda: _cost_when_empty(bench, runs_of(size, size)),
        lambda: _cost_when_empty(bench, runs_of(SMALL_RUN, size)),
    )
    return [_costs(f"Processor, a run of {size:,} tasks", large, SMALL_RUNS, small)]


def full_database(bench: Bench) -> list[Figure]:
    tasks, stored, batches = bench.scaled(LARGE_RUN), bench.scaled(STORED_TASKS), count(1)
    with fresh_database(bench.stack) as url:
        _cost(bench, runs_of(SMALL_RUN, SMALL_RUN), url)
        for table, uid in (("runs", "uid"), ("tasks", "run_uid")):
            columns = query(url, SQL["columns"], table, uid)[0]["names"]
            multiply = SQL["multiply"].format(table=table, uid=uid, columns=columns)
            query(url, multiply, stored // SMALL_RUN)
        # Otherwise the first round would pay for the load.
        query(url, "VACUUM ANALYZE")
        query(url, "CHECKPOINT")
        full, empty = bench.alternate(
            lambda: _cost(bench, runs_of(SMALL_RUN, tasks, next(batches)), url),
            lambda: _cost_when_empty(bench, runs_of(SMALL_RUN, tasks)),
        )
    figure = _costs(f"Processor, {stored:,} tasks stored", full, SMALL_RUNS, empty)
    figure.note = "The stored tasks and their runs were loaded by SQL, with no pods or history."
    return [figure]


def _costs(title: str, samples: list[float], peer: str, baseline: list[float]) -> Figure:
    return Figure(
        title=title,
        unit="µs per event",
        samples=samples,
        peer=peer,
        peer_samples=baseline,
        target=("at most", 1.5),
    )


def _cost_when_empty(bench: Bench, history: History) -> float:
    with fresh_database(bench.stack) as url:
        return _cost(bench, history, url)


def _cost(bench: Bench, history: History, database_url: str) -> float:
    with bench.topics() as kafka:
        events = fill_log(kafka, history.records())
        seconds = ingest(bench, kafka, database_url, history.ends()).seconds
    query(database_url, SQL["forget_log"])
    return seconds / events * 1e6


def _bare_write(bench: Bench, kafka: Kafka, mode: str, events: int) -> Callable[[], float]:
    def trial() -> float:
        with fresh_database(bench.stack) as url:
            arguments = (kafka.servers, kafka.prefix, url, mode, events)
            seconds = float(run_module("benchmarks.bare_write", *arguments))
            offsets = dict(row.values() for row in query(url, ingesting.SQL["offsets"]))
            stored = {row["key"]: tuple(row.values()) for row in query(url, SQL["bare_states"])}
            require_equal("its history", query(url, SQL["bare_history"])[0], {"events": events})
        log = read_topic(kafka, kafka.events_topic)
        rows = (row_of(record) for record in log if record.offset < offsets[record.partition])
        require_equal("the bare write", stored, {row[0]: row for row in rows})
        return events / seconds

    return trial
