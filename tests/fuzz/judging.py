"""What must hold for any object that the API server accepts, from its bytes to its rows."""

import json
from datetime import UTC, datetime

from runwake_processor.store import rows
from runwake_runtime.bugs import BUGS
from runwake_runtime.kafka.client import BATCH_BYTES
from runwake_schemas import decode_event
from tests.support.offline import OfflineWatcher, fold


def judge(*bodies, secrets=()):
    """See each body and then the deletion of each. Returns the events from before the deletions."""
    watcher, bugs = OfflineWatcher(), _bugs()
    seen = [record for body in bodies for record in watcher.records("MODIFIED", body)]
    state = [key + (value or b"") for key, value in watcher.inventory.take_records()]
    last = {body["metadata"]["uid"]: body for body in bodies}.values()
    deletions = [record for body in last for record in watcher.records("DELETED", body)]
    assert _bugs() == bugs, "a bug was reported"
    assert len(watcher.inventory) == 0, "a deletion was missed"
    for record in seen + deletions + state:
        assert len(record) < BATCH_BYTES, "Kafka would refuse a record"
        for secret in secrets:
            assert secret.encode() not in record, f"a secret left in {record[:2000]}"
    events = [decode_event(record) for record in seen + deletions]
    folded, changes = fold(events)
    assert all(run.facts.outcome for run in folded.runs.values() if run.facts), "a run stays open"
    for row in (*_rows(folded), *map(rows.history_row, changes)):
        assert all(map(_fits_postgresql, row.values())), f"PostgreSQL would refuse {row!r:.2000}"
    return events[: len(seen)]


def _bugs():
    return sum(each.value for each in BUGS.collect()[0].samples if each.name.endswith("_total"))


def _rows(folded):
    for run in folded.runs.values():
        if run.facts:
            yield rows.run_row(run)
            yield from (rows.task_row(run, task) for task in run.tasks.values())
        yield from (rows.pod_row(run, attempt) for attempt in run.pods.values())
    for objects in folded.standalone.values():
        yield from map(rows.standalone_row, objects.values())


def _fits_postgresql(value):
    if isinstance(value, str):
        return "\0" not in value and not _is_json_with_nul(value)
    if isinstance(value, datetime):
        return value.tzinfo is not None and value.astimezone(UTC) == value
    return not isinstance(value, int) or -(2**31) <= value < 2**31


def _is_json_with_nul(text):
    try:
        return "\\u0000" in text and "\\x00" in repr(json.loads(text))
    except ValueError:
        return False
