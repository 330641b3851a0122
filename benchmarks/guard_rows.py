"""How long the guard makes a request wait, where it needs no request of its own to answer."""

import time
import uuid
from contextlib import closing
from http.client import HTTPSConnection
from statistics import quantiles

import orjson

from benchmarks.bench import Bench
from benchmarks.results import Figure, require_equal
from runwake.local.blocking import run_blocking
from runwake.local.guard import Guard
from runwake.simulation.objects import argo, meta, schedules
from runwake_runtime.kafka.topics import ensure_topics, events_topic
from tests.support.services import Metrics
from tests.support.waiting import eventually

REQUESTS, PER_SECOND = 1000, 100
LATER = "2026-01-01T00:00:10Z"


def latency(bench: Bench) -> list[Figure]:
    cases = {
        "a heartbeat of 1 kB": ("schedule-heartbeats", _heartbeat(0)),
        "a heartbeat of 300 kB": ("schedule-heartbeats", _heartbeat(300_000)),
        "a run's deletion": ("deletions", _deletion()),
    }
    count = bench.scaled(REQUESTS, 100)
    with bench.topics() as kafka:
        run_blocking(ensure_topics(kafka, events_topic(kafka)))
        env = bench.settings(kafka) | {"KUBECONFIG": str(bench.stack.kubeconfig)}
        with Guard(bench.scratch(), env, "schedule-heartbeats,deletions") as guard:
            samples = bench.alternate(
                *(lambda case=case: _p99(guard, *case, count) for case in cases.values())
            )
            expected = {
                "heartbeat_dropped": 2 * count * bench.rounds,
                "deletion": count * bench.rounds,
            }

            def acts() -> dict[str, float]:
                metrics = Metrics(guard.read("/metrics"))
                return {kind: metrics("runwake_acts_total", kind=kind) for kind in expected}

            eventually(lambda: acts()["deletion"] >= expected["deletion"])
            require_equal("the count of acts", acts(), expected)
    return [
        Figure(title=f"Guard's p99 for {title}", unit="ms", samples=each, target=("at most", 10))
        for title, each in zip(cases, samples, strict=True)
    ]


def _p99(guard: Guard, name: str, request: dict, count: int) -> float:
    body, times = orjson.dumps({"request": {"uid": "1", "namespace": "default", **request}}), []
    uid = request["oldObject"]["metadata"]["uid"].encode()
    with closing(HTTPSConnection(guard.listen, context=guard.trust)) as connection:
        connection.connect()
        for _ in range(count):
            # Requests to delete one object would count as one deletion.
            unique = body.replace(uid, str(uuid.uuid4()).encode())
            began = time.perf_counter()
            connection.request("POST", f"/{name}", unique)
            connection.getresponse().read()
            times.append(time.perf_counter() - began)
            time.sleep(max(0, 1 / PER_SECOND - times[-1]))
    return quantiles(times, n=100)[98] * 1000


def _heartbeat(padding: int) -> dict:
    old = meta.stored(schedules.scheduled_workflow("default", "hourly", padding), 1)
    return {"operation": "UPDATE", "oldObject": old, "object": schedules.restamped(old, LATER)}


def _deletion() -> dict:
    return {
        "operation": "DELETE",
        "resource": {"group": "argoproj.io", "version": "v1alpha1", "resource": "workflows"},
        "userInfo": {"username": "somebody"},
        "oldObject": meta.stored(argo.workflow("default", "deleted", ["main"]), 1),
    }
