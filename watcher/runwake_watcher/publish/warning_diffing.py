"""Makes events of Kubernetes' Warning Events. One with the same cause as the last is no news.

A warning waits here until its run or pod is in the log, which most never are.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cachetools import TTLCache

from runwake_schemas import ClusterWarning, WarningEvent
from runwake_watcher.normalize.warnings import KubernetesEvent, read_warning
from runwake_watcher.publish.differ import Differ
from runwake_watcher.publish.event_buffer import EventBuffer, fingerprint_of
from runwake_watcher.publish.pod_diffing import PodDiffer

WAITING_WARNINGS = 10_000
WAITING_SECONDS = 300


class Waiting(NamedTuple):
    warning: ClusterWarning
    about_pod: bool
    revision: str


class WarningDiffer:
    def __init__(self, buffer: EventBuffer, pods: PodDiffer, runs: Sequence[Differ]) -> None:
        self._buffer, self._pods, self._runs = buffer, pods, runs
        self._waiting: TTLCache[tuple[str, str], Waiting] = TTLCache(
            WAITING_WARNINGS, WAITING_SECONDS
        )

    def take(self, source: KubernetesEvent) -> None:
        if warning := read_warning(source):
            involved, metadata = source.involved_object, source.metadata
            known = self._waiting.get(key := (metadata.namespace, involved.uid))
            if known is None or known.warning.last_at < warning.last_at:
                about_pod = involved.kind == "Pod"
                self._waiting[key] = Waiting(warning, about_pod, metadata.resource_version)

    def publish(self) -> None:
        """Write those warnings whose run or pod is known by now."""
        for (namespace, uid), waiting in list(self._waiting.items()):
            run = None if waiting.about_pod else self._pods.run_of_link(uid)
            subject = run.uid if run else uid
            for differ in [self._pods] if waiting.about_pod else self._runs:
                entry = differ.entries.get(subject)
                # Anybody can write an Event that names another namespace's uid.
                if entry and entry.namespace == namespace and not entry.untracked:
                    self._waiting.pop((namespace, uid), None)
                    self._write(differ, subject, waiting)

    def _write(self, differ: Differ, uid: str, waiting: Waiting) -> None:
        buffer, entry, (warning, _, revision) = self._buffer, differ.entries[uid], waiting
        # With the epoch in it, a statement sends the warning again for readers that lost it.
        fingerprint = fingerprint_of(f"{buffer.inventory.header.epoch} {warning.cause}".encode())
        if fingerprint != entry.warning:
            buffer.write(WarningEvent, differ.key, uid, entry, "MODIFIED", revision, warning)
            entry.warning = fingerprint
            buffer.inventory.keep(differ.key, uid, entry)
