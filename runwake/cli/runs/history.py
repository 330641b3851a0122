"""`runs history`."""

from runwake.cli import api_client
from runwake.cli.api_client import DEFAULT_URL, Api, api_time, find_run, path_of
from runwake.cli.output import Column, Output, local_time, print_items
from runwake.cli.runs.arguments import RUN_COLUMNS, At, RunName, run_columns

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
    *(Column(key, key, csv_only=True) for key in RUN_COLUMNS),
]


def list_history(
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
    entries = entries if output == "json" else (entry | run_columns(run) for entry in entries)
    print_items(entries, HISTORY, output, "No changes by then.")
