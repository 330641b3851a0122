"""Rebuilds state with the processor's own writer. It sends no changes, and can always resume."""

from contextlib import aclosing
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import takewhile

from runwake_processor.explainer import explain_some
from runwake_processor.fold.batch import Key
from runwake_processor.ingest.log_loss import find_losses
from runwake_processor.replay import origin
from runwake_processor.replay.archive import Archive
from runwake_processor.replay.exports import Export
from runwake_processor.replay.origin import USE_ANOTHER, Provenance
from runwake_processor.replay.selection import Selection
from runwake_processor.replay.sources import (
    FILE_PARTITION,
    FILE_TOPIC,
    OnProgress,
    Stretch,
    event_in,
    export_stretch,
    joined_stretches,
    kafka_stretches,
)
from runwake_processor.replay.whereabouts import stretches_of_runs
from runwake_processor.replay.workers import OnDone, run_portions
from runwake_processor.store.database import Database
from runwake_processor.store.decoding import Batch, LogRecord, Slice, Slices, decoded_ahead
from runwake_processor.store.migrations import migrate
from runwake_processor.store.positions import OvertakenError, Position, other_topic, read_positions
from runwake_processor.store.session import open_session
from runwake_processor.store.writer import Writer
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
from runwake_schemas import CoverageEvent, Event, PulseEvent, RollCallEvent, run_uid_of


@dataclass
class Replayed:
    """What this call added. `losses` tells what the log lacks, besides an `expired` beginning."""

    events: int = 0
    unreadable: int = 0
    resumed: bool = False
    expired: bool = False
    losses: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Portion:
    """One partition. `keys` are the runs that the selection names, if it names any."""

    database: Database
    topic: str
    stretches: list[Stretch]
    selection: Selection
    keys: set[Key]

    def wants(self, event: Event) -> bool:
        """What a watcher says of its whole cluster bears on every run."""
        selection = self.selection
        if isinstance(event, CoverageEvent | PulseEvent | RollCallEvent):
            return replace(selection, namespaces=frozenset()).covers(event)
        is_named = not selection.runs or (run_uid_of(event), event.cluster) in self.keys
        return is_named and selection.covers(event)


async def replay(
    kafka: Kafka | None,
    stored: Archive | Export | None,
    database: Database,
    selection: Selection,
    on_progress: OnProgress,
    *,
    record: Database | None = None,
    workers: int | None = None,
) -> Replayed:
    """`record` is a live database that may know where the selection's runs are."""
    result = Replayed()
    topic, log = await _open_log(kafka, stored, result)
    result.expired = any(not parts[0].has_beginning for parts in log.values())
    keys = await _narrow(log, selection, record, topic)
    digest = stored.digest if isinstance(stored, Export) else None
    part = str(replace(selection, until=None)) or None
    wanted = Provenance("file" if digest else "kafka", digest, selection.until, part)
    async with open_session(database) as session:
        await origin.refuse_other_data(session)
        await migrate(database)
        origin.require_same(await origin.register(session, wanted), wanted, database)
        known = await read_positions(session)
        await _require_same_log(known, topic, log, database)
        await origin.mark(session, selection.until, finished=False)
        portions = [
            (
                _Portion(database, topic, parts, selection, keys),
                sum(len(each.offsets) for each in parts),
            )
            for parts in log.values()
        ]
        for each in await run_portions(_replay_partition, portions, workers, on_progress):
            result.events += each.events
            result.unreadable += each.unreadable
            result.losses += each.losses
        await origin.mark(session, selection.until, finished=True)
        while await explain_some(session):
            pass
    result.resumed = bool(known)
    return result


async def _open_log(
    kafka: Kafka | None, stored: Archive | Export | None, result: Replayed
) -> tuple[str, dict[int, list[Stretch]]]:
    if isinstance(stored, Export):
        return FILE_TOPIC, {FILE_PARTITION: [export_stretch(stored)]}
    if stored:
        log, losses = await joined_stretches(stored, kafka)
        result.losses += (f"it ends with the archive, as {loss.cause}" for loss in losses)
        if not (kafka or stored.segments):
            raise UserError(f"{stored.folder} holds no events")
        return kafka.events_topic if kafka else stored.segments[0].end.topic, dict(log)
    assert kafka
    return kafka.events_topic, {n: [held] for n, held in (await kafka_stretches(kafka)).items()}


async def _narrow(
    log: dict[int, list[Stretch]], selection: Selection, record: Database | None, topic: str
) -> set[Key]:
    """Leaves in `log` what may hold the selection's events, and returns the runs that it names."""
    keys: set[Key] = set()
    if selection.runs:
        last = {number: parts[-1] for number, parts in log.items()}
        keys, places = await stretches_of_runs(last, selection, record, topic)
        if not keys:
            raise UserError(f"the log has no run for {selection}")
        for number in list(log):
            if number in places:
                log[number][-1] = places[number]
            else:
                del log[number]
    for parts in log.values():
        parts[:] = [await each.since(selection.since) for each in parts]
    return keys


async def _require_same_log(
    known: dict[int, Position], topic: str, log: dict[int, list[Stretch]], database: Database
) -> None:
    if foreign := other_topic(known, topic):
        raise UserError(f"{database.place} holds a replay of {foreign}; {USE_ANOTHER}")
    in_kafka = {n: at for n, at in known.items() if n in log and not log[n][-1].stored}
    if in_kafka and (kafka := log[min(in_kafka)][-1].kafka):
        ranges = await offset_ranges(kafka, topic)
        if losses := await find_losses(kafka, in_kafka, ranges):
            raise UserError(f"can't resume: {losses[0].cause}; {USE_ANOTHER}")


async def _replay_partition(portion: _Portion, on_done: OnDone) -> Replayed:
    result, done, first = Replayed(), 0, portion.stretches[0]
    number = first.partition
    async with open_session(portion.database) as session:
        writer = Writer(session, feed=False)
        await writer.locate(portion.topic, {number: first.offsets.start})
        for stretch in portion.stretches:
            at, start = writer.positions[number], stretch.offsets.start
            if at.base > stretch.base:
                continue
            if stretch.lost and (at.base, at.next_offset) < (stretch.base, start):
                after = Position(portion.topic, start, base=stretch.base, unbroken_from=start)
                await writer.skip(number, after, stretch.lost)
                result.losses.append(stretch.lost)
            rest = stretch.within(writer.positions[number].next_offset)
            async with aclosing(
                decoded_ahead(_due_slices(rest, portion.selection.until))
            ) as batches:
                async for batch in batches:
                    await _write(writer, batch, portion, result)
                    on_done(done + batch[number].next_offset - start)
            if writer.positions[number].next_offset < stretch.offsets.stop:
                break
            done += len(stretch.offsets)
    return result


async def _write(writer: Writer, batch: Batch, portion: _Portion, result: Replayed) -> None:
    for piece in batch.values() if portion.selection else ():
        piece.events = [pair for pair in piece.events if portion.wants(pair[1])]
    async with writer.session.transaction():
        await origin.hold(writer.session)
        try:
            tally = await writer.write(batch)
        except OvertakenError:
            raise UserError(f"another replay is writing {portion.database.place}") from None
    result.events += tally.events
    result.unreadable += tally.unreadable


async def _due_slices(stretch: Stretch, until: datetime | None) -> Slices:
    """A partition ends before its first event after `until`, so that it can go on from there.

    A file mixes the partitions, so it is read whole, and the selection leaves later events out.
    """

    def is_due(record: LogRecord) -> bool:
        return (event := event_in(record)) is None or until is None or event.time <= until

    async with aclosing(stretch.slices()) as slices:
        async for piece in slices:
            if until and stretch.partition != FILE_PARTITION:
                due = list(takewhile(is_due, piece.records))
                if len(due) < len(piece.records):
                    yield {stretch.partition: Slice(due, piece.records[len(due)].offset)}
                    return
            yield {stretch.partition: piece}
