"""`runwake schedules list`."""

import typer

from runwake.cli import client
from runwake.cli.client import DEFAULT_URL, Api, Item
from runwake.cli.output import Column, Output, age, print_items

app = typer.Typer(help="The things that start runs.", no_args_is_help=True)


def _state(schedule: Item) -> str:
    if schedule["deleted_at"]:
        return "deleted"
    if schedule["untracked"]:
        return "untracked"
    return "enabled" if schedule["enabled"] else "disabled"


SCHEDULES = [
    Column("CLUSTER", "cluster", wide=True),
    Column("NAMESPACE", "namespace"),
    Column("NAME", "name"),
    Column("KIND", "kind"),
    Column("SCHEDULE", "schedule"),
    Column("STATE", _state),
    Column("AGE", "created_at", show=age),
    Column("UID", "uid", wide=True),
    Column("MESSAGE", "message", wide=True),
]


@app.command("list")
def list_schedules(
    namespace: client.Namespace = None,
    all_namespaces: client.AllNamespaces = False,
    cluster: client.Cluster = None,
    deleted: client.Deleted = None,
    limit: client.Limit = 500,
    output: Output = "table",
    api_url: client.ApiUrl = DEFAULT_URL,
) -> None:
    """List schedules. `runs list --schedule NAME` lists the runs of one."""
    place = {"namespace": None if all_namespaces else namespace, "cluster": cluster}
    found = Api.at(api_url).items("/schedules", limit, **place, deleted=deleted)
    print_items(found, SCHEDULES, output, "No schedules found.")
