"""Tells the log what the watcher can see, and how whole and how current the log is.

A report names every watch, and goes out once a minute and when a watch's status changes. A pulse
is small, and goes out every few seconds.
"""

import asyncio
import contextlib
from collections import Counter
from typing import get_args, get_type_hints

from runwake_runtime.health import Readiness
from runwake_runtime.logs import log
from runwake_schemas import Coverage, Gap, Pulse, Watch
from runwake_watcher import metrics
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.publisher import Publisher
from runwake_watcher.watch.statement import Statement

REPORT_SECONDS = 60
PULSE_SECONDS = 5
# Watches mostly change together, as when the API server restarts.
GATHERING_SECONDS = 0.5
STATUSES = get_args(get_type_hints(Watch)["status"])


class Reporter:
    def __init__(
        self, buffer: EventBuffer, publisher: Publisher, readiness: Readiness, statement: Statement
    ) -> None:
        self._buffer, self._publisher, self.readiness = buffer, publisher, readiness
        self._statement = statement
        self.scopes = tuple(each.scope for each in statement.progress)
        self._watches = tuple(each.watch for each in statement.progress)
        self._changed = asyncio.Event()

    def changed(self) -> None:
        """Call when a watch's status has changed, or it has been listed."""
        counts = Counter(watch.status for watch in self._watches)
        for status in STATUSES:
            metrics.WATCHES.labels(status).set(counts[status])
        if counts["starting"] or counts["unreachable"]:
            self.readiness.complain("kubernetes", "not every resource is being read")
        else:
            self.readiness.clear("kubernetes")
        if not counts["starting"]:
            self._changed.set()

    def gap(self, gap: Gap) -> None:
        log.warning("gap in observation", resource=gap.resource, reason=gap.reason)
        metrics.GAPS.labels(gap.resource, gap.reason).inc()
        self._report(gap)

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        reported_at = clock()
        if self._statement.is_open:
            self.readiness.complain("statement", "not every object is in the log yet")
        self._write_pulse(Pulse(first=self._buffer.inventory.header.reported_at is None))
        self.changed()
        await self._publisher.offer()
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), PULSE_SECONDS - GATHERING_SECONDS)
            if self._changed.is_set() or clock() - reported_at >= REPORT_SECONDS:
                self._changed.clear()
                self._report(None)
                reported_at = clock()
            await self._pulse()
            metrics.forget_idle_traffic()
            await asyncio.sleep(GATHERING_SECONDS)

    def _report(self, gap: Gap | None) -> None:
        partitions = self._buffer.inventory.header.partitions
        self._buffer.report(Coverage(partitions=partitions, watches=self._watches, gap=gap))

    async def _pulse(self) -> None:
        statement = self._statement
        times = [
            each.seen_until for each in statement.progress if each.scope.differ.subject == "run"
        ]
        whole = statement.call_roll()
        # A pulse gives the offsets of what came before it, so that must be committed first.
        await self._publisher.flush()
        if whole:
            statement.close()
        self._write_pulse(Pulse(seen_until=min(filter(None, times)) if all(times) else None))
        await self._publisher.flush()
        if not statement.is_open:
            self.readiness.clear("statement")

    def _write_pulse(self, pulse: Pulse) -> None:
        header = self._buffer.inventory.header
        pulse.statement = tuple((each.first, each.last) for each in header.statement)
        pulse.written = tuple(header.log_offsets.get(n, 0) for n in range(header.partitions))
        self._buffer.pulse(pulse)
