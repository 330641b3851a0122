"""The position in each partition of the log. It moves only by compare-and-set."""

from dataclasses import dataclass

from runwake_processor.store.database import Connection, Database
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)


class OvertakenError(Exception):
    """The stored position is not the expected one: another writer, or a restored database."""


@dataclass(frozen=True)
class Position:
    topic: str
    next_offset: int
    last_offset: int | None = None
    last_digest: str | None = None
    base: int = 0
    unbroken_from: int = 0


async def read_positions(database: Database, connection: Connection) -> dict[int, Position]:
    rows = await connection.fetch(database.sql(QUERIES["all"]))
    return {partition: Position(*fields) for partition, *fields in rows}


async def read_identity(database: Database, connection: Connection) -> str:
    """Tells this database from any other. A restart of the server changes it."""
    return str(await connection.fetchval(database.sql(QUERIES["identity"])))


async def begin_position(
    database: Database, connection: Connection, partition: int, topic: str, offset: int
) -> None:
    await connection.execute(database.sql(QUERIES["begin"]), partition, topic, offset)


async def end_frozen_writers(database: Database, connection: Connection) -> None:
    """A replica that froze or was cut off inside a batch would block its successor for hours."""
    await connection.execute(database.sql(QUERIES["end_frozen_writers"]))


async def move_positions(
    database: Database,
    connection: Connection,
    expected: dict[int, Position],
    moved: dict[int, Position],
) -> None:
    """Call inside the transaction that the move belongs to."""
    rows = [
        (
            partition,
            expected[partition].base + expected[partition].next_offset,
            to.next_offset,
            to.last_offset,
            to.last_digest,
            to.base,
            to.unbroken_from,
        )
        for partition, to in sorted(moved.items())
    ]
    done = await connection.fetch(database.sql(QUERIES["advance"]), *zip(*rows, strict=True))
    if len(done) != len(moved):
        raise OvertakenError
