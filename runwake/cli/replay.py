"""`runwake replay`."""

from dataclasses import replace
from typing import Annotated

import typer

from runwake.cli import log_options, options
from runwake.cli.output import plain, warn
from runwake.cli.progress import INTERRUPTED, run_with_progress


def replay(
    from_file: log_options.FromFile = None,
    head: log_options.Head = None,
    cluster: log_options.Clusters = None,
    namespace: log_options.Namespaces = None,
    run: log_options.Runs = None,
    since: log_options.Since = None,
    until: log_options.Until = None,
    record_schema: Annotated[
        str, typer.Option("--record-schema", help="The live record, which --run is looked up in.")
    ] = "public",
    workers: log_options.Workers = None,
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    database_url: options.DatabaseUrl = None,
    database_schema: options.DatabaseSchema = "public",
) -> None:
    """Rebuild state from the log into an empty database or schema.

    It sends no changes. Run it again to resume.
    """
    from runwake_processor.replay import rebuild
    from runwake_processor.replay.sources import open_stored

    selection = log_options.selection_from(cluster, namespace, run, since, until)
    database = options.database_from(database_url, database_schema)
    record = None if record_schema == database_schema else replace(database, schema=record_schema)
    stored = open_stored(from_file, head)
    needs_kafka = not from_file or (from_file.is_dir() and kafka_servers)
    kafka = options.kafka_from(kafka_servers, topic_prefix) if needs_kafka else None
    done = run_with_progress(
        "replaying",
        lambda progress: rebuild.replay(
            kafka, stored, database, selection, progress, record=record, workers=workers
        ),
    )
    if done is None:
        warn("interrupted; run it again to resume")
        raise typer.Exit(INTERRUPTED)
    if done.expired:
        warn("the beginning of the log has expired, so older runs are missing or incomplete")
    if selection.since:
        warn("runs that began before --since lack their earlier events")
    for cause in done.losses:
        warn(f"events are missing: {plain(cause)}")
    if done.unreadable:
        warn(f"{done.unreadable:,} unreadable records are in the table dead_letters")
    more = " more" if done.resumed else ""
    limit = f" up to {selection.until.isoformat()}" if selection.until else ""
    print(f"Replayed {done.events:,}{more} events{limit} into {database.place}")
