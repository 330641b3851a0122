"""The one writer of state: facts, state, history, changes and offsets commit together."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from runwake_processor.store import rows
from runwake_processor.store.decoding import Batch, Decoded
from runwake_processor.store.loader import Loader
from runwake_processor.store.outbox import Caused, pack_changes
from runwake_processor.store.positions import (
    Position,
    begin_position,
    end_frozen_writers,
    move_positions,
    read_positions,
)
from runwake_processor.store.session import Session
from runwake_processor.store.tables import Tables
from runwake_processor.store.writes import Write, writes_of
from runwake_schemas import Event


@dataclass
class Tally:
    """`outbox` has the changes as they were stored, and as they would unpack."""

    events: int = 0
    duplicates: int = 0
    unreadable: int = 0
    unknown: int = 0
    changes: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    outbox: dict[bytes, list[Caused]] = field(default_factory=dict)

    def add(self, piece: Decoded) -> None:
        self.events += len(piece.events)
        self.unreadable += len(piece.dead_letters)
        self.unknown += piece.unknown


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
        letter = rows.dead_letter_row(partition, self.positions[partition].next_offset, cause)
        async with self.session.transaction():
            await move_positions(self.session, self.positions, {partition: to})
            folded = await self._loader.fold_of_clusters()
            folded.lose_events(datetime.now(UTC))
            await self._save(writes_of(folded, [letter], [], []))
        self.positions[partition] = to

    async def write(self, batch: Batch) -> Tally:
        """Empties the batch. Writes nothing, and raises OvertakenError, if a position has moved."""
        tally = Tally()
        letters = [letter for piece in batch.values() for letter in piece.dead_letters]
        changes: list[Caused] = []
        outbox: list[rows.Row] = []
        moved = {partition: self._after(partition, piece) for partition, piece in batch.items()}
        async with self.session.transaction():
            await move_positions(self.session, self.positions, moved)
            folded = await self._loader.fold_for(
                event for piece in batch.values() for _, event in piece.events
            )
            for partition, piece in batch.items():
                base = moved[partition].base
                tally.add(piece)
                caused = [
                    (base + offset, change)
                    for offset, event in _draining(piece.events)
                    for change in folded.apply(event)
                ]
                changes += caused
                if caused and self._feed:
                    tally.outbox[packed := pack_changes(caused)] = caused
                    outbox.append(rows.outbox_row(partition, base + piece.next_offset, packed))
            await self._save(writes_of(folded, letters, changes, outbox))
        self.positions.update(moved)
        self._loader.remember(folded)
        tally.changes = len(changes)
        tally.duplicates, tally.dropped = folded.duplicates, folded.dropped
        return tally

    def _after(self, partition: int, piece: Decoded) -> Position:
        position = replace(self.positions[partition], next_offset=piece.next_offset)
        if piece.last is None:
            return position
        return replace(position, last_offset=piece.last[0], last_digest=piece.last[1])

    async def _save(self, writes: Iterable[Write]) -> None:
        for write in writes:
            await self._tables.write(*write)


def _draining(events: list[tuple[int, Event]]) -> Iterator[tuple[int, Event]]:
    """Frees each event as it is folded, while the CPU still has it in its cache."""
    events.reverse()
    while events:
        yield events.pop()
