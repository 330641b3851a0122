"""Tells of each act on stderr, in the metrics and in the log. No act ever waits for Kafka."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from runwake.acting import metrics
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import REQUEST_SECONDS, Kafka
from runwake_runtime.lifecycle import outlast_outages
from runwake_runtime.logs import log
from runwake_schemas import (
    HEADERS,
    NAME_LIMIT,
    WORD_LIMIT,
    Act,
    ActEvent,
    clip,
    encode,
    event_id,
    partition_for,
    record_key,
    source_of,
)
from runwake_watcher.masking import safe_text

WAITING_ACTS = 10_000
BATCH_ACTS = 500
FLUSH_SECONDS = 5


class Target(NamedTuple):
    """The object that an act is about. A pod also names its run."""

    resource: str
    namespace: str
    name: str
    uid: str
    run_uid: str | None = None


class Acts:
    """Without Kafka, or without a target's uid, an act is only printed and counted."""

    def __init__(self, kafka: Kafka | None, cluster: str, dry_run: bool) -> None:
        self._kafka, self._cluster = kafka, cluster
        self.dry_run = dry_run
        self._waiting: deque[ActEvent] = deque()
        self._news, self._all_sent = asyncio.Event(), asyncio.Event()
        self._all_sent.set()

    def count(self, actor: str, kind: str) -> None:
        metrics.ACTS.labels(actor, kind, str(self.dry_run).lower()).inc()

    def tell(self, target: Target, act: Act, at: datetime | None = None) -> None:
        act.dry_run, act.message = self.dry_run, safe_text(act.message)
        act.user = safe_text(act.user, NAME_LIMIT)
        self.count(act.actor, act.kind)
        log.info(
            f"dry run: {act.message}" if act.dry_run else act.message,
            actor=act.actor,
            kind=act.kind,
            namespace=target.namespace,
            name=target.name,
        )
        if self._kafka is None or not target.uid:
            return
        if len(self._waiting) >= WAITING_ACTS:
            metrics.UNSENT_ACTS.inc()
            return
        self._waiting.append(self._event(target, act, at or datetime.now(UTC)))
        self._all_sent.clear()
        self._news.set()

    @contextlib.asynccontextmanager
    async def sending(self) -> AsyncIterator[None]:
        if (kafka := self._kafka) is None:
            log.warning("no run will show what is done: RUNWAKE_KAFKA_BOOTSTRAP_SERVERS is not set")
            yield
            return
        # Its readiness is its own, since acting goes on while Kafka is down.
        sender = asyncio.create_task(
            outlast_outages("acts", lambda: self._send(kafka), Readiness())
        )
        try:
            yield
        finally:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._all_sent.wait(), FLUSH_SECONDS)
            if self._waiting:
                log.error("some acts did not reach the log", count=len(self._waiting))
            sender.cancel()
            await asyncio.gather(sender, return_exceptions=True)

    async def _send(self, kafka: Kafka) -> None:
        """An act may be sent twice. Its id stays the same."""
        topic = kafka.events_topic
        async with kafka.producer(None) as producer:
            while True:
                await self._news.wait()
                batch = list(islice(self._waiting, BATCH_ACTS))
                async with asyncio.timeout(REQUEST_SECONDS):
                    partitions, receipts = len(await producer.partitions_for(topic)), []
                    for event in batch:
                        key = record_key(event.cluster, event.runuid or event.subject)
                        home = partition_for(key, partitions)
                        receipts.append(
                            await producer.send(topic, encode(event), key, home, headers=HEADERS)
                        )
                    await asyncio.gather(*receipts)
                for _ in batch:
                    self._waiting.popleft()
                if not self._waiting:
                    self._news.clear()
                    self._all_sent.set()

    def _event(self, target: Target, act: Act, at: datetime) -> ActEvent:
        uid = clip(target.uid, WORD_LIMIT)
        return ActEvent(
            specversion="1.0",
            id=event_id(self._cluster, uid, act.kind, 0, at.isoformat(), act.actor),
            source=source_of(self._cluster),
            time=at,
            subject=uid,
            action="ADDED",
            cluster=self._cluster,
            epoch=0,
            revision="0",
            namespace=clip(target.namespace, WORD_LIMIT),
            name=clip(target.name, NAME_LIMIT),
            resource=target.resource,
            runuid=clip(target.run_uid, WORD_LIMIT),
            data=act,
        )
