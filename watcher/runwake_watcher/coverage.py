"""Tells the log what the watcher can and cannot see: once a minute, and when that changes."""

import asyncio
import contextlib
from collections import Counter
from typing import get_args, get_type_hints

from runwake_runtime.health import Readiness
from runwake_runtime.logs import log
from runwake_schemas import Coverage, Gap, Watch
from runwake_watcher import metrics
from runwake_watcher.journal import Journal
from runwake_watcher.publishing import Publisher

REPORT_SECONDS = 60
STATUSES = get_args(get_type_hints(Watch)["status"])


class Reporter:
    def __init__(self, journal: Journal, publisher: Publisher, readiness: Readiness) -> None:
        self.watches: list[Watch] = []
        self._journal = journal
        self._publisher = publisher
        self._readiness = readiness
        self._changed = asyncio.Event()

    def changed(self) -> None:
        """Call when a watch's status has changed."""
        counts = Counter(watch.status for watch in self.watches)
        for status in STATUSES:
            metrics.WATCHES.labels(status).set(counts[status])
        if counts["starting"] or counts["unreachable"]:
            self._readiness.complain("kubernetes", "not every resource is being read")
        else:
            self._readiness.clear("kubernetes")
        if not counts["starting"]:
            self._changed.set()

    def gap(self, gap: Gap) -> None:
        log.warning("gap in observation", resource=gap.resource, reason=gap.reason)
        metrics.GAPS.labels(gap.resource, gap.reason).inc()
        self._report(gap)

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), REPORT_SECONDS)
            self._changed.clear()
            self._report(None)
            await self._publisher.offer()
            # Watches mostly change together, as when the API server restarts.
            await asyncio.sleep(0.5)

    def _report(self, gap: Gap | None) -> None:
        partitions = self._journal.memory.header.partitions
        self._journal.report(Coverage(partitions=partitions, watches=tuple(self.watches), gap=gap))
