"""Counts sizes and writes. A write is meaningful exactly when the watcher would publish it.

It keeps a few numbers per live object, and a fixed budget of compressed earlier versions.
"""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from cachetools import LRUCache

from runwake.churn.lifetimes import TIME_TO_LIVE, stays_for_good
from runwake.churn.versions import Document, Sections, Version, parsed
from runwake.churn.writes import Write, describe_write
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.publish.differ import Differ

EVENTS_DROPPED_AT_ONCE = 100
NAMES_PER_TALLY = 100
DEPARTED_KEPT = 1000


@dataclass(slots=True)
class Writes:
    """`judged` leaves out the writes to pods of no run, on which the watcher has no view."""

    count: int = 0
    size: int = 0
    judged: int = 0
    unchanged: int = 0
    fields: dict[str, int] = field(default_factory=dict)
    managers: dict[str, int] = field(default_factory=dict)

    def add(self, size: int, write: Write, judged: bool, news: bool) -> None:
        self.count += 1
        self.size += size
        self.judged += judged
        self.unchanged += judged and not news
        _count_names(self.fields, sorted(write.fields))
        _count_names(self.managers, [write.manager] if write.manager else [])


def _count_names(counts: dict[str, int], names: list[str]) -> None:
    for name in names:
        counts[name] = counts.get(name, 0) + 1
    if len(counts) > 2 * NAMES_PER_TALLY:
        for name, _ in Counter(counts).most_common()[NAMES_PER_TALLY:]:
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


class Meter:
    """One resource in one namespace or in all. `seconds` is for how long its writes were seen."""

    def __init__(self, differ: Differ, versions: LRUCache[str, Version]) -> None:
        self.resource = differ.resource
        self.objects: dict[str, Stored] = {}
        self.departed: list[Stored] = []
        self.writes: defaultdict[str, Writes] = defaultdict(Writes)
        """By namespace."""
        self.seconds = 0.0
        self._differ, self._versions = differ, versions

    def listed(self, sections: Sections) -> str:
        """Returns the object's uid."""
        document = Document(sections)
        metadata, _ = self._diff(document, deleted=False)
        self._store(metadata, document, document.version(None))
        return metadata.uid

    def written(self, sections: Sections) -> str:
        """Returns the write's revision, as `deleted` does."""
        document = Document(sections)
        metadata, news = self._diff(document, deleted=False)
        judged, before = metadata.uid in self._differ.entries, self._versions.get(metadata.uid)
        after = document.version(before)
        write, stored = describe_write(before, after), self._store(metadata, document, after)
        stored.writes = stored.writes or Writes()
        for writes in (stored.writes, self.writes[stored.namespace]):
            writes.add(stored.size, write, judged, news)
        return metadata.resource_version

    def deleted(self, sections: Sections) -> str:
        metadata, _ = self._diff(Document(sections), deleted=True)
        self.forget(metadata.uid)
        return metadata.resource_version

    def forget(self, uid: str) -> None:
        self._versions.pop(uid, None)
        if (stored := self.objects.pop(uid, None)) and stored.writes:
            stored.size, stored.without_ttl = 0, False
            self.departed.append(stored)
        if len(self.departed) > 2 * DEPARTED_KEPT:
            self.departed = heapq.nlargest(DEPARTED_KEPT, self.departed, key=Stored.rewritten)

    def _diff(self, document: Document, deleted: bool) -> tuple[Metadata, bool]:
        """Also says whether it was news."""
        buffer, source = self._differ.buffer, self._differ.decoder.item(document.json)
        if buffer.waiting >= EVENTS_DROPPED_AT_ONCE:
            buffer.inventory.take_records()
            buffer.take()
        before = buffer.waiting
        self._differ.diff(source, source.metadata.resource_version, deleted)
        return source.metadata, buffer.waiting > before

    def _store(self, metadata: Metadata, document: Document, version: Version) -> Stored:
        uid, resource = metadata.uid, self.resource.name
        stored = self.objects.get(uid) or Stored(metadata.namespace, metadata.name)
        entry = self._differ.entries.get(uid)
        finished = resource in TIME_TO_LIVE and entry is not None and entry.ending is not None
        stored.size = document.size
        stored.without_ttl = finished and stays_for_good(resource, parsed(document.json))
        self.objects[uid], self._versions[uid] = stored, version
        return stored
