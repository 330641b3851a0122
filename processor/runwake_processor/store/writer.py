"""The one writer of state: facts, state, history, changes and offsets commit together."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from runwake_processor.fold.batch import BatchFold
from runwake_processor.fold.facts import ScheduleFacts
from runwake_processor.store import rows
from runwake_processor.store.decoding import Batch, Decoded
from runwake_processor.store.loader import TABLES, Loader
from runwake_processor.store.outbox import Caused, pack_changes
from runwake_processor.store.positions import (
    Position,
    begin_position,
    end_frozen_writers,
    move_positions,
    read_positions,
)
from runwake_processor.store.session import Session
from runwake_processor.store.tables import Action, Tables

Writes = defaultdict[tuple[Action, str], list[rows.Row]]
"""Rows, by what to do with them and in which table."""


@dataclass
class Tally:
    events: int = 0
    duplicates: int = 0
    unreadable: int = 0
    unknown: int = 0
    changes: int = 0
    dropped: Counter[str] = field(default_factory=Counter)

    def add(self, piece: Decoded, changes: int) -> None:
        self.events += len(piece.events)
        self.unreadable += len(piece.dead_letters)
        self.unknown += piece.unknown
        self.changes += changes


class Writer:
    """Call `locate` first, and again after any error. With `feed` off no change is sent."""

    def __init__(self, session: Session, *, feed: bool) -> None:
        self.session, self._feed = session, feed
        self._loader, self._tables = Loader(session), Tables(session)
        self.positions: dict[int, Position] = {}

    async def locate(self, topic: str, first_offsets: Mapping[int, int]) -> dict[int, Position]:
        """Read the stored positions. A partition that has none starts at its first offset."""
        self._loader.forget()
        await end_frozen_writers(self.session)
        known = await read_positions(self.session)
        for partition in sorted(first_offsets.keys() - known.keys()):
            await begin_position(self.session, partition, topic, first_offsets[partition])
        self.positions = await read_positions(self.session)
        return self.positions

    async def skip(self, partition: int, to: Position, cause: str) -> None:
        """Give up on records that the log no longer has, and leave a dead letter and gaps."""
        writes: Writes = defaultdict(list)
        letter = rows.dead_letter_row(partition, self.positions[partition].next_offset, cause)
        writes["upsert", "dead_letters"].append(letter)
        async with self.session.transaction():
            await move_positions(self.session, self.positions, {partition: to})
            folded = await self._loader.fold_of_clusters()
            folded.lose_events(datetime.now(UTC))
            _add_state(folded, writes)
            await self._save(writes)
        self.positions[partition] = to

    async def write(self, batch: Batch) -> Tally:
        """Raises OvertakenError, having written nothing, if a stored position has moved."""
        tally = Tally()
        writes: Writes = defaultdict(list)
        moved = {partition: self._after(partition, piece) for partition, piece in batch.items()}
        async with self.session.transaction():
            await move_positions(self.session, self.positions, moved)
            folded = await self._loader.fold_for(
                event for piece in batch.values() for _, event in piece.events
            )
            for partition, piece in batch.items():
                base = moved[partition].base
                caused = [
                    (base + offset, change)
                    for offset, event in piece.events
                    for change in folded.apply(event)
                ]
                tally.add(piece, len(caused))
                # A position comes again only in a recreated topic.
                writes["upsert", "dead_letters"] += piece.dead_letters
                self._add_changes(partition, base + piece.next_offset, caused, writes)
            _add_state(folded, writes)
            await self._save(writes)
        self.positions.update(moved)
        self._loader.remember(folded)
        tally.duplicates, tally.dropped = folded.duplicates, folded.dropped
        return tally

    def _after(self, partition: int, piece: Decoded) -> Position:
        position = replace(self.positions[partition], next_offset=piece.next_offset)
        if piece.last is None:
            return position
        return replace(position, last_offset=piece.last[0], last_digest=piece.last[1])

    def _add_changes(self, partition: int, end: int, caused: list[Caused], writes: Writes) -> None:
        # Never an upsert: a row written twice would mean that an event was folded twice.
        writes["insert", "history"] += [
            rows.history_row(change) for _, change in caused if change.trigger != "confirmed"
        ]
        if caused and self._feed:
            row = {"partition": partition, "next_offset": end, "changes": pack_changes(caused)}
            writes["insert", "outbox"].append(row)

    async def _save(self, writes: Writes) -> None:
        for (action, table), its_rows in writes.items():
            if its_rows:
                await self._tables.write(action, table, its_rows)


def _add_state(folded: BatchFold, writes: Writes) -> None:
    actions: tuple[Action, ...] = ("insert", "upsert")
    new, stored = ([writes[how, table] for table in ("runs", "tasks", "pods")] for how in actions)
    for run in folded.runs.values():
        runs, tasks, pods = stored if run.is_stored else new
        if run.unsaved_run and run.facts:
            runs.append(rows.run_row(run))
        for task_id in run.unsaved_tasks:
            task = run.tasks.get(task_id)
            if task is None:  # Only pods showed it, and they turned out to be another task's.
                key = {"run_uid": run.uid, "cluster": run.cluster, "id": task_id}
                writes["delete", "tasks"].append(key)
            elif task.facts or run.facts:  # Pods alone make no run, and so no task.
                tasks.append(rows.task_row(run, task))
        pods += [rows.pod_row(run, attempt) for attempt in run.unsaved_pods]
        for uid in run.expelled_pods:
            writes["delete", "pods"].append(
                {"run_uid": run.uid, "cluster": run.cluster, "uid": uid}
            )
    for kind, objects in folded.standalone.items():
        writes["upsert", TABLES[kind]] += map(rows.standalone_row, objects.values())
    acts = writes["upsert", "acts"] = list(map(rows.act_row, folded.acts.values()))
    acted_on = [(act["run_uid"], act["cluster"]) for act in acts]
    if keys := [*folded.runs, *folded.standalone[ScheduleFacts], *acted_on]:
        writes["insert", "unexplained"].append(rows.unexplained_row(keys))
    writes["upsert", "gaps"] += (rows.gap_row(key, *gap) for key, gap in folded.gaps.items())
