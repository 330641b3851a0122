"""Sends the outbox to the changes topic: each change once, and in order within its run.

The changes and a mark of how far they reach commit in one Kafka transaction. The replica that
folds partition 0 does the sending. Two may briefly both think so; the later one's producer
fences the other, and marks are loaded only after fencing, so that costs time and nothing else.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from operator import itemgetter

from aiokafka import AIOKafkaProducer, TopicPartition

from runwake_processor import metrics
from runwake_processor.store.database import Database
from runwake_processor.store.outbox import Caused, unpack_changes
from runwake_processor.store.queries import as_columns, load_queries
from runwake_processor.store.session import Session, open_session
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka, send_records, transaction
from runwake_runtime.kafka.groups import committed_offsets
from runwake_runtime.kafka.topics import changes_topic, ensure_topics
from runwake_runtime.lifecycle import outlast_outages
from runwake_schemas import HEADERS, Change, ChangeEvent, encode, record_key

QUERIES = load_queries(__file__)
PART = "relay"
ROWS_PER_PARTITION = 32
PRUNED_PER_PARTITION = 2000
TRANSACTION_SECONDS = 30
# Under steady load a commit costs more than the changes in it.
PACE_SECONDS = 0.1
# Only this replica's own writes wake the relay; it has to look for those of others.
POLL_SECONDS = 0.25
IDLE_SECONDS = 2
UPKEEP_SECONDS = 10
# Kafka forgets offsets and transactional ids that go unused, by default after a week.
RENEW_SECONDS = 3600

Complete = Callable[[Session, Sequence[Change]], Awaitable[None]]
"""Adds to changes what the fold can't know."""


@dataclass
class Lane:
    """One partition of the log. Changes caused by offsets below `sent` have gone to `target`.

    A run stays in one partition of the log and a lane keeps its target, so adding partitions
    to either topic splits no run. `base` is the part of `sent` that counts earlier logs.
    """

    base: int
    sent: int
    target: int


def leads(folded: Collection[TopicPartition]) -> bool:
    """Whether the replica that folds these does the work that only one should."""
    return any(each.partition == 0 for each in folded)


class Relay:
    def __init__(
        self, kafka: Kafka, database: Database, readiness: Readiness, complete: Complete
    ) -> None:
        self._complete = complete
        self._kafka, self._database, self._readiness = kafka, database, readiness
        self._woken = asyncio.Event()
        self._upkeep_due = 0.0
        self._unpacked: dict[bytes, list[Caused]] = {}

    def wake(self, outbox: Mapping[bytes, list[Caused]]) -> None:
        """`outbox` spares unpacking the batch that this replica has just stored."""
        self._unpacked.clear()
        self._unpacked.update(outbox)
        self._woken.set()

    async def run(self, folded: Callable[[], Collection[TopicPartition]]) -> None:
        """`folded` gives the partitions that this replica folds at the moment."""

        def leading() -> bool:
            return leads(folded())

        async def work() -> None:
            while True:
                while not leading():
                    self._readiness.clear(PART)
                    self._unpacked.clear()
                    metrics.UNSENT.set(0)
                    metrics.UNSENT_AGE.set(0)
                    await self._rest(POLL_SECONDS)
                async with open_session(self._database) as session:
                    await self._keep_up(session)
                    await ensure_topics(self._kafka, changes_topic(self._kafka))
                    async with self._kafka.producer(PART) as producer:
                        sender = _Sender(self._kafka, session, producer, self._complete)
                        while leading():
                            self._woken.clear()
                            behind = await sender.send(self._unpack)
                            self._readiness.clear(PART)
                            await self._keep_up(session)
                            if not behind:
                                await asyncio.sleep(PACE_SECONDS if sender.busy else 0)
                                alone = len(folded()) >= len(sender.lanes) > 0
                                await self._rest(IDLE_SECONDS if alone else POLL_SECONDS)

        await outlast_outages(PART, work, self._readiness)

    def _unpack(self, packed: bytes) -> list[Caused]:
        return self._unpacked.pop(packed, None) or unpack_changes(packed)

    async def _rest(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._woken.wait()
        self._woken.clear()

    async def _keep_up(self, session: Session) -> None:
        if time.monotonic() < self._upkeep_due:
            return
        await session.execute(QUERIES["prune"], limit=PRUNED_PER_PARTITION)
        [(batches, seconds)] = await session.rows(QUERIES["backlog"])
        metrics.UNSENT.set(batches)
        metrics.UNSENT_AGE.set(seconds)
        self._upkeep_due = time.monotonic() + UPKEEP_SECONDS


class _Sender:
    """Lives as long as its producer. After any error, only Kafka knows what was committed."""

    def __init__(
        self, kafka: Kafka, session: Session, producer: AIOKafkaProducer, complete: Complete
    ) -> None:
        self._kafka, self._session, self._producer = kafka, session, producer
        self._complete = complete
        self._renewal_due = 0.0
        self.lanes: dict[int, Lane] = {}
        self.busy = False

    async def send(self, unpack: Callable[[bytes], list[Caused]]) -> bool:
        """Send the oldest of what waits, in one transaction. Returns whether more may wait."""
        rows = await self._session.rows(
            QUERIES["unsent"],
            partitions=list(self.lanes),
            sent=[lane.sent for lane in self.lanes.values()],
            limit=ROWS_PER_PARTITION,
        )
        waiting: dict[int, list[tuple[int, list[Caused]]]] = {}
        for partition, its_rows in groupby(rows, itemgetter(0)):
            if partition not in self.lanes:
                async with asyncio.timeout(TRANSACTION_SECONDS):
                    await self._load_lanes()
                return True
            for _, base, end, packed in its_rows:
                self.lanes[partition].base = base
                if packed is not None:
                    waiting.setdefault(partition, []).append((end, unpack(packed)))
        self.busy = bool(waiting)
        if waiting or (self.lanes and time.monotonic() >= self._renewal_due):
            unsent = {number: self._take(number, batches) for number, batches in waiting.items()}
            changes = [change for its_changes in unsent.values() for change in its_changes]
            await self._complete(self._session, changes)
            async with transaction(self._producer, TRANSACTION_SECONDS):
                await self._enqueue(unsent)
            self._renewal_due = time.monotonic() + RENEW_SECONDS
            metrics.SENT.inc(len(changes))
            await self._remember()
        return any(len(batches) == ROWS_PER_PARTITION for batches in waiting.values())

    async def _load_lanes(self) -> None:
        kafka = self._kafka
        rows = await self._session.rows(QUERIES["partitions"])
        new = {partition: copy for partition, *copy in rows if partition not in self.lanes}
        marks = await committed_offsets(kafka, kafka.name(PART), kafka.events_topic, new)
        targets = len(await self._producer.partitions_for(kafka.changes_topic))
        for partition, (base, sent, target) in new.items():
            if mark := marks.get(partition):
                # An offset that somebody set with Kafka's tools has no metadata.
                its_base, target = map(int, mark.metadata.split() or (0, partition))
                # A database that began after the log was recreated does not count the old log.
                sent = max(sent, mark.offset - max(0, its_base - base))
            target = partition if target is None else target
            self.lanes[partition] = Lane(base, sent, target % targets)

    def _take(self, partition: int, batches: list[tuple[int, list[Caused]]]) -> list[Change]:
        lane = self.lanes[partition]
        sent, lane.sent = lane.sent, batches[-1][0]
        # A restored database folds events again, and a batch may straddle the mark.
        return [change for _, caused in batches for offset, change in caused if offset >= sent]

    async def _enqueue(self, unsent: dict[int, list[Change]]) -> None:
        """Add the changes and their marks to the open transaction."""
        kafka, producer, now_ms = self._kafka, self._producer, time.time_ns() // 10**6
        acknowledgements = []
        for partition, changes in unsent.items():
            records = (
                (record_key(change.cluster, change.run_uid), encode(ChangeEvent.of(change)))
                for change in changes
            )
            target = self.lanes[partition].target
            acknowledgements += await send_records(
                producer, kafka.changes_topic, target, records, HEADERS, now_ms
            )
        await asyncio.gather(*acknowledgements)
        marks = {
            TopicPartition(kafka.events_topic, number): (lane.sent, f"{lane.base} {lane.target}")
            for number, lane in self.lanes.items()
        }
        await producer.send_offsets_to_transaction(marks, kafka.name(PART))

    async def _remember(self) -> None:
        marks = [asdict(lane) | {"partition": n} for n, lane in sorted(self.lanes.items())]
        await self._session.execute(QUERIES["remember"], **as_columns(marks))
