"""`runwake runs list`, `show`, `history` and `wait`."""

import contextlib
import math
import os
from typing import Annotated

import typer

from runwake.cli import api_client
from runwake.cli.api_client import DEFAULT_URL, Api, Item, api_time, find_run, path_of
from runwake.cli.output import (
    Column,
    Output,
    Printer,
    TableOrJson,
    age,
    local_time,
    plain,
    print_items,
    print_json,
    span,
)
from runwake.cli.runs_show import print_outcome, print_report
from runwake.cli.runs_wait import Waiter
from runwake.cli.runs_watch import RunWatch
from runwake_runtime.errors import UserError

app = typer.Typer(help="What happened to runs, and why.", no_args_is_help=True)

EXIT_CODES = {"succeeded": 0, "failed": 1, "terminated": 3, "untracked": 4}
TIMED_OUT = 124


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
]
TASKS = [
    *(Column(key, key) for key in ("id", "group", "name", "state", "reason", "message")),
    Column("attempts", lambda task: len(task["attempts"])),
    Column("blocked", lambda task: task["blocked"] and task["blocked"]["cause"]),
    *(Column(key, key) for key in ("started_at", "finished_at")),
]
HISTORY = [
    Column("TIME", "time", show=local_time),
    Column("SUBJECT", "subject"),
    Column("NAME", lambda entry: entry["task_name"] or entry["pod"]),
    Column("CHANGE", "trigger"),
    Column("PREVIOUS", "previous"),
    Column("STATE", "state"),
    Column("REASON", "reason"),
    Column("ATTEMPT", "run_attempt", wide=True),
    Column("POD", "pod", wide=True),
    Column("MESSAGE", "message", wide=True),
]


def _complete_name(context: typer.Context, incomplete: str) -> list[str]:
    given = context.params
    with contextlib.suppress(UserError):
        url = given.get("api_url") or os.environ.get("RUNWAKE_API_URL", DEFAULT_URL)
        api = Api.at(url)
        api.http.timeout = 2
        runs = api.get("/runs", search=incomplete, namespace=given.get("namespace"))["items"]
        return sorted({plain(run["name"]) for run in runs})
    return []


RunName = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A run's name, NAMESPACE/NAME, its uid or its engine's run id.",
        autocompletion=_complete_name,
    ),
]
At = Annotated[str | None, typer.Option(help="As it stood then: 2h, 14:05, 2027-01-31T14:05Z.")]


@app.command("list")
def list_runs(
    search: Annotated[str | None, typer.Argument(help="Part of the name.")] = None,
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    selector: Annotated[
        list[str] | None, typer.Option("--selector", "-l", help="By label, as in kubectl.")
    ] = None,
    state: Annotated[list[str] | None, typer.Option(help="Repeat it, or use commas.")] = None,
    reason: Annotated[str | None, typer.Option(help="Such as deleted or vanished.")] = None,
    engine: Annotated[str | None, typer.Option(help="Such as argo or volcano.")] = None,
    name: Annotated[str | None, typer.Option(help="The exact name.")] = None,
    engine_run_id: Annotated[str | None, typer.Option(help="The engine's own id.")] = None,
    schedule: Annotated[str | None, typer.Option(help="Its schedule's name.")] = None,
    owner: Annotated[str | None, typer.Option(help="Its schedule's or parent's uid.")] = None,
    since: Annotated[str | None, typer.Option(help="Created since: 2h, yesterday, ...")] = None,
    until: Annotated[str | None, typer.Option(help="Created before.")] = None,
    deleted: api_client.Deleted = None,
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
        "engine": engine,
        "name": name,
        "engine_run_id": engine_run_id,
        "schedule": schedule,
        "owner": owner,
        "since": api_time(since),
        "until": api_time(until),
        "deleted": deleted,
    }
    if watch:
        RunWatch(api, wanted, limit, Printer(RUNS, output)).run()
    else:
        print_items(api.items("/runs", limit, **wanted), RUNS, output, "No runs found.")


@app.command()
def show(
    name: RunName,
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    at: At = None,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """Show a run: the cause in plain words, its tasks and their attempts."""
    api, time = Api.at(api_url), api_time(at)
    found = find_run(api, name, None if all_namespaces else namespace, cluster, time)
    run = api.get(path_of(found), cluster=found["cluster"], at=time)
    tasks = list(api.items(f"{path_of(run)}/tasks", cluster=run["cluster"], at=time))
    if output == "json":
        print_json({**run, "tasks": tasks})
    elif output == "csv":
        print_items(tasks, TASKS, output, "")
    else:
        print_report(run, tasks, wide=output == "wide")


@app.command()
def history(
    name: RunName,
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    at: At = None,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """List a run's changes, oldest first."""
    api, time = Api.at(api_url), api_time(at)
    run = find_run(api, name, None if all_namespaces else namespace, cluster, time)
    entries = api.items(f"{path_of(run)}/history", cluster=run["cluster"], at=time)
    print_items(entries, HISTORY, output, "No changes by then.")


@app.command()
def wait(
    name: RunName,
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    timeout: Annotated[str | None, typer.Option(help="Such as 90s or 2h. Default: none.")] = None,
    output: TableOrJson = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """Wait for a run to end.

    Exits 0 if it succeeded, 1 if it failed, 3 if it was terminated, 4 if it is untracked, 124 if
    the time ran out, and 2 for an error. A name takes up to 15 seconds longer than a uid, to make
    sure that no newer run has it.
    """
    from runwake_runtime.times import parse_seconds

    seconds = math.inf if timeout is None else parse_seconds(timeout)
    if seconds is None or not seconds >= 0:
        raise UserError("--timeout must be a duration such as 90s or 2h")
    place = None if all_namespaces else namespace
    run, is_newest = Waiter(Api.at(api_url), name, place, cluster).wait(seconds)
    if not is_newest:
        raise typer.Exit(TIMED_OUT)
    if output == "json":
        print_json(run)
    else:
        print_outcome(run)
    raise typer.Exit(EXIT_CODES.get(run["state"], TIMED_OUT))
