"""`runs list`."""

from typing import Annotated

import typer

from runwake.cli import api_client, run_filters
from runwake.cli.api_client import DEFAULT_URL, Api, Item, api_time
from runwake.cli.output import (
    Column,
    Output,
    Printer,
    age,
    pairs,
    print_items,
    span,
)


def _progress(run: Item) -> str | None:
    counts = run["task_counts"]
    done = counts.get("succeeded", 0) + counts.get("skipped", 0)
    return f"{done}/{sum(counts.values())}" if counts else None


RUNS = [
    Column("CLUSTER", "cluster", wide=True),
    Column("NAMESPACE", "namespace"),
    Column("NAME", "name"),
    Column("ENGINE", "engine"),
    Column("STATE", "state"),
    Column("REASON", "reason"),
    Column("TASKS", _progress),
    Column("DURATION", "duration_seconds", show=span),
    Column("AGE", "created_at", show=age),
    Column("DELETED", "deleted_at", wide=True, show=age),
    Column("OWNER", lambda run: run["owner"] and run["owner"]["name"], wide=True),
    Column("UID", "uid", wide=True),
    Column("MESSAGE", "message", wide=True),
    Column("CAUSE", lambda run: run["cause"]["reason"]),
    Column("DISPLAY NAME", "display_name", sparse=True),
    Column("WHY", lambda run: run["cause"]["reason"] and run["cause"]["summary"], sparse=True),
    *(
        Column(key, key, csv_only=True)
        for key in ("pipeline", "started_at", "finished_at", "queue_seconds")
    ),
    Column("LABELS", lambda run: pairs(run["labels"]), csv_only=True),
]


def list_runs(
    search: Annotated[str | None, typer.Argument(help="Part of the name.")] = None,
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    selector: run_filters.Selector = None,
    state: run_filters.State = None,
    reason: run_filters.Reason = None,
    cause: run_filters.Cause = None,
    engine: run_filters.Engine = None,
    name: run_filters.Name = None,
    engine_run_id: Annotated[str | None, typer.Option(help="The engine's own id.")] = None,
    schedule: run_filters.Schedule = None,
    owner: Annotated[str | None, typer.Option(help="Its schedule's or parent's uid.")] = None,
    since: Annotated[str | None, typer.Option(help="Created since: 2h, yesterday, ...")] = None,
    until: Annotated[str | None, typer.Option(help="Created before.")] = None,
    active_since: Annotated[str | None, typer.Option(help="Not ended by then.")] = None,
    active_until: Annotated[str | None, typer.Option(help="Begun by then.")] = None,
    pipeline: run_filters.Pipeline = None,
    node: run_filters.Node = None,
    image: run_filters.Image = None,
    deleted: api_client.Deleted = None,
    top: Annotated[
        bool | None,
        typer.Option(
            "--top/--nested", help="Without or with child runs. Default: a table has none."
        ),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Then print each run as its state changes.")
    ] = False,
    limit: api_client.Limit = 100,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """List runs, newest first."""
    api = Api.at(api_url)
    wanted: Item = {
        "search": search,
        "namespace": None if all_namespaces else namespace,
        "cluster": cluster,
        "label": selector,
        "state": state,
        "reason": reason,
        "cause": cause,
        "engine": engine,
        "name": name,
        "engine_run_id": engine_run_id,
        "schedule": schedule,
        "owner": owner,
        "since": api_time(since),
        "until": api_time(until),
        "active_since": api_time(active_since),
        "active_until": api_time(active_until),
        "pipeline": pipeline,
        "node": node,
        "image": image,
        "deleted": deleted,
    }
    if top is None and output in ("table", "wide") and not owner:
        # A name that only a child run has should still find it.
        top = not (search or name) or bool(api.get("/runs", **wanted, top=True, limit=1)["items"])
    wanted["top"] = top or None
    if watch:
        from runwake.cli.runs.watching import RunWatch

        RunWatch(api, wanted, limit, Printer(RUNS, output)).run()
    else:
        print_items(api.items("/runs", limit, **wanted), RUNS, output, "No runs found.")
