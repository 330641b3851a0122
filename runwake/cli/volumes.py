"""`runwake volumes list`, `show` and `check`."""

from typing import Annotated
from urllib.parse import quote

import typer

from runwake.cli import api_client
from runwake.cli.api_client import DEFAULT_URL, Api, Item
from runwake.cli.output import Column, Output, age, local_time, plain, print_items, print_json, warn
from runwake_runtime.errors import UserError

app = typer.Typer(help="Volume claims, and the tasks that used them.", no_args_is_help=True)

NAMESAKES = 100
EXIT_CODES = {"exists": 0, "gone": 1, "replaced": 1, "unknown": 3}


def _creator(volume: Item) -> str | None:
    origin = volume["created_by"]
    return origin and "/".join(filter(None, (origin["run_name"], origin["task_name"])))


def _went(volume: Item) -> str | None:
    return volume["deletion_requested_at"] or volume["deleted_at"] or None


VOLUMES = [
    Column("CLUSTER", "cluster", wide=True),
    Column("NAMESPACE", "namespace"),
    Column("NAME", "name"),
    Column("STATE", "state"),
    Column("CREATED BY", _creator),
    Column("AGE", "created_at", show=age),
    Column("DELETED", _went, show=age),
    Column("CLASS", "storage_class", wide=True),
    Column("UID", "uid", wide=True),
]
MOUNTS = [
    Column("MOUNTED BY RUN", "run_name"),
    Column("TASK", "task_name"),
    Column("POD", "pod"),
    Column("STATE", "state"),
    Column("STARTED", "started_at", show=local_time),
    Column("RUN UID", "run_uid", wide=True),
]


@app.command("list")
def list_volumes(
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    name: Annotated[str | None, typer.Option(help="The exact name.")] = None,
    deleted: api_client.Deleted = None,
    limit: api_client.Limit = 100,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """List volume claims, newest first."""
    wanted: Item = {
        "namespace": None if all_namespaces else namespace,
        "cluster": cluster,
        "name": name,
        "deleted": deleted,
    }
    found = Api.at(api_url).items("/volumes", limit, **wanted)
    print_items(found, VOLUMES, output, "No volume claims.")


@app.command()
def show(
    name: Annotated[str, typer.Argument(help="A claim's name, NAMESPACE/NAME, or its uid.")],
    namespace: api_client.Namespace = None,
    cluster: api_client.Cluster = None,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """Show a claim, with the task that created it and those that mounted it."""
    volume = _find(Api.at(api_url), name, namespace, cluster)
    if output == "json":
        return print_json(volume)
    if output != "csv":
        went, noticed = _went(volume), " (when it was noticed)" * volume["deletion_inferred"]
        facts = {
            "Uid": volume["uid"],
            "Cluster": volume["cluster"],
            "Class": volume["storage_class"],
            "Created": local_time(volume["created_at"]),
            "Created by": _creator(volume),
            "Deleted": went and local_time(went) + noticed,
        }
        lines = [f"{label + ':':12}{value}" for label, value in facts.items() if value]
        title = f"{volume['namespace']}/{volume['name']}: {volume['state']}"
        print(*map(plain, [title, "", *lines, ""]), sep="\n")
    return print_items(volume["mounted_by"], MOUNTS, output, "No task is known to have mounted it.")


@app.command()
def check(
    name: Annotated[str, typer.Argument(help="The claim's name.")],
    namespace: Annotated[str, typer.Option("--namespace", "-n")],
    uid: Annotated[str | None, typer.Option(help="The uid that it must still have.")] = None,
    cluster: Annotated[str | None, typer.Option(help="Needed if there are several.")] = None,
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """Say whether a claim still exists. Exits 0 if so, 1 if gone or replaced, 3 if unknown."""
    wanted = {"name": name, "namespace": namespace, "uid": uid, "cluster": cluster}
    result = Api.at(api_url).get("/volumes/check", **wanted)
    print(plain(f"{result['answer']} ({result['reason']})"))
    raise typer.Exit(EXIT_CODES[result["answer"]])


def _find(api: Api, given: str, namespace: str | None, cluster: str | None) -> Item:
    """Of the claims that have had this name, the newest."""
    prefix, _, name = given.rpartition("/")
    if not name.strip("."):
        raise UserError("give a claim's name, NAMESPACE/NAME, or its uid")
    wanted = {"name": name, "namespace": prefix or namespace, "cluster": cluster}
    named = api.get("/volumes", limit=NAMESAKES, **wanted)["items"]
    places = sorted({f"{each['cluster']}/{each['namespace']}" for each in named})
    if len(places) > 1:
        raise UserError(plain(f"{name} is in {', '.join(places)}; give --namespace or --cluster"))
    if len(named) > 1:
        warn(f"showing the newest {name}; `volumes list --name {name} -o wide` has the others")
    if named:
        newest = max(named, key=lambda each: (each["created_at"], each["deleted_at"] is None))
        return api.get(f"/volumes/{newest['uid']}", cluster=newest["cluster"])
    try:
        return api.get(f"/volumes/{quote(name, safe='')}", cluster=cluster)
    except api_client.NotFoundError:
        raise UserError(plain(f"no volume claim has the name or uid {given}")) from None
