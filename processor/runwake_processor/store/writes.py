"""What a folded batch writes. Rows are made only as they are sent, while PostgreSQL stores the
ones before, so that a batch's rows are never all in memory.
"""

from collections.abc import Iterable, Iterator

from more_itertools import chunked

from runwake_processor.fold.batch import BatchFold
from runwake_processor.fold.facts import ScheduleFacts
from runwake_processor.fold.run_aggregate import RunAggregate
from runwake_processor.store import rows
from runwake_processor.store.loader import TABLES
from runwake_processor.store.outbox import Caused
from runwake_processor.store.tables import Action

# The explainer holds the evidence of all of a row's runs in memory at once.
KEYS_PER_ROW = 2500

Write = tuple[Action, str, Iterable[rows.Row]]
"""What to do, in which table, with which rows."""


def writes_of(
    folded: BatchFold, dead_letters: list[rows.Row], changes: list[Caused], outbox: list[rows.Row]
) -> Iterator[Write]:
    # A position comes again only in a recreated topic.
    yield "upsert", "dead_letters", dead_letters
    # Never an upsert: a row written twice would mean that an event was folded twice.
    kept = (change for _, change in changes if change.trigger != "confirmed")
    yield "insert", "history", map(rows.history_row, kept)
    yield "insert", "outbox", outbox
    stored = [run for run in folded.runs.values() if run.is_stored]
    yield from _saving("insert", [run for run in folded.runs.values() if not run.is_stored])
    yield from _saving("upsert", stored)
    # Only pods showed such a task, and they turned out to be another task's.
    lost = ((run, each) for run in stored for each in run.unsaved_tasks if each not in run.tasks)
    yield "delete", "tasks", (rows.key_row(run, id=task_id) for run, task_id in lost)
    expelled = (rows.key_row(run, uid=uid) for run in stored for uid in run.expelled_pods)
    yield "delete", "pods", expelled
    for kind, objects in folded.standalone.items():
        yield "upsert", TABLES[kind], map(rows.standalone_row, objects.values())
    acts = list(map(rows.act_row, folded.acts.values()))
    yield "upsert", "acts", acts
    acted_on = [(act["run_uid"], act["cluster"]) for act in acts]
    keys = [*folded.runs, *folded.standalone[ScheduleFacts], *acted_on]
    yield "insert", "unexplained", map(rows.unexplained_row, chunked(keys, KEYS_PER_ROW))
    yield "upsert", "gaps", (rows.gap_row(key, *gap) for key, gap in folded.gaps.items())


def _saving(action: Action, runs: list[RunAggregate]) -> Iterator[Write]:
    yield action, "runs", (rows.run_row(run) for run in runs if run.unsaved_run and run.facts)
    yield action, "tasks", _task_rows(runs)
    yield action, "pods", (rows.pod_row(run, pod) for run in runs for pod in run.unsaved_pods)


def _task_rows(runs: list[RunAggregate]) -> Iterator[rows.Row]:
    for run in runs:
        for task_id in run.unsaved_tasks:
            # Pods alone make no run, and so no task.
            if (task := run.tasks.get(task_id)) and (task.facts or run.facts):
                yield rows.task_row(run, task)
