"""Counts sizes and writes. A write is meaningful exactly when the watcher would publish it.

It keeps a few numbers per live object, and a fixed budget of compressed earlier versions.
"""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import orjson
from cachetools import LRUCache
from isal import isal_zlib
from msgspec import Raw

from runwake.churn.lifetimes import TIME_TO_LIVE, stays_for_good
from runwake.churn.writes import Write, describe_write
from runwake_watcher.publish.differ import Differ

VERSIONS_BYTES = 64 * 2**20
NAMES_PER_TALLY = 100
DEPARTED_KEPT = 1000


@dataclass(slots=True)
class Writes:
    """`judged` leaves out the writes to pods of no run, on which the watcher has no view."""

    count: int = 0
    size: int = 0
    judged: int = 0
    unchanged: int = 0
    fields: Counter[str] = field(default_factory=Counter)
    managers: Counter[str] = field(default_factory=Counter)

    def add(self, size: int, write: Write, judged: bool, news: bool) -> None:
        self.count += 1
        self.size += size
        self.judged += judged
        self.unchanged += judged and not news
        _count_names(self.fields, sorted(write.fields))
        _count_names(self.managers, [write.manager] if write.manager else [])


def _count_names(counts: Counter[str], names: list[str]) -> None:
    counts.update(names)
    if len(counts) > 2 * NAMES_PER_TALLY:
        for name, _ in counts.most_common()[NAMES_PER_TALLY:]:
            del counts[name]


@dataclass(slots=True)
class Stored:
    """One object. `size` is 0 once it is gone."""

    namespace: str
    name: str
    size: int = 0
    without_ttl: bool = False
    writes: Writes | None = None

    def rewritten(self) -> int:
        return self.writes.size if self.writes else 0


class Versions:
    """The last version of each object, for as many as fit, preferring those written lately."""

    def __init__(self, budget: int = VERSIONS_BYTES) -> None:
        self._packed: LRUCache[str, bytes] = LRUCache(budget, getsizeof=lambda b: len(b) + 300)

    def keep(self, uid: str, raw: Raw) -> None:
        self._packed[uid] = isal_zlib.compress(memoryview(raw), 1)

    def take(self, uid: str) -> dict[str, Any] | None:
        packed = self._packed.pop(uid, None)
        return _parsed(isal_zlib.decompress(packed)) if packed else None


class Meter:
    """One resource in one namespace or in all. `seconds` is for how long its writes were seen."""

    def __init__(self, differ: Differ, versions: Versions) -> None:
        self.resource = differ.resource
        self.objects: dict[str, Stored] = {}
        self.departed: list[Stored] = []
        self.writes: defaultdict[str, Writes] = defaultdict(Writes)
        """By namespace."""
        self.seconds = 0.0
        self._differ, self._versions = differ, versions

    def listed(self, raw: Raw) -> str:
        """Returns the object's uid."""
        source = self._differ.decoder.item(raw)
        self._diff(source, deleted=False)
        self._store(source.metadata, raw)
        return str(source.metadata.uid)

    def written(self, source: Any, raw: Raw) -> None:
        uid = source.metadata.uid
        news = self._diff(source, deleted=False)
        judged = uid in self._differ.entries
        write = describe_write(self._versions.take(uid), _parsed(raw))
        stored = self._store(source.metadata, raw)
        stored.writes = stored.writes or Writes()
        for writes in (stored.writes, self.writes[stored.namespace]):
            writes.add(stored.size, write, judged, news)

    def deleted(self, source: Any) -> None:
        self._diff(source, deleted=True)
        self.forget(source.metadata.uid)

    def forget(self, uid: str) -> None:
        self._versions.take(uid)
        if (stored := self.objects.pop(uid, None)) and stored.writes:
            stored.size, stored.without_ttl = 0, False
            self.departed.append(stored)
        if len(self.departed) > 2 * DEPARTED_KEPT:
            self.departed = heapq.nlargest(DEPARTED_KEPT, self.departed, key=Stored.rewritten)

    def _diff(self, source: Any, deleted: bool) -> bool:
        buffer = self._differ.buffer
        self._differ.diff(source, source.metadata.resource_version, deleted)
        buffer.inventory.take_records()
        return bool(buffer.take())

    def _store(self, metadata: Any, raw: Raw) -> Stored:
        uid, resource = metadata.uid, self.resource.name
        stored = self.objects.setdefault(uid, Stored(metadata.namespace, metadata.name))
        entry = self._differ.entries.get(uid)
        finished = resource in TIME_TO_LIVE and entry is not None and entry.ending is not None
        stored.size = len(raw)
        stored.without_ttl = finished and stays_for_good(resource, _parsed(raw))
        self._versions.keep(uid, raw)
        return stored


def _parsed(raw: Raw | bytes) -> dict[str, Any]:
    try:
        document: dict[str, Any] = orjson.loads(memoryview(raw))
    except orjson.JSONDecodeError:
        # Nested too deeply to read: its size still counts.
        return {}
    return document
