"""`runwake guard`."""

from pathlib import Path
from typing import Annotated

import typer

from runwake.cli import options
from runwake_runtime.errors import UserError

app = typer.Typer()


@app.callback(invoke_without_command=True)
def guard(
    invoked: typer.Context,
    enable: options.Guards = None,
    tls_cert_file: Annotated[
        Path | None, typer.Option(envvar="RUNWAKE_TLS_CERT_FILE", help="The certificate, in PEM.")
    ] = None,
    tls_key_file: Annotated[
        Path | None, typer.Option(envvar="RUNWAKE_TLS_KEY_FILE", help="Its key.")
    ] = None,
    dry_run: options.DryRun = False,
    namespace: options.ActedNamespaces = None,
    volcano_user: Annotated[
        str, typer.Option(envvar="RUNWAKE_VOLCANO_USER", help="The user of Volcano's controller.")
    ] = "system:serviceaccount:volcano-system:volcano-controllers",
    lease_namespace: Annotated[
        str | None,
        typer.Option(envvar="RUNWAKE_LEASE_NAMESPACE", help="Holds the guard's notes, as Leases."),
    ] = None,
    mapping: options.Mappings = None,
    cluster: options.Cluster = "default",
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    listen: options.Listen = "127.0.0.1:8443",
    log_level: options.LogLevel = "info",
) -> None:
    """Prevent repeats, stale caches and heartbeats, as an admission webhook that fails open."""
    if invoked.invoked_subcommand:
        return
    from runwake.acting.acts import Acts
    from runwake.guard.catalog import chosen_guards, run_resources
    from runwake.guard.certificate import Certificate
    from runwake.guard.notes import Notes
    from runwake.guard.review import Context
    from runwake.guard.service import GuardService
    from runwake_runtime.kubernetes.client import Kubernetes
    from runwake_runtime.lifecycle import run_until_signal
    from runwake_runtime.logs import configure_logs
    from runwake_watcher.settings import check_cluster_name, check_namespace

    runs = run_resources(mapping or ())
    guards = chosen_guards(options.names_from(enable), runs)
    if not (tls_cert_file and tls_key_file):
        raise UserError(
            "the API server calls webhooks over TLS; give --tls-cert-file and --tls-key-file"
        )
    check_cluster_name(cluster)
    check_namespace(lease_namespace or "default")
    certificate, kubernetes = (
        Certificate(tls_cert_file, tls_key_file),
        Kubernetes(kubeconfig, context),
    )
    kafka = options.kafka_from(kafka_servers, topic_prefix) if kafka_servers else None
    at_hand = Context(
        kubernetes=kubernetes,
        acts=Acts(kafka, cluster, dry_run),
        notes=Notes(kubernetes, lease_namespace),
        namespaces=options.namespaces_from(namespace),
        run_resources=runs,
        volcano_user=volcano_user,
    )
    configure_logs(log_level)
    run_until_signal(GuardService(guards, at_hand).run(listen, certificate))


@app.command()
def manifests(
    url: Annotated[str, typer.Option(help="Where the API server reaches the guard: https://…")],
    ca_file: Annotated[Path, typer.Option(help="The authority of the guard's certificate.")],
    enable: options.Guards = None,
    namespace: options.ActedNamespaces = None,
    mapping: options.Mappings = None,
    name: Annotated[
        str | None,
        typer.Option(help="Must sort before cache-webhook-kubeflow. Default: a-runwake-guard."),
    ] = None,
) -> None:
    """Print the webhook configurations, for `kubectl apply`. Connects to nothing."""
    import yaml

    from runwake.guard.catalog import chosen_guards, run_resources
    from runwake.guard.manifests import CONFIGURATION, configurations

    guards = chosen_guards(options.names_from(enable), run_resources(mapping or ()))
    namespaces = options.namespaces_from(namespace)
    printed = configurations(guards, url, ca_file, namespaces, name or CONFIGURATION)
    print(yaml.safe_dump_all(printed, sort_keys=False), end="")
