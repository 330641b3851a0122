"""A database has one kind of writer. A processor may follow a replay, and never the reverse."""

from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from runwake_processor.replay.sources import FILE_PARTITION, event_in, records_in
from runwake_processor.store.database import Connection, Database
from runwake_processor.store.loader import Loader
from runwake_processor.store.queries import load_queries
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
from runwake_runtime.logs import log
from runwake_schemas import Event, RollCallEvent

QUERIES = load_queries(__file__)
USE_ANOTHER = "replay into an empty database, or a new schema with --database-schema"


@dataclass(frozen=True)
class Provenance:
    writer: Literal["processor", "kafka", "file"]
    file_digest: str | None = None
    until: datetime | None = None
    finished: bool = False


async def read_provenance(database: Database, connection: Connection) -> Provenance | None:
    row = await connection.fetchrow(database.sql(QUERIES["read"]))
    return Provenance(*row) if row else None


async def refuse_other_data(database: Database, connection: Connection) -> None:
    """Changes nothing, so it can come before a migration."""

    async def holds(query: str) -> bool:
        return bool(await connection.fetchval(database.sql(QUERIES[query])))

    if await holds("has_origin"):
        other = await holds("has_state") and not await read_provenance(database, connection)
    else:
        other = await holds("has_tables")
    if other:
        raise UserError(f"{place(database)} holds other data; {USE_ANOTHER}")


async def register(database: Database, connection: Connection, wanted: Provenance) -> Provenance:
    """Returns the stored origin, which is `wanted` only if there was none."""
    sql = database.sql(QUERIES["register"])
    await connection.execute(sql, wanted.writer, wanted.file_digest, wanted.until)
    return await read_provenance(database, connection) or wanted


async def hold(
    database: Database, connection: Connection, until: datetime | None, finished: bool
) -> None:
    """Call first in each transaction of a replay."""
    if not await connection.fetchval(database.sql(QUERIES["hold"]), until, finished):
        raise UserError(f"a processor has taken over {place(database)}; the replay has stopped")


async def take_over(kafka: Kafka, database: Database, accept_loss: bool) -> None:
    """Make the processor the writer. After a file it reads all of the log, ignoring repeats."""
    async with database.connection() as connection:
        origin = await register(database, connection, Provenance("processor"))
        if origin.writer == "processor":
            return
        if origin.writer == "file":
            if not origin.finished:
                raise UserError(
                    f"{place(database)} holds an unfinished replay of a file; "
                    "run that `runwake replay` again first"
                )
            ranges = await offset_ranges(kafka, kafka.events_topic)
            if hole := await find_hole(kafka, ranges, database, connection):
                if not accept_loss:
                    raise UserError(
                        f"{hole}. Replay an export that reaches further, or start once with "
                        "--accept-log-loss"
                    )
                log.warning("going on without lost events", cause=hole)
        await connection.execute(database.sql(QUERIES["take_over"]), FILE_PARTITION)
        log.info("taking over from a replay", source=origin.writer)


async def find_hole(
    kafka: Kafka, ranges: dict[int, range], database: Database, connection: Connection
) -> str | None:
    """A file has no offsets. It meets a partition if it held the oldest event that is left."""
    for partition, held in sorted(ranges.items()):
        if held.start == 0:
            continue
        if event := await _first_event(kafka, partition, held):
            folded = await Loader(database, connection).fold_for([event])
            folded.apply(event)
            if folded.duplicates:
                continue
        return (
            f"offsets before {held.start} in partition {partition} of {kafka.events_topic} have "
            "expired, and the file does not overlap what is left, so events may be missing"
        )
    return None


async def _first_event(kafka: Kafka, partition: int, held: range) -> Event | None:
    async with aclosing(records_in(kafka, partition, held)) as batches:
        async for records in batches:
            # A roll call leaves no version behind that would show whether it is known.
            for event in map(event_in, records):
                if event and not isinstance(event, RollCallEvent):
                    return event
    return None


def place(database: Database) -> str:
    return f"schema {database.schema} of {database}"
