"""What the guard must remember. Every replica sees a note as soon as it is written.

Each note is a Lease in the guard's own namespace, out of any tenant's reach. An annotation on a
Volcano job would do too, but writing it makes Volcano's own next write fail.
"""

import asyncio
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from runwake.acting.objects import LEASES, fetch, fetch_metadata, list_metadata, path_of
from runwake_runtime.kubernetes.client import Kubernetes

LABEL, TEXT, UNTIL = "runwake.io/note", "runwake.io/text", "runwake.io/until"
EXPIRY_CHECK_SECONDS = 3600


class Notes:
    def __init__(self, kubernetes: Kubernetes, namespace: str | None) -> None:
        self._kubernetes, self._namespace = kubernetes, namespace

    async def write(self, topic: str, text: str, life: timedelta) -> None:
        until = (datetime.now(UTC) + life).isoformat()
        name = _name(topic)
        metadata = {
            "name": name,
            "labels": {LABEL: "true"},
            "annotations": {TEXT: text, UNTIL: until},
        }
        await self._kubernetes.call(
            "PATCH",
            self._path(name),
            {"fieldManager": "runwake", "force": "true"},
            {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata},
            content_type="application/apply-patch+yaml",
        )

    async def read(self, topic: str) -> str | None:
        note = await fetch_metadata(self._kubernetes, self._path(_name(topic)))
        return note.annotations.get(TEXT) if note else None

    async def remove(self, topic: str) -> bool:
        """Whether there was such a note. Of two callers, only one is told so."""
        return await self._remove(_name(topic))

    async def expire(self) -> None:
        """Runs until it is cancelled."""
        while True:
            now = datetime.now(UTC).isoformat()
            async for note in list_metadata(self._kubernetes, LEASES.path(self._home), LABEL):
                if note.annotations.get(UNTIL, "") < now:
                    await self._remove(note.name)
            await asyncio.sleep(EXPIRY_CHECK_SECONDS)

    async def _remove(self, name: str) -> bool:
        return await fetch(self._kubernetes, self._path(name), method="DELETE") is not None

    @property
    def _home(self) -> str:
        return self._namespace or self._kubernetes.own_namespace

    def _path(self, name: str) -> str:
        return path_of(LEASES, self._home, name)


def _name(topic: str) -> str:
    return f"runwake-note-{sha256(topic.encode()).hexdigest()[:32]}"
