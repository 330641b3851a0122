"""Gives the fold the stored facts that a batch concerns, reading a run once while it is busy."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from cachetools import TTLCache

from runwake_processor.fold.batch import (
    FACTS_OF,
    STANDALONE_OBJECTS,
    BatchFold,
    Key,
    Standalone,
    standalone_key,
)
from runwake_processor.fold.facts import (
    ClusterFacts,
    PodFacts,
    RunFacts,
    ScheduleFacts,
    TaskFacts,
    VolumeFacts,
)
from runwake_processor.fold.roll_call import Candidate, Roll
from runwake_processor.fold.run_aggregate import RunAggregate
from runwake_processor.store.queries import key_columns, load_queries
from runwake_processor.store.session import Session
from runwake_schemas import (
    ActEvent,
    Event,
    PodEvent,
    RollCallEvent,
    RunEvent,
    TaskEvent,
    WarningEvent,
)

QUERIES = load_queries(__file__)
TABLES: dict[type[Standalone], str] = {
    ScheduleFacts: "schedules",
    VolumeFacts: "volumes",
    ClusterFacts: "clusters",
}
LIVE_WEIGHT, ENDED_WEIGHT = 150_000, 25_000
RUN_WEIGHT = 2
"""A task or a pod weighs 1, which is about 2 kB. A run takes twice that by itself."""
CACHE_SECONDS = 600
"""No run stays in memory longer after its last event, so one that is quiet may be pruned."""
GONE_SECONDS = 1800
"""A run whose object went longer ago is not kept at all: retention may remove it from an hour."""

_UNPACK = [msgspec.msgpack.Decoder(kind).decode for kind in (RunFacts, TaskFacts, PodFacts)]


def _cache(room: int) -> TTLCache[Key, RunAggregate]:
    def weight(run: RunAggregate) -> int:
        return min(RUN_WEIGHT + len(run.tasks) + len(run.pods), room)

    return TTLCache(room, CACHE_SECONDS, getsizeof=weight)


def _has_no_pods_left(run: RunAggregate) -> bool:
    return all(pod.facts.deleted_at for pod in run.pods.values())


def _put_in(folded: BatchFold, kind: type[Standalone], rows: Iterable[Any]) -> None:
    for (packed,) in rows:
        facts = msgspec.msgpack.decode(packed, type=kind)
        folded.standalone[kind][facts.uid, facts.cluster] = facts


class Loader:
    """Its cache is right only while nobody else writes these partitions. Otherwise `forget`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._live, self._ended = _cache(LIVE_WEIGHT), _cache(ENDED_WEIGHT)

    def forget(self) -> None:
        self._live.clear()
        self._ended.clear()

    def remember(self, folded: BatchFold) -> None:
        """Call once the batch is saved."""
        long_ago = datetime.now(UTC) - timedelta(seconds=GONE_SECONDS)
        for key, run in folded.runs.items():
            deleted_at = run.facts.deleted_at if run.facts else None
            if deleted_at and (deleted_at < long_ago or _has_no_pods_left(run)):
                continue
            run.mark_saved()
            (self._ended if run.context.outcome else self._live)[key] = run

    async def fold_for(self, events: Iterable[Event]) -> BatchFold:
        folded = BatchFold()
        run_keys: set[Key] = set()
        others: defaultdict[type[Standalone], set[Key]] = defaultdict(set)
        rolls: defaultdict[str, list[Roll]] = defaultdict(list)
        for event in events:
            if isinstance(event, (PodEvent, TaskEvent, RunEvent, WarningEvent)):
                run_keys.add((event.runuid or event.subject, event.cluster))
            elif isinstance(event, RollCallEvent):
                rolls[event.cluster].append(Roll(event))
            elif not isinstance(event, ActEvent):
                others[FACTS_OF[type(event)]].add(standalone_key(event))
        for cluster, its_rolls in rolls.items():
            for absent in await self._absent(cluster, its_rolls):
                kind = STANDALONE_OBJECTS.get(absent.subject)
                (others[kind] if kind else run_keys).add((absent.key_uid, cluster))
        # Taken out, so that a batch that fails leaves nothing half folded behind.
        for key in run_keys:
            if run := self._live.pop(key, None) or self._ended.pop(key, None):
                folded.runs[key] = run
        # In the order of their keys, reading and then writing them touches each index page once.
        if missing := run_keys - folded.runs.keys():
            folded.runs.update(await self._runs(sorted(missing)))
        for kind, keys in others.items():
            _put_in(folded, kind, await self._fetch(TABLES[kind], keys))
        return folded

    async def fold_of_clusters(self) -> BatchFold:
        folded = BatchFold()
        rows = await self._session.rows(QUERIES["all_clusters"])
        _put_in(folded, ClusterFacts, rows)
        return folded

    async def _absent(self, cluster: str, rolls: list[Roll]) -> list[Candidate]:
        """Only names are read of all that exists, and facts of the few that a roll call misses."""
        rows = await self._session.rows(QUERIES["existing"], cluster=cluster)
        candidates = (Candidate(*row) for row in rows)
        return [each for each in candidates if any(roll.absence(each) for roll in rolls)]

    async def _runs(self, keys: list[Key]) -> dict[Key, RunAggregate]:
        found: defaultdict[Key, list[list[Any]]] = defaultdict(lambda: [[], [], []])
        namespaces = {}
        await self._session.execute(QUERIES["by_key_only"])
        rows = await self._fetch("runs", keys)
        await self._session.execute(QUERIES["by_any_plan"])
        for uid, cluster, kind, packed, namespace in rows:
            # A task that only pods show has no facts. Its row still means that the run is stored.
            found[uid, cluster][kind].extend([_UNPACK[kind](packed)] if packed else ())
            if namespace:
                namespaces[uid, cluster] = namespace
        runs = {}
        for (uid, cluster), (run, tasks, pods) in found.items():
            record = runs[uid, cluster] = RunAggregate(cluster, uid)
            record.namespace = namespaces.get((uid, cluster), "")
            record.restore(run[0] if run else None, tasks, pods)
        return runs

    async def _fetch(self, query: str, keys: Collection[Key]) -> list[Any]:
        return await self._session.rows(QUERIES[query], **key_columns(keys))
