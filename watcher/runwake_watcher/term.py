"""One term as the publisher: fence, load the memory, follow every scope until something fails.

Any failure of Kafka ends the term. The next one starts from what Kafka holds, never from what
this one believed, which is the only recovery there is.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from runwake_runtime.errors import UserError
from runwake_runtime.health import Readiness
from runwake_runtime.kafka import Kafka
from runwake_runtime.kubernetes import Kubernetes
from runwake_runtime.lifecycle import first_to_end
from runwake_runtime.logs import log
from runwake_runtime.topics import ensure_topics, events_topic, state_topic
from runwake_schemas import Coverage
from runwake_watcher.coverage import Reporter
from runwake_watcher.identity import ContinuityError
from runwake_watcher.journal import Journal
from runwake_watcher.publishing import Publisher
from runwake_watcher.restoring import CLUSTER_REPLACED, restore_memory
from runwake_watcher.scopes import Scope, adopt_scopes
from runwake_watcher.settings import check_cluster_name
from runwake_watcher.watching import Follower


class Term:
    def __init__(self, journal: Journal, publisher: Publisher, loss: str | None) -> None:
        self.journal = journal
        self.publisher = publisher
        self._loss = loss

    async def follow(
        self, scopes: Sequence[Scope], kubernetes: Kubernetes, readiness: Readiness
    ) -> None:
        reporter = Reporter(self.journal, self.publisher, readiness)
        try:
            await first_to_end(
                self.publisher.run(), reporter.run(), self._follow(scopes, kubernetes, reporter)
            )
        except asyncio.CancelledError:
            await self.publisher.finish()
            raise

    async def _follow(
        self, scopes: Sequence[Scope], kubernetes: Kubernetes, reporter: Reporter
    ) -> None:
        loss, memory = self._loss, self.journal.memory
        while True:
            adopt_scopes(self.journal, scopes, loss)
            followers = [Follower(each, kubernetes, self.publisher, reporter) for each in scopes]
            reporter.watches = [follower.watch for follower in followers]
            reporter.changed()
            await self.publisher.offer()
            try:
                await first_to_end(*(follower.run() for follower in followers))
            except ContinuityError as error:
                loss = error.reason
                log.warning("listing everything again", cause=loss)
            if loss == CLUSTER_REPLACED:
                self.journal.untrack_all(list(memory.objects()), loss)
                memory.clear()
                memory.header.cluster_uid = memory.header.cluster_ca = None


@contextlib.asynccontextmanager
async def open_term(kafka: Kafka, cluster: str) -> AsyncIterator[Term]:
    await ensure_topics(kafka, events_topic(kafka), state_topic(kafka))
    async with kafka.producer(f"watcher.{cluster}") as producer:
        memory, loss = await restore_memory(kafka, cluster)
        journal = Journal(memory)
        yield Term(journal, Publisher(kafka, producer, journal), loss)


async def retire_cluster(kafka: Kafka, cluster: str) -> None:
    """Untrack all of a cluster's objects. A watcher that starts for it later undoes this."""
    check_cluster_name(cluster)
    async with open_term(kafka, cluster) as term:
        journal, memory = term.journal, term.journal.memory
        if memory.header.reported_at is None:
            raise UserError(f"no watcher has reported for a cluster named {cluster!r}")
        journal.untrack_all(list(memory.objects()), "cluster_retired")
        for key, checkpoint in memory.checkpoints.items():
            checkpoint.broken = "cluster_retired"
            memory.keep_checkpoint(key, checkpoint)
        journal.report(Coverage(partitions=memory.header.partitions, retired=True))
        await term.publisher.commit()
