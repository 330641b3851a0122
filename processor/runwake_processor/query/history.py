"""A run's history, and the run as that history says it stood at a time."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from runwake_processor.query.errors import NotFoundError
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader
from runwake_processor.query.tasks import by_then, count_tasks
from runwake_processor.query.views import Blocked, Run
from runwake_processor.store.queries import load_queries
from runwake_schemas import OUTCOMES

QUERIES = load_queries(__file__)


class HistoryEntry(Struct, kw_only=True):
    """A change to a run, a task, or a pod of no task. `time` is when it was seen.

    `pod_stopped` says that a block ended only because its pod did.
    """

    id: str
    sequence: int
    time: datetime
    run_attempt: int
    subject: str
    task_id: str | None
    task_name: str | None
    pod: str | None
    trigger: str
    previous: str | None
    state: str
    reason: str | None
    message: str | None
    blocked: Blocked | None
    final: bool
    backfill: bool
    event_id: str
    pod_stopped: bool


class HistoryKey(Struct):
    sequence: int


async def page_of_history(
    reader: Reader,
    paging: Paging,
    run: Run,
    at: datetime | None,
    task_id: str | None,
    *,
    backwards: bool,
) -> Page[HistoryEntry]:
    wanted = {"uid": run.uid, "cluster": run.cluster, "at": at, "task_id": task_id}
    query = QUERIES["list_backwards" if backwards else "list"]
    return await paging.read(reader, HistoryEntry, HistoryKey, query, **wanted)


async def run_at(reader: Reader, run: Run, at: datetime) -> Run:
    entries = await reader.all(
        HistoryEntry, QUERIES["of_run"], uid=run.uid, cluster=run.cluster, at=None
    )
    past = [entry for entry in entries if entry.time <= at]
    if not past:
        first = entries[0].time if entries else run.updated_at
        raise NotFoundError(f"this run was first seen later, at {first.isoformat()}")
    last = past[-1]
    run = replace(
        run,
        task_counts=await count_tasks(reader, run, at),
        started_at=by_then(run.started_at, at),
        deletion_requested_at=by_then(run.deletion_requested_at, at),
        deleted_at=by_then(run.deleted_at, at),
        updated_at=by_then(run.updated_at, at) or last.time,
        refusal=run.refusal if run.refusal and by_then(run.refusal.since, at) else None,
    )
    if not (run.deletion_requested_at or run.deleted_at):
        run.deletion = run.deleted_by = None
    if last is entries[-1]:
        return run.timed(at)
    attempt = [entry for entry in past if entry.run_attempt == last.run_attempt]
    ended_at = next((entry.time for entry in attempt if entry.state in OUTCOMES), None)
    if ended_at and last.run_attempt == run.attempt:
        ended_at = run.finished_at
    disagreements = [entry.message for entry in attempt if entry.trigger == "disagreement"]
    return replace(
        run,
        state=last.state,
        reason=last.reason,
        message=last.message,
        attempt=last.run_attempt,
        finished_at=ended_at,
        seen_late=run.seen_late and last.state in OUTCOMES and last.run_attempt == run.attempt,
        phase=None,
        disagreement=disagreements[-1] if disagreements else None,
        unreadable=last.message if last.reason == "unreadable" else None,
        untracked=last.reason if last.state == "untracked" else None,
    ).timed(at)
