"""Tells the log what the watcher can see, and how whole and how current the log is.

A report names every watch, and goes out once a minute and when a watch's status changes. The
larger it is, the longer changes are gathered for it. A gap goes at once, in a report that names no
watch. A pulse is small, and goes out every few seconds.
"""

import asyncio
import contextlib
from collections import Counter
from typing import Any, get_args, get_type_hints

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
REPORTED_WATCHES_PER_SECOND = 400
STATUSES = get_args(get_type_hints(Watch)["status"])


class Reporter:
    def __init__(
        self, buffer: EventBuffer, publisher: Publisher, readiness: Readiness, statement: Statement
    ) -> None:
        self._buffer, self._publisher, self.readiness = buffer, publisher, readiness
        self._statement = statement
        self._watches = tuple(each.watch for each in statement.progress)
        self._counts: Counter[str] = Counter(watch.status for watch in self._watches)
        self._changed = asyncio.Event()

    def set_status(self, watch: Watch, status: Any) -> None:
        self._counts[watch.status] -= 1
        self._counts[status] += 1
        watch.status = status
        self.changed()

    def changed(self) -> None:
        """Call when a watch has been listed."""
        counts = self._counts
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
        self._report((), gap)
        self.changed()

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        allowed = pulsed_at = clock()
        due = allowed + REPORT_SECONDS
        if self._statement.is_open:
            self.readiness.complain("statement", "not every object is in the log yet")
        self._write_pulse(Pulse(first=self._buffer.inventory.header.reported_at is None))
        self.changed()
        await self._publisher.offer()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(pulsed_at + PULSE_SECONDS):
                    await self._changed.wait()
            if clock() >= (allowed if self._changed.is_set() else due):
                self._changed.clear()
                self._report(self._watches)
                due = clock() + REPORT_SECONDS
                allowed = clock() + len(self._watches) / REPORTED_WATCHES_PER_SECOND
            await self._pulse()
            pulsed_at = clock()
            metrics.forget_idle_traffic()
            await asyncio.sleep(min(max(allowed - clock(), GATHERING_SECONDS), PULSE_SECONDS))

    def _report(self, watches: tuple[Watch, ...], gap: Gap | None = None) -> None:
        partitions = self._buffer.inventory.header.partitions
        self._buffer.report(Coverage(partitions=partitions, watches=watches, gap=gap))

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
