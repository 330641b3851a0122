"""Completes what an engine read, and holds it within the contract's limits."""

from itertools import islice

from runwake_schemas import LIST_LIMIT, NAME_LIMIT, WORD_LIMIT, Run, Schedule, Task, Volume, clip
from runwake_watcher.engines.contract import AnyEngine
from runwake_watcher.objects import Fields, Metadata, Object

# A label's key is a 253-character prefix, a slash and a 63-character name.
LABEL_KEY_LIMIT = 317


def complete_run(run: Run, metadata: Metadata, labels_chosen: bool = False) -> Run:
    labels = run.labels if labels_chosen else metadata.labels
    run.labels = {
        clip(key, LABEL_KEY_LIMIT): clip(value, WORD_LIMIT)
        for key, value in islice(labels.items(), 2 * LIST_LIMIT)
    }
    run.owner = metadata.owner()
    run.created_at = metadata.creation_timestamp
    run.deletion_requested_at = metadata.deletion_timestamp
    run.orphaning = "orphan" in metadata.finalizers
    run.phase = clip(run.phase, WORD_LIMIT)
    run.reason = clip(run.reason, WORD_LIMIT)
    run.message = clip(run.message)
    run.engine_run_id = clip(run.engine_run_id, NAME_LIMIT)
    run.display_name = clip(run.display_name, NAME_LIMIT)
    return run


def unreadable_run(engine: AnyEngine, cause: str) -> Run:
    kind = engine.resource.kind
    return Run(engine=engine.name, kind=kind, state="pending", unreadable=clip(cause))


def complete_task(task: Task) -> Task:
    task.name = clip(task.name, NAME_LIMIT)
    task.group = task.group and clip(task.group)
    task.phase = clip(task.phase, WORD_LIMIT)
    task.reason = task.reason and clip(task.reason, WORD_LIMIT)
    task.message = task.message and clip(task.message)
    task.pods = _names(task.pods)
    task.rejected = task.rejected and _names(task.rejected)
    task.made_claims = task.made_claims and _names(task.made_claims)
    return task


def _names(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names or (len(names) == 1 and len(names[0]) <= NAME_LIMIT):
        return names
    return tuple(name for name in names[-LIST_LIMIT:] if len(name) <= NAME_LIMIT)


def complete_schedule(schedule: Schedule, metadata: Metadata) -> Schedule:
    schedule.when = clip(schedule.when)
    schedule.message = clip(schedule.message)
    schedule.created_at = metadata.creation_timestamp
    schedule.deletion_requested_at = metadata.deletion_timestamp
    return schedule


class ClaimSpec(Fields, frozen=True):
    storage_class_name: str | None = None


class ClaimStatus(Fields, frozen=True):
    phase: str | None = None


class Claim(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()


def read_claim(claim: Claim) -> Volume:
    return Volume(
        phase=clip(claim.status.phase, WORD_LIMIT),
        storage_class=clip(claim.spec.storage_class_name, NAME_LIMIT),
        owner=claim.metadata.owner(),
        created_at=claim.metadata.creation_timestamp,
        deletion_requested_at=claim.metadata.deletion_timestamp,
    )
