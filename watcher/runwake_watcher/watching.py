"""The state machine for one resource and scope: list, watch, resume, and list again on 410.

A deletion is published only if it was seen, or if a complete list of the same cluster lacks the
object.
"""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime

import aiohttp

from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes import Kubernetes, RefusedError
from runwake_schemas import Gap
from runwake_watcher import metrics
from runwake_watcher.completeness import Completeness
from runwake_watcher.coverage import Reporter
from runwake_watcher.decoding import Lines, decode_page
from runwake_watcher.identity import REVISION_WENT_BACK, ContinuityError, confirm_cluster
from runwake_watcher.objects import Metadata
from runwake_watcher.probing import is_being_removed, is_gone
from runwake_watcher.progress import RESOURCE_REMOVED, Progress
from runwake_watcher.publishing import Publisher
from runwake_watcher.recovering import Recovery
from runwake_watcher.restoring import LEFT_SELECTOR
from runwake_watcher.scopes import Scope

# The server ends each watch after this long, so a longer silence is a dead connection.
WATCH_SECONDS = 25
SILENCE_SECONDS = WATCH_SECONDS + 5
PAGE_BYTES = 2**21
SMALL_READ_BYTES = 2**17
REST_SECONDS = 0.12
READING_SECONDS = 0.015


@dataclass
class Listing:
    """`missing` holds the known uids that the pages so far did not have."""

    missing: set[str] | None = None
    next_page: str | None = None
    limit: int = 20
    began: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass
class Resuming:
    """There is a checkpoint, but the server may no longer be the one that gave it."""


@dataclass
class Watching:
    """The checkpoint's revision holds."""


State = Listing | Resuming | Watching


class Follower:
    def __init__(
        self, scope: Scope, kubernetes: Kubernetes, publisher: Publisher, reporter: Reporter
    ) -> None:
        self._scope, self._recorder = scope, scope.recorder
        self._journal, self._memory = scope.recorder.journal, scope.recorder.journal.memory
        self._resource = scope.recorder.resource
        self._path = self._resource.path(scope.namespace)
        self._kubernetes, self._publisher, self._reporter = kubernetes, publisher, reporter
        self._progress = Progress(scope)
        self._recovery = Recovery(scope, self._progress, kubernetes, publisher, reporter)
        self._checkpoint, self.watch = self._progress.checkpoint, self._progress.watch
        self._removing: bool | None = None

    async def run(self) -> None:
        state = self._restart()
        while True:
            try:
                state = await self.step(state)
            except (OutageError, ValueError) as error:
                await self._recovery.after(error)
                state = self._restart()

    def _restart(self) -> State:
        checkpoint = self._checkpoint
        return Resuming() if checkpoint.revision and not checkpoint.broken else Listing()

    async def step(self, state: State) -> State:
        match state:
            case Listing():
                return await self._list_page(state)
            case Resuming():
                page = decode_page(await self._kubernetes.call("GET", self._path, {"limit": 1}))
                await self._confirm_continuity(page.metadata.resource_version)
                return Watching()
            case Watching():
                return await self._watch()

    async def _confirm_continuity(self, revision: str) -> None:
        await confirm_cluster(self._kubernetes, self._memory.header)
        if int(revision) < self._checkpoint.revision:
            raise ContinuityError(REVISION_WENT_BACK)

    async def _list_page(self, state: Listing) -> State:
        query = {
            "limit": state.limit,
            "continue": state.next_page,
            "labelSelector": self._scope.selector,
        }
        body = await self._kubernetes.call("GET", self._path, query)
        page = decode_page(body)
        revision, items = page.metadata.resource_version, page.items or []
        missing = state.missing
        if missing is None:
            await self._confirm_continuity(revision)
            missing = {uid for _, uid, _ in self._scope.objects()}
        self._journal.begin(backfill=self._progress.first_list)
        for item in items:
            source = self._recorder.decoder.item(item)
            missing.discard(source.metadata.uid)
            self._recorder.record(source, revision, False)
        await self._publisher.offer()
        if page.metadata.next_page:
            limit = PAGE_BYTES * len(items) // len(body) if items else state.limit
            return Listing(missing, page.metadata.next_page, min(max(limit, 5), 1000), state.began)
        await self._finish_list(missing, revision, state.began)
        return Watching()

    async def _finish_list(self, missing: set[str], revision: str, began: datetime) -> None:
        for uid in sorted(missing):
            if await self._confirm_deletion(uid, revision):
                self._journal.begin()
                self._journal.vanish(self._recorder.key, uid, revision)
            await self._publisher.offer()
        self._journal.begin()
        checkpoint = self._checkpoint
        if checkpoint.broken and checkpoint.observed_at:
            self._reporter.gap(
                Gap(
                    resource=self._resource.name,
                    namespace=self._scope.namespace,
                    reason=checkpoint.broken,
                    since=checkpoint.complete_at or checkpoint.observed_at,
                    until=self._journal.now,
                )
            )
        checkpoint.broken, checkpoint.complete_at, self._progress.first_list = None, began, False
        self._progress.advance(revision)
        metrics.LISTS.labels(self._resource.name).inc()
        await self._publisher.offer()

    async def _confirm_deletion(self, uid: str, revision: str) -> bool:
        """Under a selector an object may only have lost a label; then it becomes untracked."""
        entry = self._recorder.entries.get(uid)
        if not self._scope.selector or entry is None:
            return True
        gone = await is_gone(self._kubernetes, self._resource, uid, entry)
        self._journal.begin()
        if not gone:
            self._journal.untrack(self._recorder.key, uid, LEFT_SELECTOR, revision)
            self._memory.forget(self._recorder.key, uid)
        return gone

    async def _watch(self) -> State:
        query = {
            "watch": "true",
            "resourceVersion": self._checkpoint.revision,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
            "labelSelector": self._scope.selector,
        }
        clock = asyncio.get_running_loop().time
        opened_at, lines = clock(), Lines()
        began, seen = datetime.now(UTC), Completeness(self._checkpoint.complete_at)
        async with self._kubernetes.open(
            "GET", self._path, query, read_seconds=SILENCE_SECONDS
        ) as response:
            self._recovery.watching()
            async for chunk in response.content.iter_any():
                await self._read(lines, chunk)
                seen.read(self._journal.now, emptied=len(chunk) < SMALL_READ_BYTES)
                self._checkpoint.complete_at = seen.until
                self._recovery.failures = 0
                await self._publisher.offer()
                if len(chunk) < SMALL_READ_BYTES:
                    await self._rest(response)
        if clock() - opened_at >= WATCH_SECONDS - 1:
            seen.reach(began)
            self._checkpoint.complete_at = seen.until
            self._journal.begin()
            self._progress.advance(self._checkpoint.revision)
            return Listing() if self._checkpoint.broken else Watching()
        await self._recovery.back_off(0)
        return self._restart()

    async def _read(self, lines: Lines, chunk: bytes) -> None:
        journal, decode, record = (
            self._journal,
            self._recorder.decoder.notice,
            self._recorder.record,
        )
        traffic = metrics.TRAFFIC[self._resource.name]
        doubtful = self._recorder.subject == "run"
        revision = self._removing = None
        journal.begin()
        try:
            for line in lines.feed(chunk):
                notice = decode(line)
                action, source = notice.type, notice.object
                if action == "ERROR":
                    raise RefusedError(self._kubernetes.server, source)
                metadata = source.metadata
                if action != "BOOKMARK":
                    counts, deleted = traffic[metadata.namespace], action == "DELETED"
                    counts.updates += 1
                    counts.size += len(line)
                    if not (deleted and doubtful) or await self._is_deletion(metadata, revision):
                        before = journal.waiting
                        record(source, metadata.resource_version, deleted)
                        counts.unchanged += journal.waiting == before
                revision = metadata.resource_version
        finally:
            if revision:
                self._progress.advance(revision)

    async def _is_deletion(self, metadata: Metadata, revision_before: str | None) -> bool:
        """A run's DELETED may also mean that it left the selector, or that its CRD is going."""
        uid, revision = metadata.uid, metadata.resource_version
        entry = self._recorder.entries.get(uid)
        # A commit may happen during a request, and must not hold events past its checkpoint.
        if revision_before:
            self._progress.advance(revision_before)
        if entry and not entry.ending and "." in self._resource.group:
            if self._removing is None:
                self._removing = await is_being_removed(
                    self._kubernetes, self._resource, self._path
                )
                self._journal.begin()
            if self._removing:
                self._journal.untrack(self._recorder.key, uid, RESOURCE_REMOVED, revision)
                self._progress.interrupt(RESOURCE_REMOVED)
                return False
        return await self._confirm_deletion(uid, revision)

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
