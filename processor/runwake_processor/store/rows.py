"""Facts and derived state as rows. A key is a column's name, and no SQL lists them again."""

import contextlib
from datetime import datetime, timedelta
from typing import Any

import msgspec

from runwake_processor.fold.attempts import Attempt
from runwake_processor.fold.batch import Key, Standalone
from runwake_processor.fold.facts import ClusterFacts, ScheduleFacts, VolumeFacts
from runwake_processor.fold.pod_assignment import TaskAggregate, task_name
from runwake_processor.fold.pods import created_at, pod_blocked, pod_delay, pod_state
from runwake_processor.fold.run_aggregate import RunAggregate
from runwake_processor.fold.runs import run_span
from runwake_schemas import ActEvent, Change, Coverage, Deletion, Gap, Pod, encode

Row = dict[str, Any]

KEPT_RECORD_BYTES = 2**16

_pack = msgspec.msgpack.Encoder().encode
_UNSEEN_POD = Pod(stage="created")
_UNSEEN_REPORT = Coverage(partitions=0)


def _json(value: object) -> str:
    return encode(value).decode()


def run_row(run: RunAggregate) -> Row:
    facts, status = run.facts, run.status
    assert facts and facts.view and status
    view, owner, refusal = facts.view, facts.view.owner, run.refusal()
    started_at, finished_at = run_span(facts, view)
    return {
        "uid": run.uid,
        "cluster": run.cluster,
        "namespace": facts.namespace,
        "name": facts.name,
        "engine": view.engine,
        "kind": view.kind,
        "state": status.state,
        "reason": status.reason,
        "phase": view.phase,
        "message": status.message,
        "disagreement": status.disagreement,
        "attempt": status.attempt,
        "engine_run_id": view.engine_run_id,
        "display_name": view.display_name,
        "labels": _json(view.labels),
        "owner_kind": owner and owner.kind,
        "owner_name": owner and owner.name,
        "owner_uid": owner and owner.uid,
        "partial": view.partial,
        "unreadable": facts.unreadable,
        "untracked": facts.untracked,
        "task_counts": _json({state: n for state, n in sorted(run.task_counts.items()) if n}),
        "created_at": view.created_at or facts.first_seen_at,
        "started_at": started_at,
        "finished_at": finished_at,
        "end_timing": facts.outcome and facts.outcome.timing,
        "refusal": refusal and _json(refusal),
        "queued": view.queued,
        "pipeline": view.pipeline,
        "role": view.role,
        "requested_by": view.requested_by,
        "with_namespace": view.with_namespace,
        "deletion_requested_at": facts.deletion_requested_at,
        "deleted_at": facts.deleted_at,
        "updated_at": facts.updated_at,
        "facts": _pack(facts),
    }


def task_row(run: RunAggregate, task: TaskAggregate) -> Row:
    facts, status = task.facts, task.status
    assert status
    blocked = status.blocked
    return {
        "run_uid": run.uid,
        "cluster": run.cluster,
        "id": task.id,
        "namespace": run.namespace,
        "name": task_name(task, run.facts.name if run.facts else ""),
        "group_path": facts and facts.view.group,
        "compiled_name": facts and facts.view.compiled_name,
        "role": facts and facts.view.role,
        "state": status.state,
        "reason": status.reason,
        "phase": status.phase,
        "message": status.message,
        "provisional": status.provisional,
        "disagreement": status.disagreement,
        "attempts": status.attempts,
        "repeats": status.repeats,
        "cached": status.cached,
        "made_claims": _json(status.made_claims) if status.made_claims else None,
        "blocked_cause": blocked and blocked.cause,
        "blocked_detail": blocked and blocked.detail,
        "blocked_message": blocked and blocked.message,
        "blocked_since": status.blocked_since,
        "started_at": status.started_at,
        "finished_at": status.finished_at,
        "facts": facts and _pack(facts),
    }


def pod_row(run: RunAggregate, attempt: Attempt) -> Row:
    facts = attempt.facts
    view, outcome, blocked = facts.view or _UNSEEN_POD, facts.outcome, pod_blocked(facts)
    state, reason = ("failed", "rejected") if attempt.rejected else pod_state(facts)
    cause, delay = outcome or blocked, pod_delay(facts)
    return {
        "run_uid": run.uid,
        "cluster": run.cluster,
        "uid": facts.uid,
        "namespace": facts.namespace,
        "name": facts.name,
        "task_id": attempt.task_id,
        "attempt": attempt.number,
        "repeat": attempt.repeat,
        "stand_in": attempt.mark.stand_in,
        "state": state,
        "reason": reason,
        "phase": view.phase,
        "message": cause and cause.message,
        "exit_code": outcome and outcome.exit_code,
        "container": outcome and outcome.container,
        "termination_message": outcome and outcome.termination_message,
        "crash": view.crash and _json(view.crash),
        "last_block": None if blocked else facts.last_block and _json(facts.last_block),
        "delay": delay and _json(delay),
        "requests": None if view.requests is None else _json(view.requests),
        "resizes": _json(facts.resizes) if facts.resizes else None,
        "images": _json(view.images) if view.images else None,
        "priority_class": view.priority_class,
        "admitted_at": view.admitted_at,
        "stopped_at": view.stopped_at,
        "restarts": view.restarts,
        "node": view.node,
        "claims": _json(view.claims) if view.claims else None,
        "blocked_cause": blocked and blocked.cause,
        "blocked_detail": blocked and blocked.detail,
        "blocked_since": blocked and facts.blocked_since,
        "created_at": created_at(facts),
        "started_at": facts.started_at,
        "finished_at": outcome and outcome.at,
        "deletion_due_at": facts.deletion and _due(facts.deletion),
        "deleted_at": facts.deleted_at,
        "untracked": facts.untracked,
        "facts": _pack(facts),
    }


def _due(deletion: Deletion) -> datetime:
    with contextlib.suppress(OverflowError):
        due = deletion.requested_at + timedelta(seconds=deletion.grace_seconds)
        if 1 < due.year < 9999:
            return due
    return deletion.requested_at


def history_row(change: Change) -> Row:
    blocked = change.blocked
    return {
        "run_uid": change.run_uid,
        "cluster": change.cluster,
        "sequence": change.sequence,
        "id": change.id,
        "time": change.time,
        "run_attempt": change.run_attempt,
        "subject": change.subject,
        "task_id": change.task_id,
        "task_name": change.task_name,
        "pod": change.pod,
        "trigger": change.trigger,
        "previous": change.previous,
        "state": change.state,
        "reason": change.reason,
        "message": change.message,
        "blocked_cause": blocked and blocked.cause,
        "blocked_detail": blocked and blocked.detail,
        "final": change.final,
        "backfill": change.backfill,
        "event_id": change.event_id,
    }


def standalone_row(facts: Standalone) -> Row:
    if isinstance(facts, ClusterFacts):
        return _cluster_row(facts)
    return {
        "uid": facts.uid,
        "cluster": facts.cluster,
        "namespace": facts.namespace,
        "name": facts.name,
        **(_volume_part(facts) if isinstance(facts, VolumeFacts) else _schedule_part(facts)),
        "untracked": facts.untracked,
        "created_at": (facts.view and facts.view.created_at) or facts.first_seen_at,
        "deletion_requested_at": facts.view and facts.view.deletion_requested_at,
        "deleted_at": facts.deleted_at,
        "deletion_inferred": facts.inferred,
        "facts": _pack(facts),
    }


def _volume_part(facts: VolumeFacts) -> Row:
    view = facts.view
    return {
        "phase": view and view.phase,
        "storage_class": view and view.storage_class,
        "owner_uid": view and view.owner and view.owner.uid,
    }


def _schedule_part(facts: ScheduleFacts) -> Row:
    view = facts.view
    return {
        "engine": view and view.engine,
        "kind": view and view.kind,
        "enabled": view and view.enabled,
        "schedule": view and view.when,
        "message": view and view.message,
        "replaces": bool(view and view.replaces),
        "timing": encode(view.timing).decode() if view and view.timing else None,
        "armed_at": facts.armed_at,
    }


def _cluster_row(facts: ClusterFacts) -> Row:
    report = facts.view or _UNSEEN_REPORT
    return {
        "name": facts.cluster,
        "uid": report.cluster_uid,
        "retired": report.retired,
        "reported_at": facts.reported_at,
        "watches": _json(report.watches),
        "pulse": facts.pulse and _json(facts.pulse),
        "facts": _pack(facts),
    }


def key_row(run: RunAggregate, **rest: str) -> Row:
    return {"run_uid": run.uid, "cluster": run.cluster, **rest}


def outbox_row(partition: int, next_offset: int, packed: bytes) -> Row:
    return {"partition": partition, "next_offset": next_offset, "changes": packed}


def unexplained_row(keys: list[Key]) -> Row:
    return {"keys": _json(keys)}


def gap_row(gap_id: str, cluster: str, gap: Gap) -> Row:
    return {"event_id": gap_id, "cluster": cluster, **msgspec.structs.asdict(gap)}


def act_row(event: ActEvent) -> Row:
    return {
        "run_uid": event.runuid or event.subject,
        "cluster": event.cluster,
        "uid": event.subject,
        "id": event.id,
        "time": event.time,
        "namespace": event.namespace,
        "resource": event.resource,
        "name": event.name,
        **msgspec.structs.asdict(event.data),
    }


def dead_letter_row(partition: int, offset: int, cause: str, record: bytes = b"") -> Row:
    return {
        "partition": partition,
        "offset": offset,
        "cause": cause,
        "size": len(record),
        "record": record[:KEPT_RECORD_BYTES],
    }
