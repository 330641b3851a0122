"""The notifier moves past a change only when it is posted, unwanted or recorded as given up."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager

import aiohttp

from runwake.notifier.filters import Filters
from runwake.notifier.undelivered import UndeliveredTopic, undelivered_topic
from runwake.notifier.webhook import NotDeliveredError, Poster, Webhook
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.topics import ensure_topics
from runwake_runtime.lifecycle import at_start, outlast_outages
from runwake_runtime.logs import log
from runwake_schemas import Change


async def run_notifier(
    kafka: Kafka, group: str, feed: AsyncGenerator[Change, None], filters: Filters, webhook: Webhook
) -> None:
    record, topic = UndeliveredTopic(kafka, group), undelivered_topic(kafka)

    async def give_up(change: Change, cause: str) -> None:
        async def note() -> None:
            await ensure_topics(kafka, topic)
            await record.add(change, cause)

        await outlast_outages("the record of undelivered changes", note, Readiness())
        log.error("gave up; see --list-undelivered", change=change.id, cause=cause)

    await at_start(lambda: ensure_topics(kafka, topic))
    log.info("notifier started", group=group, format=webhook.format)
    async with _poster(webhook) as poster, aclosing(feed):
        async for change in feed:
            if filters.wants(change):
                try:
                    await poster.post(change)
                    log.debug("posted", change=change.id)
                except NotDeliveredError as error:
                    await give_up(change, str(error))


async def resend_undelivered(record: UndeliveredTopic, webhook: Webhook) -> tuple[int, int]:
    """Returns how many were delivered now, and how many are left."""
    entries, delivered = await record.read(), 0
    async with _poster(webhook) as poster:
        for entry in entries:
            try:
                await poster.post(entry.change)
            except NotDeliveredError as error:
                log.error("still not delivered", change=entry.change.id, cause=str(error))
            else:
                await record.remove(entry.change)
                delivered += 1
    return delivered, len(entries) - delivered


@asynccontextmanager
async def _poster(webhook: Webhook) -> AsyncIterator[Poster]:
    async with aiohttp.ClientSession(trust_env=True) as session:
        yield Poster(webhook, session)
