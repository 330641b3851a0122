"""Lists every resource, then watches for a while. What can't be read is noted, and left out."""

import asyncio
from collections.abc import Callable, Sequence
from time import monotonic

from msgspec import Struct

from runwake.churn.counting import Meter
from runwake.churn.versions import Sections, recent_versions
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_schemas import encode
from runwake_watcher.decode.decoder import Decoder, Lines, decode_metadata
from runwake_watcher.engines import built_in_schedulers
from runwake_watcher.engines.contract import AnyEngine
from runwake_watcher.publish.differ import Differ
from runwake_watcher.publish.diffing import Differs
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory import Inventory
from runwake_watcher.watch.probes import served_verbs
from runwake_watcher.watch.requests import WATCH_SECONDS, open_watch, pages

RETRY_SECONDS = 1

_SECTIONS = Decoder(Sections)


class Unread(Struct):
    """What the report lacks, and why. A null namespace means all of them."""

    resource: str
    namespace: str | None
    cause: str


class Sampler:
    """Feeds one meter. After a `list` that succeeded, `watch` runs until it is cancelled."""

    def __init__(self, kubernetes: Kubernetes, meter: Meter, namespace: str | None) -> None:
        self.meter = meter
        self.namespace = namespace
        self.fault: str | None = None
        self._kubernetes = kubernetes
        self._path = meter.resource.path(namespace)
        self._revision = ""
        self._listed_at = 0.0

    async def list(self) -> None:
        missing, began = set(self.meter.objects), monotonic()
        async for page in pages(self._kubernetes, self._path, None, decode=_SECTIONS.page):
            missing.difference_update(map(self.meter.listed, page.items or ()))
        self._listed_at, self._revision = began, page.metadata.resource_version
        for uid in missing:
            self.meter.forget(uid)

    async def watch(self) -> None:
        # A watch starts at its list's revision, so it also yields the writes made since then.
        started_at = self._listed_at
        try:
            while True:
                try:
                    if not self._revision:
                        await self.list()
                    await self._read_watch()
                except (OutageError, ValueError) as error:
                    code = _code(error)
                    if code in (403, 404):
                        self.fault = "no permission to watch, so writes are not counted"
                        return
                    self.fault = "the watch was interrupted, so writes may be missing"
                    if code == 410:
                        self._revision = ""
                await asyncio.sleep(RETRY_SECONDS)
        finally:
            self.meter.seconds = monotonic() - started_at

    async def _read_watch(self) -> None:
        lines, after = Lines(), self._revision
        async with open_watch(self._kubernetes, self._path, None, after, WATCH_SECONDS) as response:
            async for chunk in response.content.iter_any():
                for line in lines.feed(chunk):
                    self._count(line)

    def _count(self, line: bytes | memoryview) -> None:
        notice = _SECTIONS.notice(line)
        if notice.type == "ERROR":
            raise RefusedError(self._kubernetes.server, notice.object)
        if notice.type == "BOOKMARK":
            self._revision = decode_metadata(encode(notice.object)).resource_version
        else:
            count = self.meter.deleted if notice.type == "DELETED" else self.meter.written
            self._revision = count(notice.object)


class Measurement:
    def __init__(self, kubernetes: Kubernetes, engines: Sequence[AnyEngine]) -> None:
        self._kubernetes = kubernetes
        inventory = Inventory("churn")
        inventory.header.partitions = 1
        self._differs = Differs(EventBuffer(inventory), engines, built_in_schedulers()).all
        self._versions = recent_versions()
        self.listed = False
        self._samplers: list[Sampler] = []
        self._unlisted: list[Unread] = []

    @property
    def meters(self) -> list[Meter]:
        return [sampler.meter for sampler in self._samplers]

    @property
    def unread(self) -> list[Unread]:
        return self._unlisted + [
            Unread(each.meter.resource.name, each.namespace, each.fault)
            for each in self._samplers
            if each.fault
        ]

    async def run(
        self, namespaces: Sequence[str], seconds: float, progress: Callable[[int, int], None]
    ) -> None:
        """Once `listed`, the meters hold a result even if this is cancelled."""
        async with self._kubernetes:
            await self._list_all(namespaces)
            self.listed = True
            async with asyncio.TaskGroup() as group:
                watches = [group.create_task(sampler.watch()) for sampler in self._samplers]
                end = monotonic() + seconds
                while (left := end - monotonic()) > 0:
                    progress(round(seconds - left), round(seconds))
                    await asyncio.sleep(min(left, 1))
                for watch in watches:
                    watch.cancel()

    async def _list_all(self, namespaces: Sequence[str]) -> None:
        """With no namespaces: the whole cluster, or else the context's own namespace."""
        for differ in self._differs:
            for namespace in namespaces:
                await self._list(differ, namespace)
            if not namespaces and not await self._list(differ, None):
                await self._list(differ, self._kubernetes.own_namespace)
        if not self._samplers:
            where = ", ".join(namespaces) or f"the cluster or in {self._kubernetes.own_namespace}"
            raise UserError(
                f"this kubeconfig may list no runs, schedules, pods or volume claims in {where}; "
                "name a namespace that it may read with --namespace"
            )

    async def _list(self, differ: Differ, namespace: str | None) -> bool:
        """Returns False if that was forbidden."""
        sampler = Sampler(self._kubernetes, Meter(differ, self._versions), namespace)
        try:
            await sampler.list()
            self._samplers.append(sampler)
        except RefusedError as error:
            if error.status.code not in (403, 404):
                raise
            # Authorization comes first, so a resource that is not installed can answer 403 too.
            if error.status.code == 403 and await served_verbs(self._kubernetes, differ.resource):
                name = differ.resource.name
                self._unlisted.append(Unread(name, namespace, "no permission to list"))
                return False
        except ValueError as error:
            raise OutageError(
                self._kubernetes.server, "its answer is no list of objects"
            ) from error
        return True


def _code(error: Exception) -> int | None:
    return error.status.code if isinstance(error, RefusedError) else None
