"""What a failed list or watch means. No error ever counts as a deletion."""

import asyncio
import contextlib
import random
from datetime import UTC, datetime
from typing import Literal

import msgspec

from runwake_runtime.bugs import report_bug
from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_runtime.logs import log
from runwake_watcher import metrics
from runwake_watcher.masking import safe_text
from runwake_watcher.publish.publisher import Publisher
from runwake_watcher.watch.coverage import Reporter
from runwake_watcher.watch.probes import served_verbs
from runwake_watcher.watch.progress import RESOURCE_REMOVED, Progress

LONGEST_BACKOFF_SECONDS = 5
# An API server that is starting answers 403 and 404 for a moment.
UNREADABLE_SECONDS = 8


class WatchErrors:
    def __init__(
        self, progress: Progress, kubernetes: Kubernetes, publisher: Publisher, reporter: Reporter
    ) -> None:
        scope = progress.scope
        self._scope, self._resource, self._progress = scope, scope.differ.resource, progress
        self._kubernetes, self._publisher, self._reporter = kubernetes, publisher, reporter
        self._unreadable_since: float | None = None
        self.failures = 0

    def watching(self) -> None:
        self._unreadable_since = None
        self._set_status("watching")

    async def note(self, error: Exception) -> float:
        """Returns the seconds for which the server wants to be left alone."""
        refusal = error if isinstance(error, RefusedError) else None
        code = refusal.status.code if refusal else None
        # An answer that is no JSON, as from a proxy, may also pass by itself.
        if not isinstance(error, OutageError | msgspec.DecodeError):
            report_bug("watch", error, resource=self._resource.name)
            self._reporter.readiness.fail("watch")
            self._set_status("unreachable", error)
        elif code in (403, 404):
            await self._note_unreadable(code, error)
        else:
            metrics.FAULTS.labels(self._resource.name, str(code or "connection")).inc()
            if code == 410:
                # In a first list it is the page token that expired, and nothing was missed.
                if not self._progress.first_list:
                    self._progress.interrupt("checkpoint_expired")
            elif self.failures and self._progress.watch.status != "absent":
                self._set_status("unreachable", error)
        return refusal.retry_after if refusal else 0

    async def _note_unreadable(self, code: int, error: Exception) -> None:
        forbidden = code == 403
        # Authorization comes first, so a resource that does not exist can also answer 403.
        with contextlib.suppress(OutageError, ValueError):
            forbidden = forbidden and bool(await served_verbs(self._kubernetes, self._resource))
        self._set_status("forbidden" if forbidden else "absent", error)
        if not forbidden and self._progress.first_list:
            # The resource does not exist yet, so any object that it gets is new and no backfill.
            self._progress.complete_until(datetime.now(UTC))
            self._progress.interrupt(RESOURCE_REMOVED)
        now = asyncio.get_running_loop().time()
        self._unreadable_since = self._unreadable_since or now
        lasting = now - self._unreadable_since >= UNREADABLE_SECONDS
        if lasting or not self._progress.checkpoint.revision:
            self._progress.seen_until = datetime.now(UTC)
        if lasting:
            reason = "forbidden" if forbidden else RESOURCE_REMOVED
            self._scope.differ.buffer.untrack_all(self._scope.objects(), reason)
            if not self._progress.first_list:
                self._progress.interrupt(reason)
            if self._progress.checkpoint.restate:
                self._progress.listed_at, self._progress.unread = None, reason
            await self._publisher.offer()

    def _set_status(
        self,
        status: Literal["watching", "absent", "forbidden", "unreachable"],
        error: Exception | None = None,
    ) -> None:
        if status == self._progress.watch.status:
            return
        where = {"resource": self._resource.name, "namespace": self._scope.namespace}
        if status == "watching":
            log.info("watching", **where)
        elif status != "absent" or self._progress.watch.status != "starting":
            log.warning(f"resource is {status}", cause=safe_text(str(error)), **where)
        self._reporter.set_status(self._progress.watch, status)

    async def back_off(self, at_least: float) -> None:
        longest = min(0.1 * 2 ** min(self.failures, 10), LONGEST_BACKOFF_SECONDS)
        if self._progress.watch.status == "absent":
            longest = LONGEST_BACKOFF_SECONDS
        self.failures += 1
        await asyncio.sleep(max(at_least, random.uniform(0.75, 1) * longest))
