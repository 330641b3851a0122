"""Times the API on a large record, beside a bare `SELECT 1` through the same server.

`python -m benchmarks.api_rows [--runs N] [--tasks N] [--stack DIR]` runs it alone.
"""

import argparse
import asyncio
import hashlib
import multiprocessing
import secrets
import socket
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import asyncpg
import httpx
from litestar import get
from litestar.di import NamedDependency

from runwake.local import Postgres, Stack
from runwake.local.blocking import run_blocking
from runwake.local.services import running
from runwake_processor.api import app
from runwake_processor.api.auth.gate import Gate
from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.api.server import serving
from runwake_processor.explainer import explain_some
from runwake_processor.query.paging import cursor_of
from runwake_processor.query.reader import Record
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import migrate
from runwake_processor.store.queries import load_queries
from runwake_processor.store.session import open_session
from runwake_runtime.health import Readiness, listen_on
from runwake_runtime.lifecycle import run_until_signal

QUERIES = load_queries(__file__)
LARGE_RUN = 10_000
# More than the five after which PostgreSQL would turn to a generic plan.
REPEATS = 11
ALLOWED_RATIO, ALLOWED_MS, ALLOWED_REPORT_MS = 50, 50, 1000
REPORTS = ("namespace", "pipeline", "cause", "label:team", "day")

FILTERS = {
    "no filter": "",
    "cluster, common": "cluster=east",
    "cluster, old": "cluster=former",
    "cluster, rare": "cluster=lab",
    "namespace, common": "namespace=team-0",
    "namespace, old": "namespace=former-team",
    "namespace, rare": "namespace=sandbox",
    "engine, common": "engine=argo",
    "engine, rare": "engine=ray",
    "state, common": "state=succeeded",
    "state, rare": "state=untracked",
    "two states": "state=failed,terminated",
    "two rare states": "state=untracked,suspended",
    "reason, common": "reason=completed",
    "reason, rare": "reason=forbidden",
    "part of name, common": "search=train",
    "part of name, old": "search=legacy",
    "part of name, rare": "search=uokk",
    "part of name, two letters": "search=kk",
    "label, common": "label=tier=prod",
    "label, one pipeline": "label=pipeline=p700",
    "label, old": "label=era=old",
    "label, rare": "label=owner=ada",
    "label exists, rare": "label=owner",
    "engine's run id": f"engine_run_id={hashlib.md5(b'engine7').hexdigest()}",
    "schedule, common": "schedule=nightly-0",
    "schedule, rare": "schedule=nightly--1",
    "owner, rare": "owner=schedule--1",
    "time range": "since=20d&until=19d",
    "top": "top=true",
    "cause, common": "cause=error",
    "cause, top": "cause=out_of_memory&top=true",
    "cause, rare": "cause=untracked",
    "pipeline": "pipeline=p700",
    "live": "deleted=false",
    "deleted": "deleted=true",
    "namespace and state": "namespace=team-50&state=failed",
    "namespace, state and label": "namespace=team-0&state=failed&label=tier=test",
}


class Served(NamedTuple):
    """A loaded record. `requests` has the paths to time, by name."""

    url: str
    requests: dict[str, str]
    small_run: str
    large_run: str


@contextmanager
def served_record(server_url: str, runs: int, tasks: int | None = None) -> Iterator[Served]:
    """`tasks` defaults to ten a run. The database is dropped afterwards."""
    with _database(server_url) as database_url:
        requests = run_blocking(load(database_url, runs, tasks or 10 * runs))
        with _server(database_url) as url:
            yield Served(url, requests, _uid(runs - 1), _uid(runs))


def time_requests(served: Served) -> list[dict[str, Any]]:
    """A row for each request: `name`, its `samples`, their median `ms`, `allowed_ms` and more."""
    rows = []
    with httpx.Client(base_url=f"{served.url}/api/v1", timeout=60, trust_env=False) as client:
        for name, path in served.requests.items():
            baseline = statistics.median(_milliseconds(client, "/select-1")[0])
            samples, answer = _milliseconds(client, path)
            ms = statistics.median(samples)
            allowed = (
                ALLOWED_REPORT_MS
                if "report:" in name
                else max(ALLOWED_MS, ALLOWED_RATIO * baseline)
            )
            rows.append(
                {
                    "name": name,
                    "ms": round(ms, 2),
                    "samples": samples,
                    "baseline_ms": round(baseline, 2),
                    "ratio": round(ms / baseline, 1),
                    "allowed_ms": round(allowed),
                    "within": ms <= allowed,
                    "items": len(answer["items"]) if "items" in answer else answer.get("total", 1),
                }
            )
    return rows


async def load(url: str, runs: int, tasks: int) -> dict[str, str]:
    """Fill an empty database, and return the requests to time."""
    await migrate(Database(url))
    connection = await asyncpg.connect(url)
    try:
        indexes = await connection.fetch(QUERIES["indexes"])
        for name, _ in indexes:
            await connection.execute(f"DROP INDEX {name}")
        await connection.execute(QUERIES["unlogged"])
        await connection.execute(QUERIES["runs"], runs)
        await connection.execute(QUERIES["nesting"], runs)
        await connection.execute(QUERIES["tasks"], tasks / runs, _uid(runs), LARGE_RUN)
        await connection.execute(QUERIES["pods"])
        await connection.execute(QUERIES["details"])
        await connection.execute(QUERIES["surroundings"])
        for _, definition in indexes:
            await connection.execute(definition)
        await connection.execute(QUERIES["queue"])
        await connection.execute("VACUUM ANALYZE")
        await _explain_all(url, runs)
        await connection.execute("VACUUM ANALYZE runs, run_summaries")
        *deep, name = await connection.fetchrow(QUERIES["nth_run"], runs * 9 // 10)
    finally:
        await connection.close()
    cursor = cursor_of(dict(zip(("created_at", "uid", "cluster"), deep, strict=True)))
    large = f"/runs/{_uid(runs)}"
    return {
        **{f"list: {label}": f"/runs?{query}" for label, query in FILTERS.items()},
        "list: name": f"/runs?name={name}",
        "deep page": f"/runs?cursor={cursor}",
        "deep page of a namespace": f"/runs?cursor={cursor}&namespace=team-0",
        "counts: all": "/counts",
        "counts: top": "/counts?top=true",
        "counts: last day": "/counts?since=1d",
        "counts: namespace": "/counts?namespace=team-50",
        "run view": f"/runs/{_uid(runs - 1)}",
        "run's tasks": f"/runs/{_uid(runs - 1)}/tasks",
        "large run: view": large,
        "large run: page of tasks": f"{large}/tasks",
        "large run: failed tasks": f"{large}/tasks?state=failed",
        "large run: page of history": f"{large}/history",
        "large run: view at a time": f"{large}?at=0s",
        "schedules: all": "/schedules",
        "schedules: of a namespace": "/schedules?namespace=team-0",
        "volumes: all": "/volumes",
        "volumes: of an old namespace": "/volumes?namespace=former-team",
        "volumes: that exist, of a namespace": "/volumes?deleted=false&namespace=team-50",
        "volumes: check": "/volumes/check?cluster=east&namespace=team-0&name=none",
        "unindexed: node": "/runs?node=node-7",
        "list: active on a day": "/runs?active_since=20d&active_until=19d",
        **{f"report: {by}": f"/report?since=31d&by={by}" for by in REPORTS},
        "report: half, beside the other half": "/report?since=15d",
        "attempts report: a day by node": "/report?since=1d&by=node",
        "attempts report: a pipeline by task": "/report?since=31d&by=task&pipeline=p700",
    }


async def _explain_all(url: str, runs: int) -> None:
    began = time.perf_counter()
    async with open_session(Database(url)) as session:
        while await explain_some(session):
            pass
    print(f"The explainer took {time.perf_counter() - began:.0f} s for {runs:,} runs.", flush=True)


def _uid(number: int) -> str:
    return str(uuid.UUID(hashlib.md5(str(number).encode()).hexdigest()))


def _milliseconds(client: httpx.Client, path: str) -> tuple[list[float], Any]:
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        response = client.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return times, response.json()


@contextmanager
def _database(server_url: str) -> Iterator[str]:
    async def execute(statement: str) -> None:
        connection = await asyncpg.connect(server_url)
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    name = f"bench_api_{secrets.token_hex(4)}"
    run_blocking(execute(f"CREATE DATABASE {name}"))
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        run_blocking(execute(f"DROP DATABASE {name} WITH (FORCE)"))


@contextmanager
def _server(url: str) -> Iterator[str]:
    """The processor's own HTTP server in a process of its own, with one route more."""
    with listen_on("127.0.0.1:0") as listener:
        base = f"http://127.0.0.1:{listener.getsockname()[1]}"
        spawn = multiprocessing.get_context("spawn")
        server = spawn.Process(target=_serve, args=(listener, url), daemon=True)
        server.start()
    try:
        yield base
    finally:
        server.terminate()
        server.join()


def _serve(listener: socket.socket, url: str) -> None:
    @get("/select-1")
    async def select_one(record: NamedDependency[Record]) -> int:
        return await record.pool.fetchval("SELECT 1")

    async def serve() -> None:
        gate = Gate(AccessSettings(), "127.0.0.1")
        async with serving(listener, Database(url), Readiness(), gate):
            await asyncio.Event().wait()

    app.ROUTES.append(select_one)
    run_until_signal(serve())


def print_rows(rows: list[dict[str, Any]]) -> None:
    print(f"{'request':40}{'ms':>9}{'SELECT 1':>10}{'ratio':>8}{'items':>9}")
    for row in rows:
        figures = "{name:40}{ms:9.1f}{baseline_ms:10.2f}{ratio:8.1f}{items:9}".format(**row)
        print(figures if row["within"] else f"{figures}  over")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.api_rows", description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--tasks", type=int, help="default: ten a run")
    parser.add_argument("--stack", type=Path, metavar="DIR", help="of `runwake local up --dir DIR`")
    options = parser.parse_args()
    if options.runs < 100 or (options.tasks or options.runs) < options.runs:
        parser.error("it takes at least 100 runs, and a task for each")
    with ExitStack() as cleanup:
        if options.stack:
            url = Stack.attach(options.stack).database_url
        else:
            postgres = Postgres(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
            cleanup.enter_context(running(postgres))
            url = postgres.url
        print_rows(
            time_requests(cleanup.enter_context(served_record(url, options.runs, options.tasks)))
        )


if __name__ == "__main__":
    main()
