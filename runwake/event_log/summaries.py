"""An event in a few words, from what it says alone."""

from runwake_schemas import (
    UID_DIGEST_BYTES,
    Act,
    ClusterWarning,
    Coverage,
    Event,
    Pod,
    Pulse,
    RollCall,
    Run,
    Schedule,
    Task,
    run_uid_of,
    subject_of,
)


def describe(event: Event | None) -> dict[str, str | None]:
    if event is None:
        return {"subject": "unknown"}
    state, message = _state(event)
    return {
        "time": event.time.isoformat(),
        "cluster": event.cluster,
        "namespace": event.namespace,
        "subject": subject_of(event),
        "action": event.action,
        "state": state,
        "name": f"{event.name}/{event.data.name}" if isinstance(event.data, Task) else event.name,
        "run_uid": run_uid_of(event),
        "message": message,
    }


def _state(event: Event) -> tuple[str | None, str | None]:
    data = event.data
    if data is None:
        return ("untracked", event.untracked) if event.untracked else ("vanished", None)
    if isinstance(data, Run | Task):
        return data.state, data.message
    if isinstance(data, Pod):
        if data.exit:
            return data.exit.reason, data.exit.message
        return (data.blocked.cause, data.blocked.message) if data.blocked else (data.stage, None)
    if isinstance(data, ClusterWarning):
        return data.cause, data.message
    if isinstance(data, Act):
        return data.kind, data.message
    if isinstance(data, Schedule):
        return "enabled" if data.enabled else "disabled", data.message
    if isinstance(data, Coverage):
        return ("gap", f"{data.gap.resource}: {data.gap.reason}") if data.gap else (None, None)
    if isinstance(data, Pulse):
        return "whole" if data.statement else "restating", None
    if isinstance(data, RollCall):
        return None, f"partition {data.partition}: {len(data.present) // UID_DIGEST_BYTES} objects"
    return data.phase, None
