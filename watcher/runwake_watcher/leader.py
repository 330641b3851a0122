"""One term as the publisher: fence, load the inventory, and watch until something is lost.

A failure of Kafka ends the term, and so does a loss in the log or in the cluster's history. The
next term starts from what Kafka holds, never from what this one believed, and publishes every
object again if it has to. That is the only recovery there is.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from runwake_runtime.errors import UserError
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges
from runwake_runtime.kafka.topics import ensure_topics, events_topic, state_topic
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_runtime.lifecycle import first_to_end
from runwake_runtime.logs import log
from runwake_schemas import CLUSTER_REPLACED, Coverage, RollCall
from runwake_watcher.publish.diffing import Differs
from runwake_watcher.publish.event_buffer import EventBuffer
from runwake_watcher.publish.inventory_restore import LOG_EXPIRED, find_log_loss, restore_inventory
from runwake_watcher.publish.publisher import Publisher
from runwake_watcher.settings import check_cluster_name
from runwake_watcher.watch.cluster_identity import ClusterCheck, ContinuityError
from runwake_watcher.watch.coverage import Reporter
from runwake_watcher.watch.progress import Progress
from runwake_watcher.watch.scopes import Scope, adopt_scopes
from runwake_watcher.watch.side_watches import SideWatch, keep_publishing_warnings
from runwake_watcher.watch.state_machine import ResourceWatch
from runwake_watcher.watch.statement import Statement

LOG_CHECK_SECONDS = 20
RETIRED = "cluster_retired"


@dataclass
class Term:
    """`log_ranges` and `loss` are as the term found them."""

    kafka: Kafka
    buffer: EventBuffer
    publisher: Publisher
    log_ranges: dict[int, range]
    loss: str | None

    async def follow(
        self,
        differs: Differs,
        scopes: Sequence[Scope],
        side_watches: Sequence[SideWatch],
        kubernetes: Kubernetes,
        readiness: Readiness,
    ) -> None:
        """Returns when a new term is needed."""
        header, expired = self.buffer.inventory.header, self.loss == LOG_EXPIRED
        adopt_scopes(self.buffer, scopes, None if expired else self.loss)
        progress = [Progress(scope) for scope in scopes]
        statement = Statement(self.buffer, progress)
        if expired or not header.statement:
            log.info("publishing every object", cause=self.loss)
            statement.begin([self.log_ranges[n].stop for n in range(header.partitions)])
        reporter = Reporter(self.buffer, self.publisher, readiness, statement)
        cluster = ClusterCheck(kubernetes, header, scopes)
        watches = [
            ResourceWatch(each, kubernetes, self.publisher, reporter, cluster) for each in progress
        ]
        try:
            await first_to_end(
                self.publisher.run(),
                reporter.run(),
                self._check_log(),
                self._follow(scopes, watches),
                keep_publishing_warnings(differs, self.publisher, statement),
                *(each.run(kubernetes, self.publisher, differs) for each in side_watches),
            )
        except asyncio.CancelledError:
            header.holder = None
            await self.publisher.finish()
            raise
        await self.publisher.finish()

    async def _follow(self, scopes: Sequence[Scope], watches: Sequence[ResourceWatch]) -> None:
        try:
            await first_to_end(*(watch.run() for watch in watches))
        except ContinuityError as error:
            log.warning("listing everything again", cause=error.reason)
            inventory = self.buffer.inventory
            if error.reason == CLUSTER_REPLACED:
                self.buffer.untrack_all(list(inventory.objects()), error.reason)
                inventory.clear()
                inventory.header.forget_cluster()
            adopt_scopes(self.buffer, scopes, error.reason)
            await self.publisher.commit()

    async def _check_log(self) -> None:
        loss = None
        while not loss:
            await asyncio.sleep(LOG_CHECK_SECONDS)
            # Copied first, so that no offset is newer than the ranges that it is held against.
            header = self.buffer.inventory.header
            copy = replace(
                header, log_offsets={**header.log_offsets}, log_digests={**header.log_digests}
            )
            ranges = await offset_ranges(self.kafka, self.kafka.events_topic)
            loss = await find_log_loss(self.kafka, copy, ranges)


@contextlib.asynccontextmanager
async def open_term(kafka: Kafka, cluster: str) -> AsyncIterator[Term]:
    async with kafka.producer(f"watcher.{cluster}") as producer:
        log_ranges = await offset_ranges(kafka, kafka.events_topic)
        inventory, loss = await restore_inventory(kafka, cluster, log_ranges)
        buffer = EventBuffer(inventory)
        yield Term(kafka, buffer, Publisher(kafka, producer, buffer), log_ranges, loss)


async def retire_cluster(kafka: Kafka, cluster: str, force: bool) -> None:
    """Untrack all of a cluster's objects. A watcher that starts for it later undoes this."""
    check_cluster_name(cluster)
    await ensure_topics(kafka, events_topic(kafka), state_topic(kafka))
    async with open_term(kafka, cluster) as term:
        buffer, inventory = term.buffer, term.buffer.inventory
        header = inventory.header
        if header.reported_at is None and not force:
            raise UserError(
                f"no watcher has reported for a cluster named {cluster!r}; "
                "if Kafka has lost its reports, add --force"
            )
        inventory.new_epoch(buffer.now)
        buffer.untrack_all(list(inventory.objects()), RETIRED)
        for key, checkpoint in inventory.checkpoints.items():
            checkpoint.broken = RETIRED
            inventory.keep_checkpoint(key, checkpoint)
        header.statement, header.holder = [], None
        # Reaches the objects that only the database remembers.
        for partition in range(header.partitions):
            call = RollCall(partition=partition, partitions=header.partitions, uncovered=RETIRED)
            buffer.call_roll(call)
        buffer.report(Coverage(partitions=header.partitions, retired=True))
        await term.publisher.commit()
