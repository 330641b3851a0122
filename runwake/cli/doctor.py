"""`runwake doctor`."""

from dataclasses import asdict
from typing import Annotated, Literal

import typer

from runwake.cli import options
from runwake.cli.output import TextOrJson, print_json

AS_WATCHER = "As given to the watcher."


def doctor(
    role: Annotated[
        Literal["both", "watcher", "processor", "reader", "notifier", "guard", "reconciler"],
        typer.Argument(help="Whose rights to check; `both` is the watcher's and the processor's."),
    ] = "both",
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    database_url: options.DatabaseUrl = None,
    database_schema: options.DatabaseSchema = "public",
    cluster: Annotated[str, typer.Option(envvar="RUNWAKE_CLUSTER", help=AS_WATCHER)] = "default",
    namespace: options.WatchedNamespaces = None,
    mapping: options.Mappings = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    leader_election: Annotated[
        bool, typer.Option(envvar="RUNWAKE_LEADER_ELECTION", help=AS_WATCHER)
    ] = True,
    lease_namespace: Annotated[
        str | None, typer.Option(envvar="RUNWAKE_LEASE_NAMESPACE", help=AS_WATCHER)
    ] = None,
    auth_kubernetes: Annotated[
        list[str] | None,
        typer.Option(envvar="RUNWAKE_AUTH_KUBERNETES", help="As given to the processor."),
    ] = None,
    oidc_issuer_url: options.OidcIssuerUrl = "",
    oidc_ca_file: options.OidcCaFile = None,
    group: Annotated[
        str, typer.Option(envvar="RUNWAKE_NOTIFY_GROUP", help="As given to the notifier.")
    ] = "notify",
    enable: options.Guards = None,
    url: options.KubeflowUrl = None,
    token_file: options.KubeflowTokenFile = None,
    output: TextOrJson = "text",
) -> None:
    """Check Kubernetes, Kafka and the database, and print the fix for each failure.

    Give it a service's own settings. It changes nothing, and exits 1 if a check fails.
    """
    import asyncio

    from runwake.doctor import examine
    from runwake.doctor.acting import check_guard, check_reconciler
    from runwake.doctor.cluster import WatcherScope, check_cluster, check_reviewing
    from runwake.doctor.database import check_database
    from runwake.doctor.kafka import check_log
    from runwake.doctor.sign_in import check_issuer
    from runwake.guard.catalog import all_guards, chosen_guards, run_resources
    from runwake_processor.api.auth.settings import AccessSettings
    from runwake_runtime.kubernetes.client import Kubernetes
    from runwake_runtime.logs import configure_logs

    configure_logs("error")
    roles = ["watcher", "processor"] if role == "both" else [role]
    access = AccessSettings(clusters=options.names_from(auth_kubernetes), kubeconfig=kubeconfig)
    scope = WatcherScope(
        options.names_from(namespace), mapping or (), leader_election, lease_namespace
    )
    areas = {
        "Kubernetes": lambda: check_cluster(Kubernetes(kubeconfig, context), scope),
        "Kafka": lambda: check_log(
            options.kafka_from(kafka_servers, topic_prefix), roles, cluster, group
        ),
        "PostgreSQL": lambda: check_database(options.database_from(database_url, database_schema)),
        "API logins": lambda: check_reviewing(access),
    }
    if "watcher" not in roles:
        del areas["Kubernetes"]
    if "processor" not in roles:
        del areas["PostgreSQL"]
    if "processor" not in roles or not access.clusters:
        del areas["API logins"]
    if "processor" in roles and oidc_issuer_url:
        areas["Company sign-in"] = lambda: check_issuer(oidc_issuer_url, oidc_ca_file)
    if role == "guard":
        runs, names = run_resources(mapping or ()), options.names_from(enable)
        guards = chosen_guards(names, runs) if names else all_guards(runs)
        areas["Guards"] = lambda: check_guard(
            Kubernetes(kubeconfig, context), guards, scope.namespaces, lease_namespace
        )
    if role == "reconciler":
        areas["Kubeflow"] = lambda: check_reconciler(
            Kubernetes(kubeconfig, context),
            options.kubeflow_from(url, token_file),
            scope.namespaces,
        )
    report = asyncio.run(examine(areas))
    if output == "json":
        rows = [{"area": area} | asdict(each) for area in report for each in report[area]]
        print_json(rows)
    else:
        for area, checks in report.items():
            print(area, *(line for check in checks for line in check.lines()), sep="\n")
    if any(each.verdict == "failed" for checks in report.values() for each in checks):
        raise typer.Exit(1)
