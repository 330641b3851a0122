"""What a question about part of a large log costs beside a full audit, and what a core adds."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import orjson
import psutil

from benchmarks.bench import Bench, timed_command
from benchmarks.eventlog import fill_log
from benchmarks.histories import mixed_engines
from benchmarks.ingesting import require_ends
from benchmarks.results import Figure, WrongStateError, require_equal
from runwake_processor.store.queries import load_queries
from tests.support.stack import fresh_database, query

SQL = load_queries(__file__)
EVENTS, SPAN = 10_000_000, timedelta(days=7)
RUNS_ASKED = 5


def audit(bench: Bench) -> list[Figure]:
    history = mixed_engines(bench.scaled(EVENTS))
    with bench.topics() as kafka, fresh_database(bench.stack) as url:
        ended_at = datetime.now(UTC)
        events = fill_log(kafka, history.dated_records(ended_at - SPAN, ended_at), dated=True)
        settings = bench.settings(kafka, url)
        replaying, _ = timed_command(settings, "replay")
        require_ends(url, history.ends())
        query(url, "VACUUM ANALYZE")

        def audited(*selection: str, **expected: object) -> float:
            seconds, printed = timed_command(settings, "audit", "--output", "json", *selection)
            expected |= {"verdict": "equal", "unchecked": {}}
            require_equal(
                "the audit", {key: orjson.loads(printed)[key] for key in expected}, expected
            )
            return seconds

        def printed(*selection: str, env: dict[str, str] = settings) -> float:
            seconds, lines = timed_command(env, "events", "--output", "jsonl", *selection)
            if not lines:
                raise WrongStateError(f"`runwake events {' '.join(selection)}` printed nothing")
            return seconds

        whole = {"events": events, "runs": len(history.ends())}
        full = [audited(**whole)]
        with _on_one_core(bench):
            alone = [audited(**whole)]
        questions = {}
        for kind, is_gone in (("that is gone", True), ("that still exists", False)):
            uids = [row["uid"] for row in query(url, SQL["runs"], is_gone)]
            asked = random.Random(0).sample(uids, RUNS_ASKED)
            questions[f"`audit --run` of a run {kind}"] = [
                audited("--run", uid, runs=1) for uid in asked
            ]
            questions[f"`events --run` of a run {kind}"] = [printed("--run", uid) for uid in asked]
        recent = "--since", (ended_at - timedelta(minutes=5)).isoformat()
        questions["`events --since` the last 5 minutes"] = [printed(*recent) for _ in asked]
        searching = printed("--run", asked[0], env=bench.settings(kafka))
        folder = bench.scratch() / "archive"
        exporting, _ = timed_command(settings, "export", str(folder))
        verifying, _ = timed_command({}, "export", str(folder), "--verify")
        size = sum(path.stat().st_size for path in folder.iterdir())
    beside = {"unit": "s", "peer": "a full audit", "peer_samples": full}
    return [
        Figure(
            title=f"Audit of {events:,} events, everything on one core",
            samples=alone,
            target=("at least", 1.6),
            note="Kafka and PostgreSQL are held to that core too.",
            **beside,
        ),
        *(
            Figure(title=title, samples=samples, target=("at most", 0.02), **beside)
            for title, samples in questions.items()
        ),
        Figure(title="`events --run` without a database", samples=[searching], **beside),
        Figure(title="Replay of that log", samples=[replaying], **beside),
        Figure(title="Export of that log", samples=[exporting], **beside),
        Figure(title="Verifying the archive", samples=[verifying], **beside),
        Figure(title="Archive", unit="bytes per event", samples=[size / events]),
    ]


@contextmanager
def _on_one_core(bench: Bench) -> Iterator[None]:
    """For this process, the stack's servers, and whatever they start meanwhile."""

    def hold_to(cores: set[int]) -> None:
        for process in (psutil.Process(), *servers):
            for each in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess, ProcessLookupError):
                    for thread in each.threads():
                        os.sched_setaffinity(thread.id, cores)

    ports = {
        int(address.rpartition(":")[2])
        for address in (bench.stack.kafka_servers, urlsplit(bench.stack.database_url).netloc)
    }
    listeners = (
        each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN
    )
    servers = [psutil.Process(each.pid) for each in listeners if each.laddr.port in ports]
    cores = os.sched_getaffinity(0)
    hold_to({min(cores)})
    try:
        yield
    finally:
        hold_to(cores)
