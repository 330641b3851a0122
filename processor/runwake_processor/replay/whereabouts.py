"""Finds where in the log some runs' events lie, so that nothing else need be read.

The record knows each run's cluster, and so its partition, and when it began and went. Without
the record, or for a run that it lacks, the log itself has to be searched.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import msgspec

from runwake_processor.fold.batch import Key
from runwake_processor.fold.facts import ClusterFacts
from runwake_processor.replay.selection import EARLIEST, LATEST, SLACK, Selection
from runwake_processor.replay.sources import FILE_PARTITION, Stretch, event_in
from runwake_processor.store.database import Database
from runwake_processor.store.decoding import LogRecord
from runwake_processor.store.migrations import is_current
from runwake_processor.store.positions import read_positions
from runwake_processor.store.queries import load_queries
from runwake_processor.store.session import Session, open_session
from runwake_runtime.errors import OutageError
from runwake_runtime.logs import log
from runwake_schemas import RunEvent, TaskEvent, partition_for, record_key, run_uid_of

QUERIES = load_queries(__file__)
# Looking for more takes longer than decoding every record.
MOST_NEEDLES = 8
# A roll call may show that a run is gone without naming it.
ROLL_CALL = b".rollcall"


@dataclass
class Area:
    """Some runs of one partition, and two times between which all their events were seen."""

    keys: set[Key] = field(default_factory=set)
    since: datetime = LATEST
    until: datetime = EARLIEST

    def widen(self, since: datetime | None, until: datetime | None) -> None:
        self.since = min(self.since, max(since or EARLIEST, EARLIEST))
        self.until = max(self.until, min(until or LATEST, LATEST))

    @property
    def needles(self) -> tuple[bytes, ...]:
        uids = [uid.encode() for uid, _ in self.keys]
        return (ROLL_CALL, *uids) if len(uids) <= MOST_NEEDLES else ()


class Whereabouts:
    """`areas` is by partition. A file's one partition is the home of every run."""

    def __init__(self, stretches: Mapping[int, Stretch]) -> None:
        self.areas: defaultdict[int, Area] = defaultdict(Area)
        self._stretches = stretches
        # A watcher keeps the count that it began with when the topic gets more partitions.
        self._counts = {max(stretches, default=0) + 1} - {0}

    @property
    def keys(self) -> set[Key]:
        return {key for area in self.areas.values() for key in area.keys}

    def selection_of(self, selection: Selection) -> Selection:
        """Where and when the runs that it names were."""
        if not (selection.runs and self.areas):
            return selection
        since = min(area.since for area in self.areas.values())
        until = max(area.until for area in self.areas.values())
        clusters = frozenset(cluster for _, cluster in self.keys)
        return replace(selection, clusters=clusters, since=since, until=until)

    def homes(self, key: Key) -> set[int]:
        hashed = {partition_for(record_key(key[1], key[0]), count) for count in self._counts}
        return {FILE_PARTITION, *hashed} & self._stretches.keys()

    async def look_up(self, session: Session, selection: Selection) -> None:
        for (packed,) in await session.rows(QUERIES["clusters"]):
            # An audit must get far enough to name facts that were tampered with.
            with suppress(ValueError):
                if report := msgspec.msgpack.decode(packed, type=ClusterFacts).view:
                    self._counts.add(max(report.partitions, 1))
        known, names = set(), set()
        lives = await session.rows(QUERIES["lives"], **selection.parameters()) if selection else []
        for uid, cluster, name, first, last in lives:
            self._add((uid, cluster), self.homes((uid, cluster)), first, last)
            known.add(uid)
            names.add(name)
        if names & selection.runs and await session.value(QUERIES["any_pruned"]):
            log.warning("a run that retention has removed is found only by its uid")
        known = (known | names) & selection.runs
        unread = {n: at.next_offset for n, at in (await read_positions(session)).items()}
        await self.search(selection, known, unread)
        await self.search(selection, selection.runs - known)

    async def search(
        self, selection: Selection, runs: Collection[str], starts: Mapping[int, int] | None = None
    ) -> None:
        needles = tuple(run.encode(errors="replace") for run in runs)
        for number, stretch in self._stretches.items() if runs else ():
            part = replace(stretch.within((starts or {}).get(number)), needles=needles)
            async with aclosing(part.slices()) as slices:
                async for piece in slices:
                    self._find(selection, runs, number, piece.records)

    def _find(
        self,
        selection: Selection,
        runs: Collection[str],
        partition: int,
        records: Collection[LogRecord],
    ) -> None:
        place = Selection(selection.clusters, selection.namespaces)
        for event in filter(None, map(event_in, records)):
            uid, named = run_uid_of(event), isinstance(event, RunEvent | TaskEvent)
            if uid and (uid in runs or (named and event.name in runs)) and place.covers(event):
                created_at = getattr(event.data, "created_at", None) or event.time
                key = uid, event.cluster
                self._add(key, {partition, *self.homes(key)}, min(created_at, event.time), None)

    def _add(self, key: Key, homes: set[int], first: datetime, last: datetime | None) -> None:
        for number in homes:
            self.areas[number].keys.add(key)
            # So early that a reader can tell from the log alone that the run began later.
            self.areas[number].widen(max(first, EARLIEST) - 2 * SLACK, last)


async def stretches_of_runs(
    stretches: Mapping[int, Stretch], selection: Selection, record: Database | None, topic: str
) -> tuple[set[Key], dict[int, Stretch]]:
    """The runs that the selection names, and the parts of the stretches that hold their events."""
    whereabouts, runs = Whereabouts(stretches), replace(selection, since=None, until=None)
    if not (record and await _look_up_in(record, whereabouts, runs, topic)):
        await whereabouts.search(runs, runs.runs)
    return whereabouts.keys, {
        n: replace(await stretches[n].since(area.since), until=area.until, needles=area.needles)
        for n, area in whereabouts.areas.items()
    }


async def _look_up_in(
    record: Database, whereabouts: Whereabouts, selection: Selection, topic: str
) -> bool:
    """Returns False if the record can't help. The log must stay readable when it is lost."""
    try:
        if not await is_current(record):
            return False
        async with open_session(record) as session:
            if {at.topic for at in (await read_positions(session)).values()} != {topic}:
                return False
            await whereabouts.look_up(session, selection)
    except OutageError as error:
        log.warning("searching the whole log", cause=str(error))
        return False
    return True
