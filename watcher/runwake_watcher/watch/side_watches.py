"""Watches of what only adds detail: Warning Events, links between runs and pods, and namespaces.

Nothing is inferred from what they miss. So they keep no checkpoint, record no gap, and leave the
record whole if they are forbidden.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import msgspec

from runwake_runtime.bugs import report_bug
from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_runtime.logs import log
from runwake_watcher.decode.decoder import Damaged, Decoder, Lines
from runwake_watcher.decode.kubernetes_types import Object
from runwake_watcher.engines.contract import EVENTS, NAMESPACES, Resource
from runwake_watcher.normalize.warnings import KubernetesEvent
from runwake_watcher.publish.diffing import Differs
from runwake_watcher.publish.publisher import Publisher
from runwake_watcher.watch.requests import open_watch, pages
from runwake_watcher.watch.statement import Statement

WATCH_SECONDS = 240
RETRY_SECONDS = 5
WARNING_SECONDS = 1


@dataclass
class SideWatch:
    """`take` gets every version of every object, a deleted one's last included."""

    resource: Resource
    namespace: str | None
    decoder: Decoder
    take: Callable[[Any], None]
    fields: str | None = None
    revision: str | None = field(default=None, init=False)
    forbidden: bool = field(default=False, init=False)

    async def run(self, kubernetes: Kubernetes, publisher: Publisher, differs: Differs) -> NoReturn:
        while True:
            try:
                await self._follow(kubernetes, publisher, differs)
            except RefusedError as error:
                self._note_refusal(error.status.code)
            except (OutageError, msgspec.DecodeError):
                pass  # The watches of runs and pods report an outage.
            except Exception as error:
                report_bug("watch", error, resource=self.resource.name)
            await asyncio.sleep(RETRY_SECONDS)

    async def _follow(self, kubernetes: Kubernetes, publisher: Publisher, differs: Differs) -> None:
        path, buffer = self.resource.path(self.namespace), differs.pods.buffer
        if self.revision is None:
            async for page in pages(kubernetes, path, None, fields=self.fields):
                buffer.begin()
                for item in page.items or ():
                    self._take(self.decoder.item(item))
                await publisher.offer()
            self.revision, self.forbidden = page.metadata.resource_version, False
        lines = Lines()
        watch = open_watch(kubernetes, path, None, self.revision, WATCH_SECONDS, self.fields)
        async with watch as response:
            async for chunk in response.content.iter_any():
                buffer.begin()
                for notice in map(self.decoder.notice, lines.feed(chunk)):
                    if notice.type == "ERROR":
                        raise RefusedError(kubernetes.server, notice.object)
                    if notice.type != "BOOKMARK":
                        self._take(notice.object)
                    self.revision = notice.object.metadata.resource_version
                await publisher.offer()

    def _take(self, source: Any) -> None:
        if type(source) is not Damaged:
            self.take(source)

    def _note_refusal(self, code: int) -> None:
        self.revision = None
        if code == 403 and not self.forbidden:
            log.info("going on without", resource=self.resource.name, namespace=self.namespace)
        self.forbidden = code == 403


def plan_side_watches(differs: Differs, namespaces: Sequence[str]) -> list[SideWatch]:
    events, objects = Decoder(KubernetesEvent), Decoder(Object)
    watches = [] if namespaces else [SideWatch(NAMESPACES, None, objects, differs.take_namespace)]
    for namespace in sorted(set(namespaces)) or [""]:
        watches.append(SideWatch(EVENTS, namespace, events, differs.warnings.take, "type=Warning"))
        for link in differs.pods.link_resources:
            watches.append(SideWatch(link, namespace, objects, differs.pods.take_link))
    return watches


async def keep_publishing_warnings(
    differs: Differs, publisher: Publisher, statement: Statement
) -> NoReturn:
    while True:
        await asyncio.sleep(WARNING_SECONDS)
        # Until the statement is whole, a reader may not know the run or pod.
        if not statement.is_open:
            differs.pods.buffer.begin()
            differs.warnings.publish()
            await publisher.offer()
