"""Every row by name, in the order of the report."""

from collections.abc import Callable
from functools import partial

from benchmarks import (
    acting_rows,
    audit_rows,
    backlog_rows,
    churn_rows,
    client_rows,
    command_rows,
    findings_rows,
    guard_rows,
    live_client_rows,
    live_rows,
    namespace_rows,
    processor_rows,
    size_rows,
    soak,
)
from benchmarks.bench import Bench
from benchmarks.results import Figure

ROWS: dict[str, Callable[[Bench], list[Figure]]] = {
    **{f"pods-{each}": partial(backlog_rows.pods, shape=each) for each in backlog_rows.POD_SHAPES},
    "python-watch": backlog_rows.beside_python_watch,
    **{
        f"workflows-{nodes}-{storage}": partial(
            backlog_rows.workflows, nodes=nodes, storage=storage
        )
        for nodes in backlog_rows.WORKFLOW_SIZES
        for storage in ("plain", "compressed")
    },
    "live-cpu": live_rows.cpu,
    "many-pods": size_rows.many_pods,
    "many-namespaces": namespace_rows.many_namespaces,
    "processor-mixed": processor_rows.throughput,
    "processor-jobs": processor_rows.jobs,
    "processor-attempts": processor_rows.many_attempts,
    "processor-cache": processor_rows.beyond_the_cache,
    "processor-large-run": processor_rows.large_run,
    "processor-full-database": processor_rows.full_database,
    "live-latency": live_rows.latency,
    "live-clients": live_client_rows.new_runs,
    "live-idle": live_rows.idle,
    "soak": soak.soak,
    "replay": command_rows.replay,
    "audit": audit_rows.audit,
    "findings": findings_rows.blocked_pods,
    "feed": command_rows.feed,
    "churn": churn_rows.churn,
    "guard": guard_rows.latency,
    "notifier": acting_rows.notifier,
    "reconciler": acting_rows.reconciler,
    "api": client_rows.large_record,
}
ON_REQUEST = ("processor-cache", "replay", "audit", "api")
"""Rows that take minutes each, and run only by name or with `all`."""
