"""Facts and derived state as rows, with columns in the order of writing.sql."""

import contextlib
from datetime import datetime, timedelta
from typing import Any

import msgspec

from runwake_processor.fold.attempts import Attempt
from runwake_processor.fold.batch import Standalone
from runwake_processor.fold.facts import ClusterFacts, ScheduleFacts, VolumeFacts
from runwake_processor.fold.pod_assignment import TaskAggregate, task_name
from runwake_processor.fold.pods import created_at, pod_blocked, pod_state
from runwake_processor.fold.run_aggregate import RunAggregate
from runwake_schemas import Change, Coverage, Deletion, Gap, Pod, encode

Row = tuple[Any, ...]

_pack = msgspec.msgpack.Encoder().encode
_UNSEEN_POD = Pod(stage="created")
_UNSEEN_REPORT = Coverage(partitions=0)


def _json(value: object) -> str:
    return encode(value).decode()


def run_row(run: RunAggregate) -> Row:
    facts, status = run.facts, run.status
    assert facts and facts.view and status
    view, owner = facts.view, facts.view.owner
    return (
        run.uid,
        run.cluster,
        facts.namespace,
        facts.name,
        view.engine,
        view.kind,
        status.state,
        status.reason,
        view.phase,
        status.message,
        status.disagreement,
        status.attempt,
        view.engine_run_id,
        view.display_name,
        _json(view.labels),
        owner and owner.kind,
        owner and owner.name,
        owner and owner.uid,
        view.partial,
        facts.unreadable,
        facts.untracked,
        _json({state: count for state, count in sorted(run.task_counts.items()) if count}),
        view.created_at or facts.first_seen_at,
        view.started_at,
        facts.outcome and facts.outcome.at,
        facts.deletion_requested_at,
        facts.deleted_at,
        facts.updated_at,
        _pack(facts),
    )


def task_row(run: RunAggregate, task: TaskAggregate) -> Row:
    facts, status = task.facts, task.status
    assert status
    blocked = status.blocked
    return (
        run.uid,
        run.cluster,
        task.id,
        run.namespace,
        task_name(task, run.facts.name if run.facts else ""),
        facts and facts.view.group,
        status.state,
        status.reason,
        status.phase,
        status.message,
        status.provisional,
        status.disagreement,
        status.attempts,
        status.repeats,
        status.cached,
        _json(status.made_claims) if status.made_claims else None,
        blocked and blocked.cause,
        blocked and blocked.detail,
        blocked and blocked.message,
        status.blocked_since,
        status.started_at,
        status.finished_at,
        facts and _pack(facts),
    )


def pod_row(run: RunAggregate, attempt: Attempt) -> Row:
    facts = attempt.facts
    view, outcome, blocked = facts.view or _UNSEEN_POD, facts.outcome, pod_blocked(facts)
    state, reason = ("failed", "rejected") if attempt.rejected else pod_state(facts)
    cause = outcome or blocked
    return (
        run.uid,
        run.cluster,
        facts.uid,
        facts.namespace,
        facts.name,
        attempt.task_id,
        attempt.number,
        attempt.repeat,
        state,
        reason,
        view.phase,
        cause and cause.message,
        outcome and outcome.exit_code,
        view.restarts,
        view.node,
        _json(view.claims) if view.claims else None,
        blocked and blocked.cause,
        blocked and blocked.detail,
        blocked and facts.blocked_since,
        created_at(facts),
        facts.started_at,
        outcome and outcome.at,
        facts.deletion and _due(facts.deletion),
        facts.deleted_at,
        facts.untracked,
        _pack(facts),
    )


def _due(deletion: Deletion) -> datetime:
    with contextlib.suppress(OverflowError):
        due = deletion.requested_at + timedelta(seconds=deletion.grace_seconds)
        if 1 < due.year < 9999:
            return due
    return deletion.requested_at


HISTORY = (
    "run_uid",
    "cluster",
    "sequence",
    "id",
    "time",
    "run_attempt",
    "subject",
    "task_id",
    "task_name",
    "pod",
    "trigger",
    "previous",
    "state",
    "reason",
    "message",
    "blocked_cause",
    "blocked_detail",
    "final",
    "backfill",
    "event_id",
)


def history_row(change: Change) -> Row:
    blocked = change.blocked
    return (
        change.run_uid,
        change.cluster,
        change.sequence,
        change.id,
        change.time,
        change.run_attempt,
        change.subject,
        change.task_id,
        change.task_name,
        change.pod,
        change.trigger,
        change.previous,
        change.state,
        change.reason,
        change.message,
        blocked and blocked.cause,
        blocked and blocked.detail,
        change.final,
        change.backfill,
        change.event_id,
    )


def standalone_row(facts: Standalone) -> Row:
    if isinstance(facts, ClusterFacts):
        report = facts.view or _UNSEEN_REPORT
        return (
            facts.cluster,
            report.cluster_uid,
            report.retired,
            facts.reported_at,
            _json(report.watches),
            facts.pulse and _json(facts.pulse),
            _pack(facts),
        )
    return (
        facts.uid,
        facts.cluster,
        facts.namespace,
        facts.name,
        *_particulars(facts),
        facts.untracked,
        (facts.view and facts.view.created_at) or facts.first_seen_at,
        facts.view and facts.view.deletion_requested_at,
        facts.deleted_at,
        facts.inferred,
        _pack(facts),
    )


def _particulars(facts: ScheduleFacts | VolumeFacts) -> Row:
    if isinstance(facts, VolumeFacts):
        volume = facts.view
        if volume is None:
            return (None,) * 3
        return volume.phase, volume.storage_class, volume.owner and volume.owner.uid
    schedule = facts.view
    if schedule is None:
        return (None,) * 5
    return schedule.engine, schedule.kind, schedule.enabled, schedule.when, schedule.message


def gap_row(gap_id: str, cluster: str, gap: Gap) -> Row:
    return gap_id, cluster, gap.resource, gap.namespace, gap.reason, gap.since, gap.until
