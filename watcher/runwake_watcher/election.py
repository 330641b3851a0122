"""A Lease picks the replica that publishes. It only saves work: Kafka fences a former leader."""

import asyncio
import contextlib
from datetime import UTC, datetime
from typing import Any

import orjson

from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_runtime.logs import log

LEASE_SECONDS = 12
RENEW_SECONDS = 3
RELEASE_SECONDS = 1


class Election:
    def __init__(self, kubernetes: Kubernetes, namespace: str, name: str, identity: str) -> None:
        self._kubernetes = kubernetes
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._name = name
        self.lease = f"{namespace}/{name}"
        self._identity = identity
        self._seen: tuple[str, float] = ("", 0)
        self._held: dict[str, Any] | None = None
        self._refused = False

    async def acquire(self) -> bool | None:
        """Take or renew the Lease. None means that it was refused, so it decides nothing now."""
        try:
            holding = await self._acquire()
        except RefusedError as error:
            if error.status.code == 409:
                self._held = None
                return await self.acquire()
            if error.status.code not in (403, 404):
                raise
            if not self._refused:
                log.warning("no Lease; replicas take turns through Kafka", cause=str(error))
            self._refused = True
            return None
        self._refused = False
        return holding

    async def hold(self) -> None:
        """Return once another replica leads. An unreachable API server is no reason to yield."""
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            with contextlib.suppress(OutageError):
                if await self.acquire() is False:
                    return

    async def release(self) -> None:
        with contextlib.suppress(OutageError, TimeoutError):
            async with asyncio.timeout(RELEASE_SECONDS):
                lease = await self._read() if self._held else None
                if lease and lease["spec"].get("holderIdentity") == self._identity:
                    await self._write(lease, "")

    async def _acquire(self) -> bool:
        lease, self._held = self._held or await self._read(), None
        if lease and lease["spec"].get("holderIdentity") not in (None, "", self._identity):
            # Expiry is measured on our own clock, from when we last saw the Lease change.
            version, now = lease["metadata"]["resourceVersion"], asyncio.get_running_loop().time()
            if version != self._seen[0]:
                self._seen = (version, now)
            if now - self._seen[1] < LEASE_SECONDS:
                return False
        self._held = await self._write(lease, self._identity)
        return True

    async def _read(self) -> dict[str, Any] | None:
        try:
            return await self._call("GET", f"/{self._name}")
        except RefusedError as error:
            if error.status.code != 404:
                raise
            return None

    async def _write(self, lease: dict[str, Any] | None, holder: str) -> dict[str, Any]:
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": LEASE_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if lease is None:
            return await self._call("POST", "", {"metadata": {"name": self._name}, "spec": spec})
        return await self._call("PUT", f"/{self._name}", lease | {"spec": spec})

    async def _call(self, method: str, suffix: str, body: Any = None) -> dict[str, Any]:
        path, seconds = self._leases + suffix, RENEW_SECONDS * 2
        async with self._kubernetes.open(
            method, path, None, body, seconds, urgent=True
        ) as response:
            lease: dict[str, Any] = orjson.loads(await response.read())
        return lease
