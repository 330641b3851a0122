"""The position in each partition of the log. It moves only by compare-and-set."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from runwake_processor.store.queries import as_columns, load_queries
from runwake_processor.store.session import Session

QUERIES = load_queries(__file__)


class OvertakenError(Exception):
    """The stored position is not the expected one: another writer, or a restored database."""


@dataclass(frozen=True)
class Position:
    """How far one partition has been folded. The migrations describe each field, in `offsets`."""

    topic: str
    next_offset: int
    last_offset: int | None = None
    last_digest: str | None = None
    base: int = 0
    unbroken_from: int = 0


async def read_positions(session: Session) -> dict[int, Position]:
    return {partition: Position(*rest) for partition, *rest in await session.rows(QUERIES["all"])}


def other_topic(positions: Mapping[int, Position], topic: str) -> str | None:
    """The topic that the positions are really in, if it is not this one."""
    return min({position.topic for position in positions.values()} - {topic}, default=None)


async def read_identity(session: Session) -> str:
    """Tells this database from any other. A restart of the server changes it."""
    return str(await session.value(QUERIES["identity"]))


async def begin_position(session: Session, partition: int, topic: str, offset: int) -> None:
    await session.execute(QUERIES["begin"], partition=partition, topic=topic, offset=offset)


async def end_frozen_writers(session: Session) -> None:
    """A replica that froze or was cut off inside a batch would block its successor for hours."""
    await session.execute(QUERIES["end_frozen_writers"])


async def move_positions(
    session: Session, expected: dict[int, Position], moved: dict[int, Position]
) -> None:
    """Call inside the transaction that the move belongs to."""
    moves = [
        asdict(to) | {"partition": n, "expected": expected[n].base + expected[n].next_offset}
        for n, to in sorted(moved.items())
    ]
    if len(await session.rows(QUERIES["advance"], **as_columns(moves))) != len(moved):
        raise OvertakenError
