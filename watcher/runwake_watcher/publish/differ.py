"""Decides what is news. An update whose normalized form is unchanged writes nothing."""

import sys
from abc import ABC, abstractmethod
from typing import Any

from msgspec import Raw

from runwake_runtime.logs import log
from runwake_schemas import EVENT_TYPES, Action, encode
from runwake_watcher import metrics
from runwake_watcher.decode.decoder import Damaged, Decoder
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.decode.unreadable import cause_of
from runwake_watcher.engines.contract import (
    Resource,
)
from runwake_watcher.publish.event_buffer import EventBuffer, fingerprint_of
from runwake_watcher.publish.inventory import InventoryEntry


class Differ(ABC):
    """Makes events of one resource's updates. `key` is the resource's name in the inventory.

    Its reader sets `late` while the updates in hand may be old.
    """

    def __init__(self, buffer: EventBuffer, subject: str, resource: Resource, decoder: Decoder):
        self.buffer = buffer
        self.subject = subject
        self.resource = resource
        self.decoder = decoder
        self.key = f"{subject}:{resource.name}"
        self.entries = buffer.inventory.entries[self.key]
        self.late = False
        self._event_type = EVENT_TYPES[subject]

    def diff(self, source: Any, revision: str, deleted: bool) -> None:
        metadata = source.metadata
        entry = self.entries.get(metadata.uid) or self._admit(source, revision, deleted)
        if entry is None:
            return
        if type(source) is Damaged:
            cause = source.cause
        else:
            try:
                self._diff(source, entry, revision, deleted)
                return
            except Exception as error:  # One odd object must not stop the others.
                cause = cause_of(error, metadata)
        metrics.UNREADABLE.labels(self.resource.name).inc()
        where = f"{metadata.namespace}/{metadata.name}"
        log.warning("unreadable object", resource=self.resource.name, name=where, cause=cause)
        self._diff_damaged(metadata, entry, revision, deleted, cause)

    def likely_run(self, metadata: Metadata) -> str | None:
        """For an object that is not followed: the run that a reader may have it under, if known."""
        return None

    def _admit(self, source: Any, revision: str, deleted: bool) -> InventoryEntry | None:
        return InventoryEntry(sys.intern(source.metadata.namespace), source.metadata.name)

    @abstractmethod
    def _diff(self, source: Any, entry: InventoryEntry, revision: str, deleted: bool) -> None: ...

    def _diff_damaged(
        self, metadata: Metadata, entry: InventoryEntry, revision: str, deleted: bool, cause: str
    ) -> None:
        self._publish(metadata.uid, entry, None, revision, deleted)

    def _publish(
        self, uid: str, entry: InventoryEntry, data: object, revision: str, deleted: bool
    ) -> None:
        buffer, kind, late = self.buffer, self._event_type, self.late
        if deleted:
            buffer.write(kind, self.key, uid, entry, "DELETED", revision, data, late=late)
            buffer.inventory.forget(self.key, uid)
        elif (fingerprint := fingerprint_of(body := encode(data))) != entry.fingerprint:
            action: Action = "MODIFIED" if uid in self.entries else "ADDED"
            buffer.write(kind, self.key, uid, entry, action, revision, Raw(body), late=late)
            entry.fingerprint, entry.untracked = fingerprint, False
            buffer.inventory.keep(self.key, uid, entry)
