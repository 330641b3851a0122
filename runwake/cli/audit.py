"""`runwake audit`. Status 1 means a difference and nothing else: any failure to tell is 2."""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

import typer

from runwake.cli import log_options, options
from runwake.cli.output import TextOrJson, plain, span
from runwake.cli.progress import discard_output, run_with_progress
from runwake_runtime.errors import UserError, one_line

if TYPE_CHECKING:
    from runwake_processor.audit.differences import Difference

Report = dict[str, Any]
NOTES = {
    "selection": "selection: {selection}",
    "incomplete": "incomplete: {incomplete}",
    "older_rules": "older rules: {older_rules:,} runs differ only where an upgrade changed them",
    "unexplained": "the causes and summaries of {unexplained:,} runs are still to be worked out",
    "pruned_before": "retention may have removed what ended before {pruned_before}",
    "expired_until": "the log has lost events from before {expired_until}",
}


def audit(
    from_file: log_options.FromFile = None,
    head: log_options.Head = None,
    cluster: log_options.Clusters = None,
    namespace: log_options.Namespaces = None,
    run: log_options.Runs = None,
    since: log_options.Since = None,
    until: log_options.Until = None,
    workers: log_options.Workers = None,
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

    from runwake_processor.audit.verdict import audit_database
    from runwake_processor.replay.sources import open_stored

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
            selection = log_options.selection_from(cluster, namespace, run, since, until)
            stored = open_stored(from_file, head)
            result = run_with_progress(
                "auditing",
                lambda tell: audit_database(
                    kafka, database, stored, selection, note, tell, workers
                ),
            )
            if result is None:
                raise UserError("interrupted")
            if result.incomplete and not count:
                raise UserError(result.incomplete)
            spool.seek(0)
        except (Exception, KeyboardInterrupt) as error:
            cause = str(error) if isinstance(error, UserError) else one_line(repr(error))
            if output == "json":
                _print([json.dumps({"verdict": "unknown", "cause": cause})])
            raise UserError(f"can't tell: {plain(cause)}") from error
        verdict = {"verdict": "different" if count else "equal", "difference_count": count}
        report = verdict | msgspec.to_builtins(result, str_keys=True)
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


def _as_json(report: Report, differences: IO[str]) -> Iterator[str]:
    yield json.dumps(report).removesuffix("}") + ', "differences": ['
    for number, line in enumerate(differences, 1):
        yield line.rstrip() + ("," if number < report["difference_count"] else "")
    yield "]}"


def _as_text(report: Report, differences: IO[str]) -> Iterator[str]:
    yield from map(_difference_line, map(json.loads, differences))
    for gap in report["gaps"]:
        where = "/".join(filter(None, (gap["cluster"], gap["namespace"], gap["resource"])))
        between = f"{gap['since'] or 'an unknown time'} to {gap['until']}"
        yield f"gap: {plain(where)} went unseen from {between} ({plain(gap['reason'])})"
    for record in report["unreadable"]:
        where = f"partition {record['partition']}, offset {record['offset']}"
        yield f"unreadable: {where}: {plain(record['cause'])}"
    for field, line in NOTES.items():
        if report[field]:
            yield plain(line.format_map(report))
    if unchecked := report["unchecked"]:
        rows = ", ".join(f"{table} {count:,}" for table, count in unchecked.items())
        yield f"not checked, as the log can't decide these rows: {rows}"
    behind = f"{span(report['behind_seconds'])} and {report['behind_offsets']:,} offsets behind"
    yield f"holds until {report['holds_until']}, " + (
        f"which is {behind} the log" if report["behind_offsets"] else "the log's end"
    )
    yield (
        "{verdict}: differences {difference_count:,}, runs {runs:,}, events {events:,}, "
        "gaps {gap_count:,}, unreadable records {unreadable_count:,}, "
        "removed by retention {pruned:,}"
    ).format_map(report) + (f", rows not checked {sum(unchecked.values()):,}" if unchecked else "")


def _difference_line(found: dict[str, Any]) -> str:
    owner = [f"run {found['run_uid']}"] if found["run_uid"] else []
    place = " in ".join(filter(None, (*owner, found["cluster"]))) or "the log"
    row = " ".join(str(found[part]) for part in ("table", "row", "name") if found[part])
    if found["table"] == "pruned":
        return plain(f"{place}: {row}: retention can't have removed it")
    live, replayed = (json.dumps(found[side], ensure_ascii=False) for side in ("live", "replayed"))
    return plain(
        f"{place}: {row}: {found['field']} is {live} in the database, {replayed} in the replay"
    )
