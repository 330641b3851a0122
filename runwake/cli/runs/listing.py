"""`runs list`. With `--watch` it stays with the runs as they change, and outlasts an outage."""

import json
import threading
import time
from collections.abc import Iterator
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
    warn,
)
from runwake_runtime.errors import OutageError

PAUSE_SECONDS = 0.5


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
        RunWatch(api, wanted, limit, Printer(RUNS, output)).run()
    else:
        print_items(api.items("/runs", limit, **wanted), RUNS, output, "No runs found.")


def events(api: Api, last_id: str | None, **wanted: str | None) -> Iterator[tuple[str, str, Item]]:
    """The name, id and data of each event of one connection."""
    headers = {"Last-Event-ID": last_id} if last_id else {}
    with api.open("/changes", wanted, **headers) as response:
        rest = b""
        # Not by lines of text, which would also end at a U+2028 inside a message.
        for chunk in response.iter_bytes():
            *blocks, rest = (rest + chunk).split(b"\n\n")
            for block in blocks:
                fields = dict(line.partition(": ")[::2] for line in block.decode().split("\n"))
                yield fields["event"], fields["id"], json.loads(fields["data"])


class RunWatch:
    """Prints the runs that match, oldest first, then a run again whenever its state changes."""

    def __init__(self, api: Api, wanted: Item, limit: int, printer: Printer) -> None:
        self._api, self._wanted, self._limit, self._printer = api, wanted, limit, printer
        self._shown: dict[tuple[str, str], tuple[object, ...]] = {}

    def run(self) -> None:
        last_id, complained = None, False
        place = {key: self._wanted[key] for key in ("cluster", "namespace")}
        threading.Thread(target=self._api.keep_warning, kwargs=place, daemon=True).start()
        while True:
            try:
                for name, event_id, data in events(self._api, last_id, subject="run", **place):
                    if name == "change":
                        self._changed(data["run_uid"], data["cluster"])
                    elif name == "reset" or last_id is None:
                        self._list()
                    last_id, complained = event_id, False
            except OutageError as error:
                if last_id is None:
                    raise
                if not complained:
                    warn(f"{error}; trying again")
                complained = True
            time.sleep(PAUSE_SECONDS)

    def _list(self) -> None:
        self._print(list(self._api.items("/runs", self._limit, **self._wanted))[::-1])

    def _changed(self, uid: str, cluster: str) -> None:
        # A run that was shown stays in sight, so that `--state running` shows how it ended.
        wanted = {} if (uid, cluster) in self._shown else self._wanted
        self._print(self._api.get("/runs", **wanted | {"uid": uid, "cluster": cluster})["items"])

    def _print(self, runs: list[Item]) -> None:
        news = []
        for run in runs:
            key, now = (run["uid"], run["cluster"]), (run["state"], run["reason"], run["attempt"])
            if self._shown.get(key) != now:
                news.append(run)
            self._shown[key] = now
        self._printer.print(news)
