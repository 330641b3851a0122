"""`runwake audit`. Status 1 means a difference and nothing else: any failure to tell is 2."""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from runwake.cli import options
from runwake.cli.output import TextOrJson, plain
from runwake.cli.progress import discard_output, run_with_progress
from runwake_runtime.errors import UserError, one_line

if TYPE_CHECKING:
    from runwake_processor.replay.comparison import Difference

AuditReport = dict[str, Any]


def audit(
    from_file: Annotated[
        Path | None,
        typer.Option("--from-file", help="An export that holds the log's expired beginning."),
    ] = None,
    output: TextOrJson = "text",
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    database_url: options.DatabaseUrl = None,
    database_schema: options.DatabaseSchema = "public",
) -> None:
    """Check the database against a replay of the log, while the services run.

    Exits 0 if they are equal, 1 if they differ, and 2 if it can't tell.
    """
    import msgspec

    from runwake_processor.replay.audit import audit_database
    from runwake_processor.replay.exports import open_export

    count = 0

    def note(difference: "Difference") -> None:
        nonlocal count
        count += 1
        spool.write(json.dumps(msgspec.to_builtins(difference)) + "\n")

    # Differences wait on disk, so that a slow reader does not keep the snapshot open.
    with tempfile.SpooledTemporaryFile(2**20, "w+") as spool:
        try:
            kafka = options.kafka_from(kafka_servers, topic_prefix)
            database = options.database_from(database_url, database_schema)
            export = open_export(from_file) if from_file else None
            summary = run_with_progress(
                "auditing", lambda progress: audit_database(kafka, database, export, note, progress)
            )
            if summary is None:
                raise UserError("interrupted")
            spool.seek(0)
        except (Exception, KeyboardInterrupt) as error:
            cause = str(error) if isinstance(error, UserError) else one_line(repr(error))
            if output == "json":
                _print([json.dumps({"verdict": "unknown", "cause": cause})])
            raise UserError(f"can't tell: {plain(cause)}") from error
        verdict = {"verdict": "different" if count else "equal", "difference_count": count}
        report = verdict | msgspec.to_builtins(summary, str_keys=True)
        _print(_as_json(report, spool) if output == "json" else _as_text(report, spool))
    raise typer.Exit(1 if count else 0)


def _print(lines: Iterable[str]) -> None:
    """The status stays the verdict if the reader leaves early."""
    try:
        for line in lines:
            print(line)
        sys.stdout.flush()
    except OSError as error:
        discard_output()
        if not isinstance(error, BrokenPipeError):
            raise UserError(f"can't write the report: {error.strerror}") from error


def _as_json(report: AuditReport, differences: IO[str]) -> Iterator[str]:
    yield json.dumps(report).removesuffix("}") + ', "differences": ['
    for number, line in enumerate(differences, 1):
        yield line.rstrip() + ("," if number < report["difference_count"] else "")
    yield "]}"


def _as_text(report: AuditReport, differences: IO[str]) -> Iterator[str]:
    for each in map(json.loads, differences):
        row = " ".join(plain(each[part]) for part in ("table", "row", "name") if each[part])
        live, replayed = (
            plain(json.dumps(each[side], ensure_ascii=False)) for side in ("live", "replayed")
        )
        yield (
            f"run {plain(each['run_uid'])} in {plain(each['cluster'])}: {row}: "
            f"{plain(each['field'])} is {live} in the database, {replayed} in the replay"
        )
    for gap in report["gaps"]:
        where = "/".join(filter(None, (gap["cluster"], gap["namespace"], gap["resource"])))
        span = f"{gap['since'] or 'an unknown time'} to {gap['until']}"
        yield f"gap: {plain(where)} went unseen from {span} ({plain(gap['reason'])})"
    for record in report["unreadable"]:
        where = f"partition {record['partition']}, offset {record['offset']}"
        yield f"unreadable: {where}: {plain(record['cause'])}"
    if count := report["older_rules"]:
        yield f"older rules: {count:,} runs differ only where an upgrade changed the rules"
    yield (
        "{verdict}: differences {difference_count:,}, runs {runs:,}, events {events:,}, "
        "gaps {gap_count:,}, unreadable records {unreadable_count:,}, "
        "removed by retention {pruned:,}"
    ).format_map(report)
