"""A complete list of one scope, held against the inventory.

An object counts as deleted only if a complete list of the same cluster lacks it.
"""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from runwake_runtime.kubernetes.client import Kubernetes
from runwake_schemas import CLUSTER_REPLACED, LEFT_SELECTOR, Gap
from runwake_watcher import metrics
from runwake_watcher.decode.decoder import ListPage
from runwake_watcher.decode.kubernetes_types import Metadata
from runwake_watcher.publish.inventory import UNSENT
from runwake_watcher.publish.publisher import Publisher
from runwake_watcher.watch.cluster_identity import HISTORY_REWRITTEN
from runwake_watcher.watch.coverage import Reporter
from runwake_watcher.watch.progress import Progress
from runwake_watcher.watch.requests import METADATA_ONLY, pages


class Lister:
    """Makes one list, and is then dropped."""

    def __init__(
        self, progress: Progress, kubernetes: Kubernetes, publisher: Publisher, reporter: Reporter
    ) -> None:
        self._progress, self._checkpoint = progress, progress.checkpoint
        self._scope = progress.scope
        self._kubernetes, self._publisher, self._reporter = kubernetes, publisher, reporter
        self._differ, self._buffer = self._scope.differ, self._scope.differ.buffer
        self._path = self._differ.resource.path(self._scope.namespace)
        self._restating = self._checkpoint.restate or progress.first_list
        self._missing: set[str] = set()
        self._witness: tuple[str, int] | None = None
        self._found_news = False

    async def run(self, reach: Callable[[int], Awaitable[None]]) -> None:
        """`reach` is given the list's revision before any of the list is used."""
        progress, began, revision = self._progress, datetime.now(UTC), None
        progress.listed_at = progress.unread = None
        progress.passed_over.clear()
        selector, decode = self._scope.selector, self._differ.decoder.page
        async for page in pages(self._kubernetes, self._path, selector, decode=decode):
            if revision is None:
                revision = page.metadata.resource_version
                await reach(int(revision))
                self._missing = {uid for _, uid, _ in self._scope.objects()}
            self._take(page, revision)
            await self._publisher.offer()
        assert revision
        await self._settle_missing(revision)
        self._finish(int(revision), began)
        await self._publisher.offer()

    def _take(self, page: ListPage[Any], revision: str) -> None:
        buffer, differ = self._buffer, self._differ
        buffer.begin()
        buffer.restated, before = self._restating, buffer.waiting
        differ.late = differ.subject == "run"
        for source in page.items or ():
            metadata, uid = source.metadata, source.metadata.uid
            self._missing.discard(uid)
            written_at = int(metadata.resource_version)
            if self._witness is None or written_at > self._witness[1]:
                self._witness = uid, written_at
            if self._restating:
                buffer.backfill = self._may_be_old(metadata)
                if entry := differ.entries.get(uid):
                    entry.fingerprint = UNSENT
            differ.diff(source, revision, False)
            if uid not in differ.entries:
                self._progress.pass_over(uid, differ.likely_run(metadata))
        self._found_news |= not self._restating and buffer.waiting > before

    def _may_be_old(self, metadata: Metadata) -> bool:
        """What was created since the scope was last seen is news to every reader."""
        checkpoint, created = self._checkpoint, metadata.creation_timestamp
        last_seen = checkpoint.complete_at or checkpoint.observed_at
        if checkpoint.broken == CLUSTER_REPLACED or not (last_seen and created):
            return True
        # Kubernetes gives whole seconds.
        return created < last_seen.replace(microsecond=0)

    async def _settle_missing(self, revision: str) -> None:
        """Under a selector an object may only have lost a label; then it becomes untracked."""
        buffer, differ = self._buffer, self._differ
        unselected = set()
        if self._scope.selector:
            async for page in pages(self._kubernetes, self._path, None, METADATA_ONLY):
                unselected |= {differ.decoder.item(each).metadata.uid for each in page.items or ()}
            unselected -= differ.entries.keys() - self._missing
        for uid in unselected:
            self._progress.pass_over(uid, uid)
        for uid in sorted(self._missing):
            buffer.begin()
            if uid in unselected:
                buffer.untrack(differ.key, uid, LEFT_SELECTOR, revision)
                buffer.inventory.forget(differ.key, uid)
            else:
                buffer.vanish(differ.key, uid, revision)
            await self._publisher.offer()

    def _finish(self, revision: int, began: datetime) -> None:
        progress, checkpoint = self._progress, self._checkpoint
        self._buffer.begin()
        # A watch that had caught up with the list leaves it nothing new to show.
        surprised = progress.can_resume and (self._found_news or bool(self._missing))
        if checkpoint.broken and checkpoint.observed_at:
            self._report_gap(checkpoint.broken, checkpoint.complete_at or checkpoint.observed_at)
        elif surprised:
            self._report_gap(HISTORY_REWRITTEN, None)
        if self._restating or checkpoint.broken:
            progress.listed_at = revision
        else:
            progress.passed_over.clear()
        checkpoint.broken, checkpoint.doubted, checkpoint.witness = None, False, self._witness
        progress.complete_until(began)
        progress.advance(revision)
        metrics.LISTS.labels(self._differ.resource.name).inc()
        if self._restating:
            self._reporter.changed()

    def _report_gap(self, reason: str, since: datetime | None) -> None:
        resource, namespace = self._differ.resource.name, self._scope.namespace
        now = self._buffer.now
        self._reporter.gap(
            Gap(resource=resource, namespace=namespace, reason=reason, since=since, until=now)
        )
