"""`runwake export`."""

from pathlib import Path
from typing import Annotated

import typer

from runwake.cli import log_options, options
from runwake.cli.output import plain, warn
from runwake.cli.progress import INTERRUPTED, run_with_progress
from runwake_runtime.errors import UserError


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The archive's folder.")],
    verify: Annotated[
        bool, typer.Option("--verify", help="Only check the archive. It needs no server.")
    ] = False,
    head: log_options.Head = None,
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
) -> None:
    """Append what is new in the log to a sealed archive, and print the head of its chain.

    Exits 1 if the log has moved past the archive or, with --verify, if the archive was changed.
    """
    from runwake_processor.replay.archiving import export_log

    if verify:
        _verify(folder, head)
        return
    if head is not None:
        raise UserError("--head goes with --verify")
    kafka = options.kafka_from(kafka_servers, topic_prefix)
    done = run_with_progress("exporting", lambda progress: export_log(kafka, folder, progress))
    if done is None:
        warn("interrupted; the archive is whole, and the next export goes on from it")
        raise typer.Exit(INTERRUPTED)
    losses = [segment.lost for segment in done.added if segment.lost]
    for cause in losses:
        warn(f"the archive has a hole: {cause}")
    records = sum(segment.records for segment in done.added)
    print(f"Added {records:,} records in {len(done.added):,} segments\nhead {done.archive.head}")
    raise typer.Exit(1 if losses and not done.is_first else 0)


def _verify(folder: Path, head: str | None) -> None:
    from runwake_processor.replay.archive import BrokenArchiveError, open_archive

    try:
        archive = open_archive(folder, head)
    except BrokenArchiveError as error:
        print(f"broken: {plain(error)}")
        raise typer.Exit(1) from error
    segments = archive.segments
    for segment in segments:
        if segment.lost:
            print(f"hole before {segment.file}: {plain(segment.lost)}")
    print(
        f"intact: {sum(each.records for each in segments):,} records in {len(segments):,} segments"
    )
    if head is not None and (given := head.strip().lower()) != archive.head:
        vouched = next((n for n, each in enumerate(segments, 1) if each.digest == given), 0)
        print(f"the head given vouches only for the first {vouched:,} segments")
    print(f"head {archive.head}")
