"""`runwake report`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from runwake.cli import api_client, run_filters
from runwake.cli.api_client import DEFAULT_URL, Api, Item, api_time
from runwake.cli.output import Column, Output, print_items, print_json, resource_hours, span, warn

BY = "namespace, cluster, pipeline, cause, label:KEY, day, hour, task, step or node."


def report(
    by: Annotated[str, typer.Option(help=BY)] = "namespace",
    since: Annotated[str | None, typer.Option(help="The period's start. Default: 7d.")] = None,
    until: Annotated[str | None, typer.Option(help="Its end. Default: now.")] = None,
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    selector: run_filters.Selector = None,
    state: run_filters.State = None,
    reason: run_filters.Reason = None,
    cause: run_filters.Cause = None,
    engine: run_filters.Engine = None,
    pipeline: run_filters.Pipeline = None,
    name: run_filters.Name = None,
    schedule: run_filters.Schedule = None,
    node: run_filters.Node = None,
    image: run_filters.Image = None,
    limit: api_client.Limit = 1000,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """Report what ran, what it cost and what was wasted, beside the period before."""
    answer = Api.at(api_url).get(
        "/report",
        by=by,
        since=api_time(since),
        until=api_time(until),
        namespace=None if all_namespaces else namespace,
        cluster=cluster,
        label=selector,
        state=state,
        reason=reason,
        cause=cause,
        engine=engine,
        pipeline=pipeline,
        name=name,
        schedule=schedule,
        node=node,
        image=image,
        limit=limit or 100_000,
    )
    items = answer["items"]
    if output == "json":
        print_json(answer)
    else:
        columns = _csv_columns(answer) if output == "csv" else _table_columns(by)
        print_items(items, columns, output, "Nothing ran in that period.")
    for doubt in answer["incomplete"]:
        warn(f"the report is incomplete: {doubt}")
    if answer["more"]:
        warn(f"showing the first {len(items)}; --limit 0 shows all")


def _at(*path: str) -> Callable[[Item], Any]:
    def value(item: Item) -> Any:
        found: Any = item
        for key in path:
            found = found.get(key) if found else None
        return found

    return value


def _with_change(*path: str, show: Callable[[Any], str] = str) -> Callable[[Item], str | None]:
    def cell(item: Item) -> str | None:
        now, before = _at(*path)(item), _at("previous", *path)(item)
        change = f" ({now / before - 1:+.0%})" if now is not None and before else ""
        return None if now is None else show(now) + change

    return cell


def _table_columns(by: str) -> list[Column]:
    return [
        Column(by.rpartition(":")[2].upper(), "key"),
        Column("RUNS", _with_change("runs")),
        Column("ATTEMPTS", "attempts", sparse=True),
        *(Column(each.upper(), _at("outcomes", each)) for each in ("succeeded", "failed")),
        Column("TERMINATED", _at("outcomes", "terminated"), wide=True),
        Column("RETRIES", "retries", wide=True),
        Column("P50", _with_change("duration_seconds", "p50", show=span)),
        Column("P95", _at("duration_seconds", "p95"), show=span),
        Column("QUEUE P50", _at("queue_seconds", "p50"), show=span, wide=True),
        Column("QUEUE P95", _at("queue_seconds", "p95"), show=span),
        Column("HOURS", lambda item: _hours(item, "hours")),
        Column("WASTED", lambda item: _hours(item, "wasted_hours")),
        Column("TOP CAUSE", lambda item: _causes(item, 1)),
    ]


def _hours(item: Item, field: str) -> str:
    return resource_hours(item[field]) or ("unknown" if item["unknown_attempts"] else "")


def _causes(item: Item, most: int | None = None) -> str:
    return ", ".join(f"{each['reason']} ({each['count']})" for each in item["top_causes"][:most])


def _csv_columns(answer: Item) -> list[Column]:
    """Each number has a column of its own, named for its place in the JSON."""
    items = answer["items"]
    resources = sorted({name for item in items for name in item["hours"]})
    spreads = [(of, p) for of in ("duration_seconds", "queue_seconds") for p in ("p50", "p95")]
    paths: list[tuple[str, ...]] = [
        *((name,) for name in ("runs", "attempts", "retries", "unknown_attempts")),
        *(("outcomes", each) for each in ("succeeded", "failed", "terminated", "open")),
        *spreads,
        *((field, name) for field in ("hours", "wasted_hours") for name in resources),
        *sorted(
            {("waste", why, n) for item in items for why, h in item["waste"].items() for n in h}
        ),
    ]
    before = [
        ("previous", *path) for path in paths if path[0] in ("runs", "duration_seconds", "hours")
    ]
    return [
        Column("key", "key"),
        *(Column(edge, _constant(answer[edge])) for edge in ("since", "until")),
        *(Column(".".join(path), _at(*path)) for path in (*paths, *before)),
        Column("top_causes", _causes),
    ]


def _constant(value: object) -> Callable[[Item], object]:
    return lambda item: value
