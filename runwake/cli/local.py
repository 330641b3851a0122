"""Commands that run servers on this machine: `local up`, `local down` and `up`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from runwake.cli import options

app = typer.Typer(
    help="Run Kafka, PostgreSQL and a Kubernetes control plane on this machine.",
    no_args_is_help=True,
)

StackDirectory = Annotated[
    Path, typer.Option("--dir", help="Where the stack keeps its data, logs and addresses.")
]


@app.command("up")
def local_up(directory: StackDirectory) -> None:
    """Start the servers, write their addresses to DIR/env, and leave them running."""
    import shlex

    from runwake.local import Stack
    from runwake.local.services import interrupt_on_termination

    interrupt_on_termination()
    stack = Stack(directory)
    stack.start()
    stack.detach()
    home = shlex.quote(str(stack.directory))
    print("Kafka, PostgreSQL and the Kubernetes control plane are ready.")
    print(f"  use them:   set -a; . {home}/env; set +a")
    print(f"  kubectl:    {stack.kubectl}")
    print(f"  stop them:  runwake local down --dir {home}")


@app.command("down")
def local_down(directory: StackDirectory) -> None:
    """Stop the servers that were started in DIR. Their data is kept."""
    from runwake.local import Stack

    if stopped := Stack.stop_in(directory):
        print(f"Stopped {', '.join(stopped)}. The data is kept in {directory}.")
    else:
        print(f"Nothing was running in {directory}.")


def up(
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    namespace: options.WatchedNamespaces = None,
    selector: options.Selector = None,
    cluster: Annotated[
        str | None, typer.Option(envvar="RUNWAKE_CLUSTER", help="The cluster's name in the record.")
    ] = None,
    listen: Annotated[
        str, typer.Option(envvar="RUNWAKE_LISTEN", help="host:port of the API and UI.")
    ] = "127.0.0.1:8080",
    directory: Annotated[
        Path | None,
        typer.Option(
            "--dir", help="Where data and logs are kept. Default: ~/.local/share/runwake."
        ),
    ] = None,
) -> None:
    """Record the runs of your own cluster, with Kafka and PostgreSQL on this machine."""
    from runwake.local import Service, Stack, services
    from runwake.local.files import user_directory
    from runwake_runtime.kubernetes.kubeconfig import Kubeconfig

    services.require_free_address(listen)
    # The servers may take minutes to start, and the current context may change meanwhile.
    if choice := Kubeconfig(kubeconfig, context).read():
        context = choice.context
    chosen = {"kubeconfig": kubeconfig, "context": context, "selector": selector}
    flags = [f"--{name}={value}" for name, value in chosen.items() if value is not None]
    flags += [f"--namespace={name}" for name in namespace or ()]
    # There is one watcher, so nothing at all need be written to the cluster.
    flags.append("--no-leader-election")

    stack = Stack(directory or user_directory("XDG_DATA_HOME", ".local/share"), kubernetes=False)
    env = {**stack.env, "RUNWAKE_CLUSTER": cluster} if cluster else stack.env
    processor = Service("processor", stack.directory / "processor", env, listen=listen)
    watcher = Service("watcher", stack.directory / "watcher", env, flags)

    services.interrupt_on_termination()
    where = f" on the context {context}" if context else ""
    print(f"Starting{where}; data and logs are in {stack.directory}", flush=True)
    with suppress(KeyboardInterrupt), stack, services.running(processor, watcher):
        print(f"runwake is recording at {processor.url} (Ctrl-C stops it)", flush=True)
        services.supervise([*stack.servers, processor, watcher])
    print("Stopped. The record is kept for the next start.")
