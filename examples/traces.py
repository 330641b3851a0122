"""Sends each top run that ends as an OpenTelemetry trace, with a span for each child and attempt.

Needs opentelemetry-sdk and opentelemetry-exporter-otlp-proto-http. The usual OTEL_ variables
say where the traces go.
"""

import asyncio
import os
from collections.abc import Iterator
from datetime import datetime

import httpx
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import runwake

provider = TracerProvider(resource=Resource.create({"service.name": "runwake"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=100_000))
tracer = provider.get_tracer("runwake")
token = os.environ.get("RUNWAKE_API_TOKEN")
api = httpx.Client(
    base_url=os.environ.get("RUNWAKE_API_URL", "http://127.0.0.1:8080") + "/api/v1",
    headers={"Authorization": f"Bearer {token}"} if token else {},
)


def get(run: dict, part: str = "", cursor: str = "") -> dict:
    query = {"cluster": run["cluster"], "cursor": cursor}
    return api.get(f"/runs/{run['uid']}{part}", params=query).raise_for_status().json()


def tasks_of(run: dict) -> Iterator[dict]:
    cursor = ""
    while cursor is not None:
        page = get(run, "/tasks", cursor)
        yield from page["items"]
        cursor = page["next"]


def add_span(name: str, work: dict, parent: trace.Span | None, attributes: dict) -> trace.Span:
    start, end = (
        int(datetime.fromisoformat(time).timestamp() * 1e9)
        for time in (work["created_at"], work["finished_at"] or work["created_at"])
    )
    known = {key: value for key, value in attributes.items() if value is not None}
    span = tracer.start_span(
        name, parent and trace.set_span_in_context(parent), attributes=known, start_time=start
    )
    if work["state"] == "failed":
        span.set_status(trace.StatusCode.ERROR, attributes["runwake.why"])
    span.end(max(start, end))
    return span


def add_run(run: dict, parent: trace.Span | None = None) -> None:
    about = {"k8s.namespace.name": run["namespace"], "runwake.run": run["name"]}
    span = add_span(
        run["pipeline"] or run["name"],
        run,
        parent,
        about | {"runwake.why": run["cause"]["summary"]},
    )
    for task in tasks_of(run):
        for pod in task["attempts"]:
            where = {"k8s.pod.name": pod["name"], "k8s.node.name": pod["node"]}
            add_span(task["name"], pod, span, where | {"runwake.why": pod["reason"]})
    for child in run["children"]:
        add_run(get(child), span)


async def main() -> None:
    async for change in runwake.changes(group="traces"):
        if change.subject == "run" and change.final and change.state != change.previous:
            run = await asyncio.to_thread(get, {"uid": change.run_uid, "cluster": change.cluster})
            if run["parent"] is None:
                await asyncio.to_thread(add_run, run)
                await asyncio.to_thread(provider.force_flush)


asyncio.run(main())
