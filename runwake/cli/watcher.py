"""`runwake watcher`."""

from typing import Annotated

import typer

from runwake.cli import options


def watcher(
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    cluster: options.Cluster = "default",
    namespace: options.WatchedNamespaces = None,
    selector: options.Selector = None,
    mapping: options.Mappings = None,
    termination_messages: Annotated[
        bool,
        typer.Option(
            envvar="RUNWAKE_TERMINATION_MESSAGES", help="Keep a failed container's last words."
        ),
    ] = True,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    leader_election: Annotated[
        bool,
        typer.Option(envvar="RUNWAKE_LEADER_ELECTION", help="Use a Lease to pick one replica."),
    ] = True,
    lease_namespace: Annotated[
        str | None,
        typer.Option(envvar="RUNWAKE_LEASE_NAMESPACE", help="Holds the Lease."),
    ] = None,
    listen: options.Listen = "127.0.0.1:8081",
    log_level: options.LogLevel = "info",
) -> None:
    """Publish what happens to runs in Kubernetes to Kafka."""
    from runwake_runtime.lifecycle import run_until_signal
    from runwake_runtime.logs import configure_logs
    from runwake_watcher.service import Watcher
    from runwake_watcher.settings import WatcherSettings

    settings = WatcherSettings(
        kafka=options.kafka_from(kafka_servers, topic_prefix),
        cluster=cluster,
        listen=listen,
        kubeconfig=kubeconfig,
        context=context,
        namespaces=options.names_from(namespace),
        selector=selector or None,
        mappings=mapping or (),
        termination_messages=termination_messages,
        leader_election=leader_election,
        lease_namespace=lease_namespace,
    )
    configure_logs(log_level)
    run_until_signal(Watcher(settings).run())
