"""Makes events of the updates of those pods that belong to a run.

A pod belongs to the run that controls it, directly or through links: objects of the kinds that the
run's engine names in `through`. Each kind has its own watch, so a pod may be seen before its link.
It is then held for a while, and published when the link shows.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from cachetools import LRUCache, TTLCache
from msgspec import Raw

from runwake_schemas import encode
from runwake_watcher.decode.decoder import Decoder
from runwake_watcher.decode.kubernetes_types import Metadata, Object, OwnerReference, PodObject
from runwake_watcher.engines.contract import PODS, AnyEngine, Resource
from runwake_watcher.normalize.pods import read_pod
from runwake_watcher.publish.differ import Differ
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory import UNSENT, InventoryEntry

LONGEST_CHAIN = 8
REMEMBERED_LINKS = 50_000
HELD_PODS = 5000
HOLDING_SECONDS = 300


class RunLink(NamedTuple):
    """A run's uid, and its engine's resource."""

    uid: str
    engine: str


class HeldPod(NamedTuple):
    missing_link: str
    source: bytes
    revision: str


def _kind_of(named: OwnerReference | Resource) -> tuple[str, str]:
    group = named.group if isinstance(named, Resource) else named.api_version.rpartition("/")[0]
    return group, named.kind.lower()  # Flyte writes its kind in lower case.


def _controller_of(metadata: Metadata) -> OwnerReference | None:
    owner = metadata.controller()
    return owner if owner and owner.controller and owner.may_exist() else None


class PodDiffer(Differ):
    """`link_resources` must be watched, and their objects given to `take_link`."""

    def __init__(
        self, buffer: EventBuffer, engines: Sequence[AnyEngine], termination_messages: bool
    ) -> None:
        super().__init__(buffer, "pod", PODS, Decoder(PodObject))
        self._termination_messages = termination_messages
        self._engines: dict[str | None, AnyEngine] = {each.resource.name: each for each in engines}
        self._run_kinds = {_kind_of(each.resource): each.resource.name for each in engines}
        links = {link for each in engines for link in each.through}
        self.link_resources = sorted(links - {PODS}, key=lambda each: each.name)
        self._link_kinds = set(map(_kind_of, links))
        # Deleted links stay, because the watch of pods may be behind theirs.
        self._owners: LRUCache[str, OwnerReference | None] = LRUCache(REMEMBERED_LINKS)
        self._held: TTLCache[str, HeldPod] = TTLCache(HELD_PODS, HOLDING_SECONDS)
        self._awaited: set[str] = set()

    def take_link(self, source: Object) -> None:
        if owner := _controller_of(source.metadata):
            self._owners[source.metadata.uid] = owner
        else:
            self._owners.setdefault(source.metadata.uid, None)
        self._release(source.metadata.uid)

    def run_of_link(self, uid: str) -> RunLink | None:
        found = self._follow(self._owners.get(uid))
        return found if isinstance(found, RunLink) else None

    def likely_run(self, metadata: Metadata) -> str | None:
        owner = _controller_of(metadata)
        return owner.uid if owner and _kind_of(owner) not in self._link_kinds else None

    def diff(self, source: Any, revision: str, deleted: bool) -> None:
        super().diff(source, revision, deleted)
        if self._awaited and source.metadata.uid in self.entries:
            self._release(source.metadata.uid)

    def _follow(self, owner: OwnerReference | None) -> RunLink | str | None:
        """The run at the end of a chain of owners, or else the uid of a link that is not known."""
        for _ in range(LONGEST_CHAIN):
            if owner is None:
                return None
            kind = _kind_of(owner)
            if engine := self._run_kinds.get(kind):
                return RunLink(owner.uid, engine)
            if kind not in self._link_kinds:
                return None
            if (pod := self.entries.get(owner.uid)) and pod.run and pod.engine:
                its_engine = self._engines.get(pod.engine)
                follows = its_engine and PODS in its_engine.through
                return RunLink(pod.run, pod.engine) if follows else None
            if owner.uid not in self._owners:
                return owner.uid
            owner = self._owners[owner.uid]
        return None

    def _admit(self, source: Any, revision: str, deleted: bool) -> InventoryEntry | None:
        metadata = source.metadata
        owner = _controller_of(metadata)
        run = self._follow(owner)
        if isinstance(run, str):
            self._held.pop(metadata.uid, None)
            if isinstance(source, PodObject) and not deleted:
                self._hold(run, source, revision)
        if owner is None or not isinstance(run, RunLink):
            return None
        # A refusal to create this run's pods is news again, now that one was created.
        if run_entry := self.buffer.inventory.entries[f"run:{run.engine}"].get(run.uid):
            run_entry.warning = UNSENT
        return InventoryEntry(
            sys.intern(metadata.namespace),
            metadata.name,
            UNSENT,
            sys.intern(run.uid),
            sys.intern(run.engine),
            link=None if owner.uid == run.uid else sys.intern(owner.uid),
        )

    def _hold(self, missing_link: str, source: PodObject, revision: str) -> None:
        # Its undecoded parts would keep the whole page or chunk that it came in.
        self._held[source.metadata.uid] = HeldPod(missing_link, encode(source), revision)
        self._awaited.add(missing_link)
        if len(self._awaited) > 2 * HELD_PODS:
            self._awaited = {held.missing_link for held in self._held.values()}

    def _release(self, link: str) -> None:
        if link in self._awaited:
            self._awaited.remove(link)
            for uid, held in list(self._held.items()):
                if held.missing_link == link:
                    self._held.pop(uid, None)
                    self.diff(self.decoder.item(Raw(held.source)), held.revision, False)

    def _diff(self, source: PodObject, entry: InventoryEntry, revision: str, deleted: bool) -> None:
        metadata = source.metadata
        orphaned, its_owner = True, entry.link or entry.run
        for owner in metadata.owner_references:
            if owner.uid == its_owner:
                orphaned = False
        if entry.engine is None and not orphaned:
            run = self._follow(_controller_of(metadata))
            entry.engine = run.engine if isinstance(run, RunLink) else None
        pod = read_pod(source, self._engines.get(entry.engine), orphaned)
        if not self._termination_messages:
            for end in filter(None, (pod.exit, pod.crash)):
                end.termination_message = None
        self._publish(metadata.uid, entry, pod, revision, deleted)
