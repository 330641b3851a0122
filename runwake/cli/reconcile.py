"""`runwake reconcile`."""

from typing import Annotated

import typer

from runwake.cli import options
from runwake_runtime.errors import UserError

app = typer.Typer(
    help="Bring an engine's own record in line with the cluster.", no_args_is_help=True
)


@app.command()
def kubeflow(
    url: options.KubeflowUrl = None,
    token_file: options.KubeflowTokenFile = None,
    once: Annotated[bool, typer.Option("--once", help="Sweep, and exit.")] = False,
    dry_run: options.DryRun = False,
    namespace: options.ActedNamespaces = None,
    interval: Annotated[
        str, typer.Option(envvar="RUNWAKE_RECONCILE_INTERVAL", help="Between sweeps.")
    ] = "5m",
    max_per_sweep: Annotated[
        int,
        typer.Option(
            envvar="RUNWAKE_RECONCILE_MAX_PER_SWEEP",
            min=0,
            help="The cap on runs whose deletion the log does not show.",
        ),
    ] = 50,
    group: Annotated[
        str,
        typer.Option(
            envvar="RUNWAKE_RECONCILE_GROUP", help="Give each Kubeflow of a cluster its own."
        ),
    ] = "kubeflow",
    cluster: options.Cluster = "default",
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    listen: options.Listen = "127.0.0.1:8082",
    log_level: options.LogLevel = "info",
) -> None:
    """Close the unfinished runs of Kubeflow Pipelines whose Workflow is gone."""
    import asyncio

    from runwake.acting import metrics
    from runwake.acting.acts import Acts
    from runwake.reconciler.closing import Closer
    from runwake.reconciler.service import Reconciler, sweep_and_tell
    from runwake.reconciler.sightings import Sightings
    from runwake.reconciler.sweeping import Sweeper, unfinished_runs
    from runwake_runtime.health import listen_on
    from runwake_runtime.kafka.ranges import offset_ranges
    from runwake_runtime.kubernetes.client import Kubernetes
    from runwake_runtime.lifecycle import at_start, run_until_signal
    from runwake_runtime.logs import configure_logs
    from runwake_runtime.serving import health_app, serving
    from runwake_runtime.times import parse_seconds
    from runwake_watcher.settings import check_cluster_name

    check_cluster_name(cluster)
    if (seconds := parse_seconds(interval) or 0) < 1:
        raise UserError(f"--interval must be 1s or more, such as 30s or 5m, not {interval!r}")
    api, kubernetes = options.kubeflow_from(url, token_file), Kubernetes(kubeconfig, context)
    kafka = options.kafka_from(kafka_servers, topic_prefix) if kafka_servers or not once else None
    namespaces, acts = options.namespaces_from(namespace), Acts(kafka, cluster, dry_run)
    closer = Closer(api, kubernetes, acts, namespaces)
    sightings = Sightings(kafka, cluster) if kafka else None
    sweeper = Sweeper(api, kubernetes, closer, sightings, namespaces)

    async def sweep_once() -> None:
        async with kubernetes, api.connected(), acts.sending():
            tally = await sweep_and_tell(sweeper, max_per_sweep)
        closed = f"{tally['closed']} {'would be closed' if dry_run else 'closed'}"
        print(f"{closed}, {tally['failed']} failed, {tally['held_back']} over the cap")
        raise typer.Exit(1 if tally["failed"] or tally["unlisted"] else 0)

    async def serve() -> None:
        assert kafka
        # A dry run must not take events from a real one.
        reconciler = Reconciler(sweeper, kafka, cluster, f"{group}.{cluster}{'.dry' * dry_run}")
        reconciler.readiness.complain("sweeps", "starting")
        health = serving(health_app(reconciler.readiness, metrics.RECONCILER), listen_on(listen))
        async with kubernetes, api.connected(), acts.sending(), health:
            await at_start(closer.live_run_ids)
            await at_start(lambda: unfinished_runs(api, kubernetes, namespaces))
            await at_start(lambda: offset_ranges(kafka, kafka.events_topic))
            await reconciler.run(seconds, max_per_sweep)

    configure_logs(log_level)
    if once:
        asyncio.run(sweep_once())
    else:
        run_until_signal(serve())
