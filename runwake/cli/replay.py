"""`runwake replay`."""

from pathlib import Path
from typing import Annotated

import typer

from runwake.cli import options
from runwake.cli.output import warn
from runwake.cli.progress import INTERRUPTED, run_with_progress


def replay(
    from_file: Annotated[
        Path | None,
        typer.Option("--from-file", help="Read an export from `runwake events`, not Kafka."),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option("--until", help="Stop at a time: 2h, 'yesterday 14:00', 2027-01-31T14:00Z."),
    ] = None,
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    database_url: options.DatabaseUrl = None,
    database_schema: options.DatabaseSchema = "public",
) -> None:
    """Rebuild state from the log into an empty database or schema.

    It sends no changes. Run it again to resume.
    """
    from runwake_processor.replay import rebuild
    from runwake_processor.replay.exports import open_export

    end = options.time_from(until)
    database = options.database_from(database_url, database_schema)
    source = (
        open_export(from_file) if from_file else options.kafka_from(kafka_servers, topic_prefix)
    )
    done = run_with_progress(
        "replaying", lambda progress: rebuild.replay(source, database, end, progress)
    )
    if done is None:
        warn("interrupted; run it again to resume")
        raise typer.Exit(INTERRUPTED)
    if done.expired:
        warn("the beginning of the log has expired, so older runs are missing or incomplete")
    if done.unreadable:
        warn(f"{done.unreadable:,} unreadable records are in the table dead_letters")
    more, limit = " more" if done.resumed else "", f" up to {end.isoformat()}" if end else ""
    print(f"Replayed {done.events:,}{more} events{limit} into {database.place}")
