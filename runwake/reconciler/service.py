"""Follows the log for deleted Workflows, and sweeps for whatever that misses."""

import asyncio
import contextlib
import time
from collections import Counter

import tenacity

from runwake.acting import metrics
from runwake.consumer import events
from runwake.consumer.subscription import Subscription
from runwake.reconciler.closing import WORKFLOWS
from runwake.reconciler.sightings import Sighting
from runwake.reconciler.sweeping import CLOSINGS_AT_ONCE, Result, Sweeper, reported
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.groups import committed_offsets
from runwake_runtime.lifecycle import first_to_end, outlast_outages
from runwake_runtime.logs import log
from runwake_schemas import RollCallEvent, RunEvent

FIRST_RETRY_SECONDS = 2


async def sweep_and_tell(sweeper: Sweeper, cap: int) -> Counter[Result]:
    tally = await sweeper.sweep(cap)
    metrics.HELD_BACK.set(tally["held_back"])
    metrics.SWEPT_AT.set_to_current_time()
    log.info("swept", closed=tally["closed"], failed=tally["failed"])
    if tally["held_back"]:
        log.warning(
            "reached the cap; check that this is Kubeflow's cluster, then raise --max-per-sweep",
            held_back=tally["held_back"],
        )
    return tally


class Reconciler:
    def __init__(self, sweeper: Sweeper, kafka: Kafka, cluster: str, group: str) -> None:
        self._sweeper, self._kafka, self._cluster = sweeper, kafka, cluster
        self._group = f"reconcile.{group}"
        self._subscription = Subscription.to(
            "events", self._group, servers=kafka.servers, topic_prefix=kafka.prefix
        )
        self._deleted: asyncio.Queue[RunEvent] = asyncio.Queue(CLOSINGS_AT_ONCE)
        self._look_again = asyncio.Event()
        self._interval_end, self._cap_left = 0.0, 0
        self.readiness = Readiness()

    async def run(self, interval: float, cap: int) -> None:
        closers = (
            outlast_outages("closing", self._keep_closing, Readiness())
            for _ in range(CLOSINGS_AT_ONCE)
        )
        await first_to_end(
            *closers,
            outlast_outages("log", self._follow, Readiness()),
            outlast_outages("sweeps", lambda: self._keep_sweeping(interval, cap), self.readiness),
        )

    async def _follow(self) -> None:
        """What was lost or is older than the group needs no event: a sweep finds it."""
        feed = events(
            self._group,
            servers=self._kafka.servers,
            topic_prefix=self._kafka.prefix,
            start="end",
            accept_loss=True,
        )
        async with contextlib.aclosing(feed):
            async for event in feed:
                if event.cluster != self._cluster:
                    continue
                if isinstance(event, RollCallEvent):
                    # A watcher that has lost its memory tells in no other way what vanished.
                    self._look_again.set()
                elif isinstance(event, RunEvent) and event.action == "DELETED":
                    await self._deleted.put(event)

    async def _keep_closing(self) -> None:
        while True:
            event = await self._deleted.get()
            if event.resource != WORKFLOWS.name:
                continue
            # A Workflow that vanished comes without its run's id.
            if (view := event.data) is None or view.unreadable:
                self._look_again.set()
            elif run_id := view.engine_run_id:
                seen = Sighting.of(event, view)
                result = await self._sweeper.close(run_id, seen, event.namespace)
                if result in ("failed", "unconfirmed"):
                    self._look_again.set()

    async def _keep_sweeping(self, interval: float, cap: int) -> None:
        await self._wait_for_group()
        retry_seconds: float = FIRST_RETRY_SECONDS
        while True:
            self._look_again.clear()
            # The extra sweeps within one interval share its cap.
            if time.monotonic() >= self._interval_end:
                self._interval_end, self._cap_left = time.monotonic() + interval, cap
            tally = await sweep_and_tell(self._sweeper, self._cap_left)
            self._cap_left = max(0, self._cap_left - reported(tally))
            self.readiness.clear("sweeps")
            wait = self._interval_end - time.monotonic()
            if tally["failed"]:
                wait, retry_seconds = min(wait, retry_seconds), min(2 * retry_seconds, interval)
            else:
                retry_seconds = FIRST_RETRY_SECONDS
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._look_again.wait(), wait)

    @tenacity.retry(
        retry=tenacity.retry_if_result(lambda placed: not placed), wait=tenacity.wait_fixed(0.2)
    )
    async def _wait_for_group(self) -> bool:
        """Once the group has a place in the log, no deletion can fall between it and a sweep."""
        subscription = self._subscription
        return bool(
            await committed_offsets(self._kafka, subscription.group, subscription.topic, [0])
        )
