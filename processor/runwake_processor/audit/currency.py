"""Up to when the record holds the whole log, and so up to when a verdict holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from runwake_processor.replay.selection import SLACK
from runwake_processor.replay.sources import Stretch
from runwake_processor.store.positions import Position


@dataclass(frozen=True)
class Currency:
    """`behind` counts offsets. `uneven` says why the record is the log's state at no one time."""

    holds_until: datetime
    behind: int
    uneven: str | None = None


async def currency_of(
    positions: Mapping[int, Position], stretches: Mapping[int, Stretch], now: datetime
) -> Currency:
    """The stretches end where the log did at `now`."""
    unread = {
        n: stretch.within(positions[n].next_offset if n in positions else None)
        for n, stretch in stretches.items()
    }
    waiting = {n: event.time for n, rest in unread.items() if (event := await rest.first_event())}
    if not waiting:
        return Currency(now, 0)
    holds_until, behind = min(waiting.values()), sum(len(unread[n].offsets) for n in waiting)
    last_offsets = {n: at.last_offset for n, at in positions.items() if at.last_offset is not None}
    folded = [
        event.time
        for n, offset in last_offsets.items()
        if n in stretches and (event := await stretches[n].within(offset, offset + 1).first_event())
    ]
    for number, time in sorted(waiting.items()):
        if folded and max(folded) > time + (SLACK if number in last_offsets else timedelta()):
            cause = (
                f"partition {number} is not folded from {time.isoformat()} on, while others "
                f"reach {max(folded).isoformat()}; let a processor or the replay catch up"
            )
            return Currency(holds_until, behind, cause)
    return Currency(holds_until, behind)
