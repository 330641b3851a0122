"""`runwake clusters list` and `retire`."""

from typing import Annotated

import typer

from runwake.cli import api_client, options
from runwake.cli.api_client import DEFAULT_URL, Api, Item
from runwake.cli.output import Column, Output, age, print_items

app = typer.Typer(help="The clusters in the record, and how fresh each is.", no_args_is_help=True)


def _state(cluster: Item) -> str:
    return "retired" if cluster["retired"] else "stale" if cluster["stale"] else "observed"


def _watching(cluster: Item) -> str:
    statuses = [watch["status"] for watch in cluster["watches"] if watch["status"] != "absent"]
    return f"{statuses.count('watching')} of {len(statuses)}"


CLUSTERS = [
    Column("NAME", "name"),
    Column("STATE", _state),
    Column("LAST OBSERVED", "observed_at", show=lambda time: f"{age(time)} ago"),
    Column("WATCHING", _watching),
    Column("UID", "uid", wide=True),
    Column("PROBLEM", "problem"),
]


@app.command("list")
def list_clusters(output: Output = "table", api_url: api_client.ApiUrl = DEFAULT_URL) -> None:
    """List clusters, with when each was last observed."""
    print_items(Api.at(api_url).items("/clusters"), CLUSTERS, output, "No watcher has reported.")


@app.command()
def retire(
    name: Annotated[str, typer.Argument(help="The cluster's name in the record.")],
    force: Annotated[
        bool, typer.Option("--force", help="Even if Kafka no longer knows that name.")
    ] = False,
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
) -> None:
    """Mark a cluster as gone for good. Stop its watcher first.

    Its unfinished runs become untracked, and it is no longer stale. This goes through the log,
    so a replay agrees. A watcher that starts for the cluster later undoes it.
    """
    import asyncio

    from runwake_runtime.logs import configure_logs
    from runwake_watcher.leader import retire_cluster

    kafka = options.kafka_from(kafka_servers, topic_prefix)
    configure_logs("error")
    asyncio.run(retire_cluster(kafka, name, force))
    print(f"Cluster {name} is retired. Its unfinished runs become untracked.")
