"""`runwake schedules list`."""

import typer

from runwake.cli import api_client
from runwake.cli.api_client import DEFAULT_URL, Api, Item
from runwake.cli.output import Column, Output, age, local_time, print_items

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
    Column("LAST FIRED", "last_fired_at", show=lambda time: f"{age(time)} ago"),
    Column("LAST OUTCOME", "last_outcome"),
    Column("NEXT", "next_firing_at", show=local_time),
    Column("AGE", "created_at", show=age),
    Column("UID", "uid", wide=True),
    Column("MESSAGE", "message", wide=True),
]


@app.command("list")
def list_schedules(
    namespace: api_client.Namespace = None,
    all_namespaces: api_client.AllNamespaces = False,
    cluster: api_client.Cluster = None,
    deleted: api_client.Deleted = None,
    limit: api_client.Limit = 500,
    output: Output = "table",
    api_url: api_client.ApiUrl = DEFAULT_URL,
) -> None:
    """List schedules. `runs list --schedule NAME` lists the runs of one."""
    place = {"namespace": None if all_namespaces else namespace, "cluster": cluster}
    found = Api.at(api_url).items("/schedules", limit, **place, deleted=deleted)
    print_items(found, SCHEDULES, output, "No schedules found.")
