"""The differ of each resource that the watcher follows."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from cachetools import LRUCache

from runwake_watcher.decode.decoder import Decoder
from runwake_watcher.decode.kubernetes_types import Object
from runwake_watcher.engines.contract import (
    CLAIMS,
    AnyEngine,
    AnyScheduler,
)
from runwake_watcher.normalize.runs import (
    complete_schedule,
)
from runwake_watcher.normalize.volumes import Claim, read_claim
from runwake_watcher.publish.differ import Differ
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory import InventoryEntry
from runwake_watcher.publish.pod_diffing import PodDiffer
from runwake_watcher.publish.run_diffing import RunDiffer
from runwake_watcher.publish.warning_diffing import WarningDiffer

REMEMBERED_NAMESPACES = 10_000


class VolumeDiffer(Differ):
    def __init__(self, buffer: EventBuffer) -> None:
        super().__init__(buffer, "volume", CLAIMS, Decoder(Claim))

    def _diff(self, source: Claim, entry: InventoryEntry, revision: str, deleted: bool) -> None:
        self._publish(source.metadata.uid, entry, read_claim(source), revision, deleted)


class ScheduleDiffer(Differ):
    def __init__(self, buffer: EventBuffer, scheduler: AnyScheduler) -> None:
        super().__init__(buffer, "schedule", scheduler.resource, Decoder(scheduler.shape))
        self._read = scheduler.read

    def _diff(self, source: Any, entry: InventoryEntry, revision: str, deleted: bool) -> None:
        schedule = complete_schedule(self._read(source), source.metadata)
        self._publish(source.metadata.uid, entry, schedule, revision, deleted)


class Differs:
    """`all` are those of the resources that the record must have whole."""

    def __init__(
        self,
        buffer: EventBuffer,
        engines: Sequence[AnyEngine],
        schedulers: Sequence[AnyScheduler],
        termination_messages: bool = True,
    ) -> None:
        self._deleted_namespaces: LRUCache[str, datetime] = LRUCache(REMEMBERED_NAMESPACES)
        runs = [RunDiffer(buffer, engine, self._deleted_namespaces) for engine in engines]
        schedules = [ScheduleDiffer(buffer, scheduler) for scheduler in schedulers]
        self.pods = PodDiffer(buffer, engines, termination_messages)
        self.warnings = WarningDiffer(buffer, self.pods, runs)
        self.all: list[Differ] = [*runs, *schedules, self.pods, VolumeDiffer(buffer)]

    def take_namespace(self, source: Object) -> None:
        if deleted_at := source.metadata.deletion_timestamp:
            self._deleted_namespaces[source.metadata.name] = deleted_at
