"""`runwake runs`, with a file for each subcommand."""

import typer

from runwake.cli.runs import history, listing, show, wait

app = typer.Typer(help="What happened to runs, and why.", no_args_is_help=True)
app.command("list")(listing.list_runs)
app.command("show")(show.show_run)
app.command("history")(history.list_history)
app.command("wait")(wait.wait_for_run)
