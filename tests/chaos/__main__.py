"""`python -m tests.chaos`, which `make chaos` runs. It exits 1 if anything is wrong."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from runwake.local.services import interrupt_on_termination
from tests.chaos.proof import Settings, prove

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    seed: Annotated[int, typer.Option(help="Fixes the runs and the faults.")] = Settings.seed,
    runs: Annotated[
        int, typer.Option(min=1, help="At least; more while faults last.")
    ] = Settings.runs,
    faults: Annotated[int, typer.Option(min=0)] = Settings.faults,
    interval: Annotated[
        float, typer.Option(min=0, help="Mean seconds between faults, at least.")
    ] = Settings.interval,
) -> None:
    """Run a workload under random faults, on servers of its own, and check the record."""
    interrupt_on_termination()
    # The services must get no setting that was meant for a real installation.
    for name in list(os.environ):
        if name.startswith(("RUNWAKE_", "KUBERNETES_")) and name != "RUNWAKE_CACHE_DIR":
            del os.environ[name]
    directory = Path(tempfile.mkdtemp(prefix="runwake-chaos-"))
    print(f"{runs} or more runs under {faults} faults; follow {directory}/faults.log", flush=True)
    report = prove(Settings(seed, runs, faults, interval), directory)
    print(report)
    if report.problems:
        print(f"FAILED. The logs, the account and the data are in {directory}")
        raise typer.Exit(1)
    shutil.rmtree(directory)
    print("PASSED")


app()
