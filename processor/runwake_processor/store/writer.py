"""The one writer of state: facts, state, history, changes and offsets commit together."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from runwake_processor.fold.batch import BatchFold
from runwake_processor.store import rows
from runwake_processor.store.database import Connection, Database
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
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)

Tables = defaultdict[str, list[rows.Row]]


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

    def __init__(self, database: Database, connection: Connection, *, feed: bool) -> None:
        self._database, self.connection, self._feed = database, connection, feed
        self._loader = Loader(database, connection)
        self.positions: dict[int, Position] = {}

    async def locate(self, topic: str, first_offsets: Mapping[int, int]) -> dict[int, Position]:
        """Read the stored positions. A partition that has none starts at its first offset."""
        self._loader.forget()
        await end_frozen_writers(self._database, self.connection)
        known = await self.stored_positions()
        for partition in sorted(first_offsets.keys() - known.keys()):
            offset = first_offsets[partition]
            await begin_position(self._database, self.connection, partition, topic, offset)
        self.positions = await self.stored_positions()
        return self.positions

    async def stored_positions(self) -> dict[int, Position]:
        return await read_positions(self._database, self.connection)

    async def skip(self, partition: int, to: Position, cause: str) -> None:
        """Give up on records that the log no longer has, and leave a dead letter and gaps."""
        tables: Tables = defaultdict(list)
        tables["dead_letters"].append(
            (partition, self.positions[partition].next_offset, cause, 0, b"")
        )
        async with self.connection.transaction():
            await move_positions(self._database, self.connection, self.positions, {partition: to})
            folded = await self._loader.fold_of_clusters()
            folded.lose_events(datetime.now(UTC))
            _add_state(folded, tables)
            await self._save(tables)
        self.positions[partition] = to

    async def write(self, batch: Batch) -> Tally:
        """Raises OvertakenError, having written nothing, if a stored position has moved."""
        tally = Tally()
        tables: Tables = defaultdict(list)
        moved = {partition: self._after(partition, piece) for partition, piece in batch.items()}
        async with self.connection.transaction():
            await move_positions(self._database, self.connection, self.positions, moved)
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
                tables["dead_letters"] += piece.dead_letters
                self._add_changes(partition, base + piece.next_offset, caused, tables)
            _add_state(folded, tables)
            await self._save(tables)
        self.positions.update(moved)
        self._loader.remember(folded)
        tally.duplicates, tally.dropped = folded.duplicates, folded.dropped
        return tally

    def _after(self, partition: int, piece: Decoded) -> Position:
        position = replace(self.positions[partition], next_offset=piece.next_offset)
        if piece.last is None:
            return position
        return replace(position, last_offset=piece.last[0], last_digest=piece.last[1])

    def _add_changes(self, partition: int, end: int, caused: list[Caused], tables: Tables) -> None:
        tables["history"] += [
            rows.history_row(change) for _, change in caused if change.trigger != "confirmed"
        ]
        if caused and self._feed:
            tables["outbox"].append((partition, end, pack_changes(caused)))

    async def _save(self, tables: Tables) -> None:
        for name, table in tables.items():
            if table and name == "history":
                # Never an upsert: a row written twice would mean that an event was folded twice.
                await self.connection.copy_records_to_table(
                    name, records=table, columns=rows.HISTORY, schema_name=self._database.schema
                )
            elif table:
                sql = self._database.sql(QUERIES[name])
                await self.connection.execute(sql, *zip(*table, strict=True))


def _add_state(folded: BatchFold, tables: Tables) -> None:
    for run in folded.runs.values():
        if run.unsaved_run and run.facts:
            tables["runs"].append(rows.run_row(run))
        for task_id in run.unsaved_tasks:
            task = run.tasks.get(task_id)
            if task is None:
                tables["removed_tasks"].append((run.uid, run.cluster, task_id))
            elif task.facts or run.facts:  # Pods alone make no run, and so no task.
                tables["tasks"].append(rows.task_row(run, task))
        tables["pods"] += [rows.pod_row(run, attempt) for attempt in run.unsaved_pods]
        if run.expelled_pods:
            tables["expelled_pods"] += [(run.uid, run.cluster, uid) for uid in run.expelled_pods]
    for kind, objects in folded.standalone.items():
        tables[TABLES[kind]] += map(rows.standalone_row, objects.values())
    tables["gaps"] += (rows.gap_row(*gap) for gap in folded.gaps)
