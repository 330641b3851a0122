"""The state machine for one resource and scope: list, watch, resume, and list again on 410.

A deletion is published only if it was seen, or if a complete list of the same cluster lacks the
object.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from enum import Enum, auto

import aiohttp

from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_schemas import LEFT_SELECTOR
from runwake_watcher import metrics
from runwake_watcher.decode.decoder import Lines, decode_page
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.publish.publisher import Publisher
from runwake_watcher.watch.cluster_identity import (
    REVISION_WENT_BACK,
    ClusterCheck,
    ContinuityError,
)
from runwake_watcher.watch.completeness import Completeness
from runwake_watcher.watch.coverage import Reporter
from runwake_watcher.watch.errors import WatchErrors
from runwake_watcher.watch.listing import Lister
from runwake_watcher.watch.probes import is_being_removed, is_gone, proves_history
from runwake_watcher.watch.progress import RESOURCE_REMOVED, Progress
from runwake_watcher.watch.requests import WATCH_SECONDS, open_watch

# Only its end proves that a quiet watch was alive, and `runs wait` needs that proof soon.
RUN_WATCH_SECONDS = 5
CATCH_UP_SECONDS = 1
SMALL_READ_BYTES = 2**17
REST_SECONDS = 0.12
READING_SECONDS = 0.015
# A healthy watch of runs is known to be complete up to about 11 seconds ago.
LATE = timedelta(seconds=20)


class State(Enum):
    LISTING = auto()
    RESUMING = auto()
    """There is a checkpoint, but the server may no longer be the one that gave it."""
    WATCHING = auto()
    """The checkpoint's revision holds."""


class ResourceWatch:
    def __init__(
        self,
        progress: Progress,
        kubernetes: Kubernetes,
        publisher: Publisher,
        reporter: Reporter,
        cluster: ClusterCheck,
    ) -> None:
        self._cluster = cluster
        self._progress, self._checkpoint = progress, progress.checkpoint
        self._scope = progress.scope
        self._differ, self._buffer = self._scope.differ, self._scope.differ.buffer
        self._resource = self._differ.resource
        self._path = self._resource.path(self._scope.namespace)
        self._kubernetes, self._publisher, self._reporter = kubernetes, publisher, reporter
        self._errors = WatchErrors(progress, kubernetes, publisher, reporter)
        self._seconds = RUN_WATCH_SECONDS if self._differ.subject == "run" else WATCH_SECONDS
        self._removing: bool | None = None
        self._opened_at = 0.0

    async def run(self) -> None:
        state = self._restart()
        while True:
            try:
                state = await self.step(state)
                continue
            except ContinuityError:
                raise
            except Exception as error:
                at_least = await self._errors.note(error)
            # Outside the handler, as the error holds on to its connection's memory.
            await self._errors.back_off(at_least)
            state = self._restart()

    def _restart(self) -> State:
        must_list = self._checkpoint.doubted or self._progress.owes_statement
        return State.RESUMING if self._progress.can_resume and not must_list else State.LISTING

    async def step(self, state: State) -> State:
        match state:
            case State.LISTING:
                lister = Lister(self._progress, self._kubernetes, self._publisher, self._reporter)
                await lister.run(self._catch_up)
                return State.WATCHING
            case State.RESUMING:
                return await self._resume()
            case State.WATCHING:
                return await self._watch()

    async def _confirm_continuity(self, revision: int) -> None:
        await self._cluster.confirm()
        if revision < self._checkpoint.revision:
            raise ContinuityError(REVISION_WENT_BACK)

    async def _resume(self) -> State:
        page = decode_page(await self._kubernetes.call("GET", self._path, {"limit": 1}))
        await self._confirm_continuity(int(page.metadata.resource_version))
        if not (page.items or self._scope.objects()):
            return State.WATCHING
        if witness := self._checkpoint.witness:
            async with self._open(witness[1] - 1, CATCH_UP_SECONDS) as response:
                if await proves_history(response, self._differ.decoder, self._checkpoint):
                    return State.WATCHING
        self._checkpoint.doubted = True
        self._progress.save()
        return State.LISTING

    async def _catch_up(self, revision: int) -> None:
        """Watch up to a list's revision, so that a list in place of a resumption misses nothing."""
        await self._confirm_continuity(revision)
        reached = -1
        while self._progress.can_resume and reached < self._checkpoint.revision < revision:
            reached = self._checkpoint.revision
            if await self._stream(CATCH_UP_SECONDS, Completeness(None), revision):
                return

    async def _watch(self) -> State:
        began, seen = datetime.now(UTC), Completeness(self._checkpoint.complete_at)
        await self._stream(self._seconds, seen)
        # A watch that did not end on time may have lost its server, so check before resuming.
        if abs(asyncio.get_running_loop().time() - self._opened_at - self._seconds) > 1:
            await self._errors.back_off(0)
            return self._restart()
        seen.end(began, began + timedelta(seconds=self._seconds))
        self._progress.complete_until(seen.until)
        self._buffer.begin()
        self._progress.advance(self._checkpoint.revision)
        return State.LISTING if self._checkpoint.broken else State.WATCHING

    async def _stream(self, seconds: int, seen: Completeness, until: int | None = None) -> bool:
        """One connection. Returns whether it was left at a notice that is newer than `until`."""
        lines = Lines()
        async with self._open(self._checkpoint.revision, seconds) as response:
            async for chunk in response.content.iter_any():
                if await self._read(lines, chunk, until):
                    return True
                if until is None:
                    seen.read(self._buffer.now, emptied=len(chunk) < SMALL_READ_BYTES)
                    self._progress.complete_until(seen.until)
                self._errors.failures = 0
                await self._publisher.offer()
                if len(chunk) < SMALL_READ_BYTES:
                    await self._rest(response)
        return False

    @contextlib.asynccontextmanager
    async def _open(self, after: int, seconds: int) -> AsyncIterator[aiohttp.ClientResponse]:
        selector = self._scope.selector
        async with open_watch(self._kubernetes, self._path, selector, after, seconds) as response:
            self._opened_at = asyncio.get_running_loop().time()
            self._errors.watching()
            yield response

    async def _read(self, lines: Lines, chunk: bytes, until: int | None) -> bool:
        buffer, decode, diff = (
            self._buffer,
            self._differ.decoder.notice,
            self._differ.diff,
        )
        traffic = metrics.TRAFFIC[self._resource.name]
        doubtful = self._differ.subject == "run"
        self._removing = None
        last: Metadata | None = None
        buffer.begin()
        seen_until = self._checkpoint.complete_at
        late = doubtful and seen_until is not None and buffer.now - seen_until > LATE
        try:
            for line in lines.feed(chunk):
                notice = decode(line)
                action, source = notice.type, notice.object
                if action == "ERROR":
                    raise RefusedError(self._kubernetes.server, source)
                metadata = source.metadata
                if until and int(metadata.resource_version) > until:
                    return True
                if action == "BOOKMARK":
                    self._advance_past(last)
                else:
                    counts, deleted = traffic[metadata.namespace], action == "DELETED"
                    counts.updates += 1
                    counts.size += len(line)
                    if not (deleted and doubtful) or await self._is_deletion(metadata, last):
                        before, self._differ.late = buffer.waiting, late
                        diff(source, metadata.resource_version, deleted)
                        counts.unchanged += buffer.waiting == before
                last = metadata
        finally:
            self._advance_past(last)
        return False

    def _advance_past(self, last: Metadata | None) -> None:
        if last:
            # A bookmark has no uid.
            if last.uid:
                self._checkpoint.witness = last.uid, int(last.resource_version)
            self._progress.advance(last.resource_version)

    async def _is_deletion(self, metadata: Metadata, notice_before: Metadata | None) -> bool:
        """A run's DELETED may also mean that it left the selector, or that its CRD is going."""
        buffer, key = self._buffer, self._differ.key
        uid, revision = metadata.uid, metadata.resource_version
        entry = self._differ.entries.get(uid)
        if entry is None:
            return True
        # A commit may happen during a request, and must not hold events past its checkpoint.
        self._advance_past(notice_before)
        if not entry.ending and "." in self._resource.group:
            if self._removing is None:
                self._removing = await is_being_removed(
                    self._kubernetes, self._resource, self._path
                )
                buffer.begin()
            if self._removing:
                buffer.untrack(key, uid, RESOURCE_REMOVED, revision)
                self._progress.interrupt(RESOURCE_REMOVED)
                return False
        if not self._scope.selector:
            return True
        gone = await is_gone(self._kubernetes, self._resource, uid, entry)
        buffer.begin()
        if not gone:
            buffer.untrack(key, uid, LEFT_SELECTOR, revision)
            buffer.inventory.forget(key, uid)
            if self._progress.listed_at is not None:
                self._progress.pass_over(uid, uid)
        return gone

    async def _rest(self, response: aiohttp.ClientResponse) -> None:
        """Let updates gather in the socket while no commit is due: waking up is the main cost."""
        seconds = min(self._publisher.idle_seconds() - READING_SECONDS, REST_SECONDS)
        transport = response.connection.transport if response.connection else None
        if seconds > READING_SECONDS and transport and transport.is_reading():
            transport.pause_reading()
            try:
                await asyncio.sleep(seconds)
            finally:
                if not transport.is_closing():
                    transport.resume_reading()
