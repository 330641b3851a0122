"""The `runwake` command.

Each command imports what it needs when it runs, so `--help` stays quick.
"""

import atexit
import gc
import sys

import typer

from runwake.cli import (
    audit,
    churn,
    clusters,
    dead_letters,
    demo,
    doctor,
    events,
    export,
    findings,
    guard,
    local,
    mapping,
    migrate,
    notify,
    processor,
    reconcile,
    replay,
    report,
    runs,
    schedules,
    topics,
    volumes,
    watcher,
)
from runwake_runtime.errors import UserError

app = typer.Typer(
    help="A true, replayable record of workflow runs on Kubernetes.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(watcher.watcher)
app.command()(processor.processor)
app.command()(notify.notify)
app.add_typer(guard.app, name="guard")
app.add_typer(reconcile.app, name="reconcile")
app.command()(events.events)
app.command()(export.export)
app.command()(replay.replay)
app.command()(audit.audit)
app.command()(doctor.doctor)
app.add_typer(mapping.app, name="mapping")
app.command()(migrate.migrate)
app.add_typer(topics.app, name="topics")
app.command()(local.up)
app.command()(findings.findings)
app.command()(report.report)
app.command()(churn.churn)
app.add_typer(runs.app, name="runs")
app.add_typer(schedules.app, name="schedules")
app.add_typer(clusters.app, name="clusters")
app.command()(dead_letters.dead_letters)
app.add_typer(volumes.app, name="volumes")
app.add_typer(local.app, name="local")


@app.callback()
def options() -> None:
    pass


def main() -> None:
    # Imports and batches make many objects and little garbage, so frequent collection only costs.
    gc.set_threshold(100_000, 20, 20)
    atexit.register(gc.freeze)
    try:
        app()
    except UserError as error:
        print(f"runwake: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
