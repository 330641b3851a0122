"""Sums up each top run with its descendants, so that a report need not read their attempts."""

from collections.abc import Sequence
from typing import Any

from runwake_processor import metrics
from runwake_processor.fold.batch import Key
from runwake_processor.store.queries import key_columns, load_queries
from runwake_processor.store.session import Session

COLUMNS = [
    "created_at",
    "active_from",
    "active_until",
    "cpu_hours",
    "memory_hours",
    "duration_seconds",
    "queue_seconds",
    "retries",
    "unknown_attempts",
    "cluster",
    "namespace",
    "state",
    "cause_reason",
    "pipeline",
    "other_hours",
    "other_resources",
    "other_wastes",
    "uid",
    "labels",
]
QUERIES = load_queries(__file__)
STORE = QUERIES["store"].format(
    columns=", ".join(COLUMNS),
    old_columns=", ".join(f"summary.{name}" for name in COLUMNS),
    new_columns=", ".join(f"excluded.{name}" for name in COLUMNS),
)


async def store_summaries(session: Session, tops: Sequence[Key]) -> list[Any]:
    """Give the result to `count` once it is committed."""
    return await session.rows(STORE, **key_columns(tops))


def count(news: Sequence[Any]) -> None:
    for run in news:
        if run["has_ended"]:
            metrics.RUNS.labels(run["engine"], run["state"], run["cause_reason"] or "").inc()
            if run["duration_seconds"] is not None:
                metrics.RUN_SECONDS.labels(run["engine"]).observe(run["duration_seconds"])
            if run["queue_seconds"] is not None:
                metrics.QUEUE_SECONDS.labels(run["engine"]).observe(run["queue_seconds"])
        if run["has_settled"] and run["other_hours"]:
            sorts = zip(
                run["other_resources"], run["other_wastes"], run["other_hours"], strict=True
            )
            for resource, waste, hours in sorts:
                if waste and (label := _resource_label(resource)):
                    metrics.WASTED_HOURS.labels(label, waste).inc(hours)


def _resource_label(resource: str) -> str | None:
    """Anybody can make up a resource's name, so the metric has only three."""
    if resource in ("cpu", "memory"):
        return resource
    return "gpu" if resource.endswith("/gpu") else None
