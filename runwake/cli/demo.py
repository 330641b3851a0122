"""`runwake demo`."""

from typing import Annotated

import typer


def demo(
    once: Annotated[
        bool, typer.Option("--once", help="Exit at the end, with status 1 if a result was wrong.")
    ] = False,
    listen: Annotated[
        str | None,
        typer.Option(envvar="RUNWAKE_LISTEN", help="host:port of the page. Default: a free port."),
    ] = None,
) -> None:
    """Show runwake at work on a local cluster with simulated workloads."""
    from runwake.demo import show_demo

    show_demo(once, listen)
