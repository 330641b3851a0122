"""A database has one kind of writer. A processor may follow a replay, and never the reverse."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from runwake_processor.replay.sources import FILE_PARTITION, Stretch
from runwake_processor.store.database import Database
from runwake_processor.store.loader import Loader
from runwake_processor.store.queries import load_queries
from runwake_processor.store.session import Session
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
from runwake_runtime.logs import log
from runwake_schemas import RollCallEvent

QUERIES = load_queries(__file__)
USE_ANOTHER = "replay into an empty database, or a new schema with --database-schema"


@dataclass(frozen=True)
class Provenance:
    """A replay of an archive has Kafka's offsets, so it counts as one of Kafka."""

    writer: Literal["processor", "kafka", "file"]
    file_digest: str | None = None
    until: datetime | None = None
    selection: str | None = None
    finished: bool = False
    pruned_before: datetime | None = None


async def read_provenance(session: Session) -> Provenance | None:
    rows = await session.rows(QUERIES["read"])
    return Provenance(*rows[0]) if rows else None


async def refuse_other_data(session: Session) -> None:
    """Changes nothing, so it can come before a migration."""

    async def holds(query: str) -> bool:
        return bool(await session.value(QUERIES[query]))

    if await holds("has_origin"):
        other = await holds("has_state") and not await read_provenance(session)
    else:
        other = await holds("has_tables")
    if other:
        raise UserError(f"{session.database.place} holds other data; {USE_ANOTHER}")


async def register(session: Session, wanted: Provenance) -> Provenance:
    """Returns the stored origin, which is `wanted` only if there was none."""
    await session.execute(QUERIES["register"], **asdict(wanted))
    return await read_provenance(session) or wanted


def require_same(stored: Provenance, wanted: Provenance, database: Database) -> None:
    if stored.writer == "processor":
        held = "a processor's data"
    elif stored.file_digest != wanted.file_digest:
        other_file = "another file" if wanted.writer == "file" else "a file"
        held = f"a replay of {other_file if stored.writer == 'file' else 'Kafka'}"
    elif stored.selection != wanted.selection:
        held = f"a replay of {stored.selection or 'the whole log'}"
    elif stored.until == wanted.until or (wanted.writer == "kafka" and _is_later(wanted, stored)):
        return
    elif stored.until:
        held = f"a replay that resumes with --until {stored.until.isoformat()}"
    else:
        held = "a replay that resumes without --until"
    raise UserError(f"{database.place} holds {held}; {USE_ANOTHER}")


def _is_later(wanted: Provenance, stored: Provenance) -> bool:
    return wanted.until is None or (stored.until is not None and wanted.until > stored.until)


def refuse_part(origin: Provenance | None, database: Database) -> None:
    if origin and origin.selection:
        raise UserError(
            f"{database.place} holds only part of the log, a replay of {origin.selection}"
        )


async def mark(session: Session, until: datetime | None, finished: bool) -> None:
    """Call at the start and the end of a replay."""
    _require_replay(session, await session.value(QUERIES["mark"], until=until, finished=finished))


async def hold(session: Session) -> None:
    """Call first in each transaction of a replay."""
    await session.execute(QUERIES["hold"])
    _require_replay(session, await session.value(QUERIES["is_replay"]))


def _require_replay(session: Session, is_replay: bool | None) -> None:
    if not is_replay:
        raise UserError(
            f"a processor has taken over {session.database.place}; the replay has stopped"
        )


async def take_over(kafka: Kafka, session: Session, accept_loss: bool) -> None:
    """Make the processor the writer. After a file it reads all of the log, ignoring repeats."""
    origin = await register(session, Provenance("processor"))
    if origin.writer == "processor":
        return
    refuse_part(origin, session.database)
    if origin.writer == "file":
        if not origin.finished:
            raise UserError(
                f"{session.database.place} holds an unfinished replay of a file; "
                "run that `runwake replay` again first"
            )
        ranges = await offset_ranges(kafka, kafka.events_topic)
        if hole := await find_hole(kafka, ranges, session):
            if not accept_loss:
                raise UserError(
                    f"{hole}. Replay an export that reaches further, or start once with "
                    "--accept-log-loss"
                )
            log.warning("going on without lost events", cause=hole)
    await session.execute(QUERIES["take_over"], partition=FILE_PARTITION)
    log.info("taking over from a replay", source=origin.writer)


async def find_hole(kafka: Kafka, ranges: dict[int, range], session: Session) -> str | None:
    """Whether events may be missing between a replayed file and the log that follows it.

    A file has no offsets to compare. But if the oldest event that a partition still holds is
    known already, the file reached that far, and nothing lies between the two.
    """
    for partition, held in sorted(ranges.items()):
        if held.start == 0:
            continue
        # A roll call leaves no version behind that would show whether it is known.
        stretch = Stretch(partition, held, kafka)
        if event := await stretch.first_event(lambda each: not isinstance(each, RollCallEvent)):
            folded = await Loader(session).fold_for([event])
            folded.apply(event)
            if folded.duplicates:
                continue
        return (
            f"offsets before {held.start} in partition {partition} of {kafka.events_topic} have "
            "expired, and the file does not overlap what is left, so events may be missing"
        )
    return None
