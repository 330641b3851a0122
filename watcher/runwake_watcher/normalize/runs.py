"""Completes the runs, tasks and schedules that an engine read, and masks and cuts their text."""

from collections.abc import Mapping
from itertools import starmap

from msgspec import structs

from runwake_schemas import LABELS_CUT, LIST_LIMIT, NAME_LIMIT, Run, Schedule, Task
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.engines.contract import AnyEngine
from runwake_watcher.limits import LABEL_OVERHEAD, LABEL_TEXT_LIMIT
from runwake_watcher.masking import safe_ends, safe_label, safe_text, safe_word

PIPELINE_LABEL = "runwake.io/pipeline"


def complete_run(run: Run, metadata: Metadata, labels_chosen: bool = False) -> Run:
    run.labels = _labels(run.labels if labels_chosen else metadata.labels)
    run.owner = metadata.owner()
    run.pipeline = safe_text(_pipeline(run, metadata), NAME_LIMIT)
    run.created_at = metadata.creation_timestamp
    run.deletion_requested_at = metadata.deletion_timestamp
    run.orphaning = "orphan" in metadata.finalizers
    run.phase = safe_word(run.phase)
    run.reason = safe_word(run.reason)
    run.message = safe_ends(run.message)
    run.requested_by = safe_text(run.requested_by, NAME_LIMIT)
    run.engine_run_id = safe_text(run.engine_run_id, NAME_LIMIT)
    run.display_name = safe_text(run.display_name, NAME_LIMIT)
    return run


def _labels(labels: Mapping[str, str]) -> dict[str, str]:
    kept: dict[str, str] = {}
    room = LABEL_TEXT_LIMIT
    for key, value in starmap(safe_label, labels.items()):
        if (room := room - len(key) - len(value) - LABEL_OVERHEAD) < 0:
            return kept | dict([LABELS_CUT])
        kept[key] = value
    return kept


def _pipeline(run: Run, metadata: Metadata) -> str:
    owner = run.owner
    # CronJob, CronWorkflow, ScheduledWorkflow, ScheduledSparkApplication and their like.
    schedule = owner.name if owner and owner.kind.startswith(("Cron", "Scheduled")) else None
    generated = metadata.generate_name.rstrip("-.")
    return (
        metadata.labels.get(PIPELINE_LABEL)
        or schedule
        or run.pipeline
        or generated
        or metadata.name
    )


def unreadable_run(engine: AnyEngine, cause: str) -> Run:
    kind = engine.resource.kind
    return Run(engine=engine.name, kind=kind, state="pending", unreadable=cause)


def complete_task(task: Task) -> Task:
    task.name = safe_text(task.name, NAME_LIMIT)
    task.compiled_name = task.compiled_name and safe_text(task.compiled_name, NAME_LIMIT)
    task.group = task.group and safe_text(task.group)
    task.phase = safe_word(task.phase)
    task.reason = task.reason and safe_word(task.reason)
    task.message = task.message and safe_ends(task.message)
    task.pods = _names(task.pods)
    task.rejected = task.rejected and _names(task.rejected)
    task.made_claims = task.made_claims and _names(task.made_claims)
    return task


def _names(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names or (len(names) == 1 and len(names[0]) <= NAME_LIMIT):
        return names
    return tuple(name for name in names[-LIST_LIMIT:] if len(name) <= NAME_LIMIT)


def complete_schedule(schedule: Schedule, metadata: Metadata) -> Schedule:
    schedule.when = safe_text(schedule.when)
    schedule.message = safe_text(schedule.message)
    if timing := schedule.timing:
        crons = tuple(safe_text(cron, NAME_LIMIT) for cron in timing.crons[:LIST_LIMIT])
        schedule.timing = structs.replace(
            timing, crons=crons, zone=safe_text(timing.zone, NAME_LIMIT)
        )
    schedule.created_at = metadata.creation_timestamp
    schedule.deletion_requested_at = metadata.deletion_timestamp
    return schedule
