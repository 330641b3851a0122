"""Both services under ten times the usual churn, in which every object is deleted in the end.

The processor has its shortest retention, so it begins to remove runs after an hour.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.bench import Bench, cpu_once_done, megabytes
from benchmarks.eventlog import ranges_of, read_topic
from benchmarks.histories import recorded_stories
from benchmarks.ingesting import require_ends, seconds_to_catch_up
from benchmarks.programs import ReplayServer
from benchmarks.results import Figure
from benchmarks.streams import COPY, Script, token_of, whole_lives
from runwake.local.client import read_url
from runwake.local.services import running
from runwake_processor.store.queries import load_queries
from runwake_runtime.kafka.client import Kafka
from runwake_schemas import OUTCOMES
from tests.support.services import Metrics
from tests.support.stack import fresh_database, query

SQL = load_queries(__file__)
RATE, SECONDS, COPIES_AT_ONCE = 3000, 90, 10
SAMPLES = 40
# Older runs may have been removed by the time that they are checked.
CHECKED_SECONDS = 1200
# Kafka's cleaner looks for work every 15 seconds.
CLEANER_SECONDS = 20


def soak(bench: Bench) -> list[Figure]:
    seconds, lives = bench.scaled(SECONDS, 4), whole_lives()
    copies = RATE * seconds // sum(map(len, lives))
    scripts = [
        Script(bench.scratch() / "script", copies, COPIES_AT_ONCE, seconds).write(notices)
        for notices in lives
    ]
    ends = {
        uid.replace(COPY, token_of(copy)): end
        for copy in range(max(copies - copies * CHECKED_SECONDS // seconds, 0), copies)
        for story in recorded_stories()
        for uid, end in story.ends.items()
        # The deletion at the end changes what had no outcome.
        if end[0] in OUTCOMES
    }
    with (
        ThreadPoolExecutor() as pool,
        bench.topics() as kafka,
        fresh_database(bench.stack) as url,
        ReplayServer(bench.scratch(), scripts) as server,
    ):
        watcher, processor = bench.watcher(kafka, server.kubeconfig), bench.processor(kafka, url)
        processor.args.append("--retention=1h")
        memory, tracked = {watcher: [], processor: []}, []
        with running(watcher, processor):
            playing = pool.submit(server.play)
            for _ in range(SAMPLES):
                time.sleep(seconds / SAMPLES)
                for service, series in memory.items():
                    series.append(megabytes(service))
                metrics = Metrics(read_url(f"{watcher.url}/metrics").decode())
                tracked.append(metrics("runwake_watcher_tracked"))
            stream_ended = time.monotonic()
            playing.result()

            def check() -> float:
                seconds_to_catch_up(processor, kafka, url)
                stored_at = time.monotonic()
                require_ends(url, ends)
                return stored_at - stream_ended

            _, behind = cpu_once_done(watcher, check)
        [runs] = query(url, SQL["kept_and_removed"])
        time.sleep(min(bench.scaled(CLEANER_SECONDS), CLEANER_SECONDS))
        state = _state_topic(kafka, max(tracked))
    load = (
        f"{RATE:,} updates a second for {seconds} s, all stored {behind:.0f} s after that. "
        f"Retention removed {runs['removed']:,} runs and left {runs['kept']:,}."
    )
    return [*(_growth(each.name, series, load) for each, series in memory.items()), state]


def _growth(service: str, series: list[float], load: str) -> Figure:
    quarter = SAMPLES // 4
    tenths = ", ".join(f"{median(series[at : at + 4]):.0f}" for at in range(0, SAMPLES, 4))
    return Figure(
        title=f"Soak, the {service}'s memory in the last quarter",
        unit="MB",
        samples=series[-quarter:],
        peer="the second quarter",
        peer_samples=series[quarter : 2 * quarter],
        target=("at most", 1.1),
        note=f"{load} MB in each tenth: {tenths}.",
    )


def _state_topic(kafka: Kafka, most_live: float) -> Figure:
    written = sum(span.stop for span in ranges_of(kafka, kafka.state_topic).values())
    records = read_topic(kafka, kafka.state_topic)
    tombstones = sum(record.value is None for record in records)
    live = sum(value is not None for value in {r.key: r.value for r in records}.values())
    return Figure(
        title="Soak, the state topic afterwards",
        unit="records",
        samples=[len(records)],
        peer="the most objects and tasks alive at once",
        peer_samples=[most_live],
        note=f"Of {written:,} offsets written, {tombstones:,} tombstones and "
        f"{len(records) - tombstones:,} values are left, for {live:,} live keys.",
    )
