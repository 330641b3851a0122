"""`runwake churn`."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from runwake.cli import options
from runwake.cli.output import Column, Printer, TableOrJson, plain, print_json, span, warn
from runwake.cli.progress import INTERRUPTED, run_with_progress
from runwake_runtime.errors import UserError

LONGEST_SECONDS = 24 * 3600
FIELDS_SHOWN = 4


def _size(size: int) -> str:
    from humanize import naturalsize

    return naturalsize(size)


def _most_common(key: str, count: int) -> Callable[[dict[str, Any]], str]:
    return lambda usage: ", ".join(list(usage[key])[:count])


RESOURCE, NAMESPACE = Column("KIND", "resource"), Column("NAMESPACE", "namespace")
STORED = Column("STORED", "stored_bytes", show=_size)
TRAFFIC = [
    STORED,
    Column("WRITES", "writes"),
    Column("REWRITTEN/HOUR", "rewritten_bytes_per_hour", show=_size),
    Column("NO NEWS", "unchanged_share", show="{:.0%}".format),
]
TOTALS = [Column("OBJECTS", "objects"), *TRAFFIC, Column("NO TTL", "finished_without_ttl")]
WRITERS = [
    Column("MANAGER", _most_common("managers", 2)),
    Column("FIELDS", _most_common("fields", FIELDS_SHOWN)),
]
TABLES = {
    "kinds": ("Kinds", [RESOURCE, *TOTALS, *WRITERS]),
    "namespaces": ("Namespaces", [NAMESPACE, *TOTALS]),
    "objects": (
        "Most rewritten",
        [RESOURCE, NAMESPACE, Column("NAME", "name"), *TRAFFIC, *WRITERS],
    ),
    "largest": ("Largest", [RESOURCE, NAMESPACE, Column("NAME", "name"), STORED]),
}


def churn(
    duration: Annotated[str, typer.Option(help="How long to watch: 30s, 5m, 1h.")] = "1m",
    namespace: Annotated[
        list[str] | None,
        typer.Option("--namespace", "-n", help="Repeatable. Default: all that you may list."),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="Rows per ranking. Default: 10, or 100 in JSON."),
    ] = None,
    output: TableOrJson = "table",
    mapping: options.Mappings = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Rank what workflow objects store and rewrite in etcd. Needs only a kubeconfig."""
    import msgspec

    from runwake.churn.measuring import Measurement
    from runwake.churn.report import build_report
    from runwake_runtime.kubernetes.client import Kubernetes
    from runwake_watcher.engines import built_in_engines
    from runwake_watcher.mappings import load_engines

    seconds, namespaces = _seconds(duration), options.namespaces_from(namespace)
    engines = [*built_in_engines(), *load_engines(mapping or ())]
    measurement = Measurement(Kubernetes(kubeconfig, context), engines)
    run_with_progress("Watching", lambda tell: measurement.run(namespaces, seconds, tell))
    if not measurement.listed:
        raise typer.Exit(INTERRUPTED)
    rows = top or (100 if output == "json" else 10)
    report = msgspec.to_builtins(build_report(measurement.meters, measurement.unread, rows))
    for unread in report["unread"]:
        warn(
            f"{unread['resource']} in {unread['namespace'] or 'all namespaces'}: {unread['cause']}"
        )
    if output == "json":
        print_json(report)
    else:
        _print_report(report)


def _print_report(report: dict[str, Any]) -> None:
    print(f"Watched for {span(round(report['seconds']))}. Sizes are those of the objects as JSON.")
    if not report["kinds"]:
        print("No runs, schedules, pods or volume claims were found.", file=sys.stderr)
    for key, (title, columns) in TABLES.items():
        if report[key]:
            print(f"\n{title}")
            Printer(columns, "table").print(report[key])
    for advice in report["remedies"]:
        print(f"\n{plain(advice['resource'])}: {advice['problem']}\n  Remedy: {advice['remedy']}")


def _seconds(duration: str) -> float:
    from runwake_runtime.times import parse_seconds

    seconds = parse_seconds(duration)
    if seconds is None or not 1 <= seconds <= LONGEST_SECONDS:
        raise UserError(f"--duration must be from 1s to 24h, such as 30s or 5m, not {duration!r}")
    return seconds
