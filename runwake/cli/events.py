"""`runwake events`."""

import contextlib
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from runwake.cli import log_options, options
from runwake.cli.output import Column, Printer, local_time, plain, warn
from runwake.cli.progress import INTERRUPTED, discard_output
from runwake_runtime.errors import UserError

if TYPE_CHECKING:
    from runwake.event_log.reader import LogItem

COLUMNS = [
    Column("TIME", "time", show=local_time),
    Column("CLUSTER", "cluster"),
    Column("NAMESPACE", "namespace"),
    Column("SUBJECT", "subject"),
    Column("ACTION", "action"),
    Column("STATE", "state"),
    Column("NAME", "name"),
    Column("RUN UID", "run_uid", wide=True),
    Column("MESSAGE", "message", wide=True),
]


class Subject(StrEnum):
    RUN = "run"
    TASK = "task"
    POD = "pod"
    ACT = "act"
    SCHEDULE = "schedule"
    VOLUME = "volume"
    COVERAGE = "coverage"
    PULSE = "pulse"
    ROLL_CALL = "rollcall"


def events(
    cluster: log_options.Clusters = None,
    namespace: log_options.Namespaces = None,
    run: log_options.Runs = None,
    subject: Annotated[
        list[Subject] | None, typer.Option("--subject", case_sensitive=False, help="Repeatable.")
    ] = None,
    since: log_options.Since = None,
    until: log_options.Until = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for new events.")] = False,
    output: Annotated[
        Literal["table", "wide", "jsonl", "json"],
        typer.Option(
            "--output", "-o", case_sensitive=False, help="jsonl or json: one record a line."
        ),
    ] = "table",
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    database_url: options.DatabaseUrl = None,
    database_schema: options.DatabaseSchema = "public",
) -> None:
    """Print, follow or export the event log."""
    from runwake.event_log.reader import Browser
    from runwake_runtime.lifecycle import run_until_signal
    from runwake_runtime.logs import configure_logs
    from runwake_runtime.secret import Secret

    selection = log_options.selection_from(cluster, namespace, run, since, until)
    if follow and selection.until:
        raise UserError("--follow never ends, so it can't go with --until")
    kafka, record = options.kafka_from(kafka_servers, topic_prefix), None
    # Without a database, the runs are searched for in the log.
    if selection.runs and (database_url or Secret.find("RUNWAKE_DATABASE_URL")):
        record = options.database_from(database_url, database_schema)
    browser = Browser(kafka, selection, frozenset(map(str, subject or ())), record)
    table = Printer(COLUMNS, output) if output in ("table", "wide") else None
    shown, complete = 0, False

    async def show() -> None:
        nonlocal shown, complete
        async with contextlib.aclosing(browser.entries(follow)) as batches:
            async for batch in batches:
                if table:
                    # A pulse comes every few seconds, and would bury all else.
                    rows = [row for row in map(_row, batch) if subject or row["subject"] != "pulse"]
                    shown += len(rows)
                    table.print(rows)
                else:
                    shown += len(batch)
                    _print_records(batch)
        complete = True

    configure_logs("warning")
    try:
        run_until_signal(show())
    except OSError as error:
        discard_output()
        if isinstance(error, BrokenPipeError):
            return
        raise UserError(f"can't write the events: {error.strerror}") from error
    if browser.unreadable:
        warn(f"left out {browser.unreadable:,} unreadable records")
    if not (complete or follow):
        raise typer.Exit(INTERRUPTED)
    if complete and not shown:
        warn("no events match")


def _print_records(batch: "list[LogItem]") -> None:
    from runwake_processor.replay.exports import as_line

    if sys.stdout.isatty():
        for entry in batch:
            print(plain(entry.record.decode(errors="replace")))
    else:
        sys.stdout.buffer.writelines(as_line(entry.record) for entry in batch)
    sys.stdout.flush()


def _row(entry: "LogItem") -> dict[str, Any]:
    from runwake.event_log.summaries import describe

    return dict.fromkeys(column.key for column in COLUMNS) | describe(entry.event)
