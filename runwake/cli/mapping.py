"""`runwake mapping`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from runwake.cli import options
from runwake.cli.output import Column, Printer, TextOrJson, print_json

app = typer.Typer(help="Try a mapping before a watcher uses it.", no_args_is_help=True)

COLUMNS = [
    Column("NAMESPACE", "namespace", sparse=True),
    Column("NAME", "name"),
    Column("PHASE", "phase"),
    Column("STATE", lambda run: "unreadable" if run["unreadable"] else run["state"]),
    Column("REASON", "reason", sparse=True),
    Column("MESSAGE", "message", sparse=True),
]


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="A mapping file, or a folder of them.")],
    objects: Annotated[
        list[Path] | None,
        typer.Option(
            "--objects",
            "-f",
            help="Use the objects and any CRD in this file, and no cluster; repeatable.",
        ),
    ] = None,
    namespace: Annotated[
        list[str] | None,
        typer.Option(
            "--namespace", "-n", envvar="RUNWAKE_NAMESPACES", help="Read only here; repeatable."
        ),
    ] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: TextOrJson = "text",
) -> None:
    """Check a mapping against its kind's schema and objects, and print each object's state.

    It changes nothing, and exits 1 if a check fails.
    """
    import asyncio

    from runwake.doctor.kinds import sample_files
    from runwake.doctor.mappings import Verdict, check_in_cluster, check_mapping
    from runwake_runtime.kubernetes.client import Kubernetes
    from runwake_runtime.logs import configure_logs
    from runwake_watcher.mappings import load_mappings

    configure_logs("error")
    mappings, namespaces = load_mappings([file]), options.namespaces_from(namespace)

    async def in_cluster() -> list[Verdict]:
        async with Kubernetes(kubeconfig, context) as kubernetes:
            return [
                await check_in_cluster(kubernetes, each, namespaces) for each in mappings.values()
            ]

    if objects:
        sample = sample_files(objects)
        verdicts = [check_mapping(each, sample) for each in mappings.values()]
    else:
        verdicts = asyncio.run(in_cluster())
    report = dict(zip(mappings, verdicts, strict=True))
    if output == "json":
        print_json([{"resource": name} | asdict(verdict) for name, verdict in report.items()])
    else:
        for name, verdict in report.items():
            print(name, *(line for each in verdict.checks for line in each.lines()), sep="\n")
            if verdict.runs:
                print()
                Printer(COLUMNS, "table").print(verdict.runs)
    if any(each.verdict == "failed" for verdict in verdicts for each in verdict.checks):
        raise typer.Exit(1)
