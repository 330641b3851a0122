"""Each route is a consumer group of its own, so one that waits for its webhook holds up no other.

A route moves past some news only when it is posted, unwanted or recorded as given up.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Literal

import aiohttp
from prometheus_client import CollectorRegistry, Counter, ProcessCollector

from runwake.consumer.decoding import decode_change, decode_finding
from runwake.consumer.delivery import deliver
from runwake.consumer.subscription import Settings, Subscription
from runwake.notifier.filters import News
from runwake.notifier.formats import id_of
from runwake.notifier.routes import Route
from runwake.notifier.storms import Pacer
from runwake.notifier.undelivered import UndeliveredTopic, undelivered_topic
from runwake.notifier.webhook import NotDeliveredError, Poster, Webhook
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.topics import ensure_topics
from runwake_runtime.lifecycle import at_start, first_to_end, outlast_outages
from runwake_runtime.logs import log
from runwake_runtime.serving import health_app, serving

Feed = Literal["changes", "findings"]
DECODERS: dict[Feed, Callable[[bytes], News]] = {
    "changes": decode_change,
    "findings": decode_finding,
}

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
NEWS = Counter(
    "runwake_notifier_news", "Changes and findings.", ["group", "result"], registry=REGISTRY
)


async def run_notifier(
    kafka: Kafka, routes: Sequence[Route], settings: Settings, listener: socket.socket | None
) -> None:
    await at_start(lambda: ensure_topics(kafka, undelivered_topic(kafka)))
    async with AsyncExitStack() as stack:
        if listener:
            await stack.enter_async_context(serving(health_app(Readiness(), REGISTRY), listener))
        log.info("notifier started", routes=len(routes))
        await first_to_end(*(_follow_route(kafka, route, settings) for route in routes))


async def _follow_route(kafka: Kafka, route: Route, settings: Settings) -> None:
    record, one_writer = UndeliveredTopic(kafka, route.group), asyncio.Lock()
    posted, given_up = (NEWS.labels(route.group, result) for result in ("posted", "given_up"))

    async def give_up(batch: Sequence[News], cause: str) -> None:
        async def note() -> None:
            await ensure_topics(kafka, undelivered_topic(kafka))
            await record.add(batch, cause)

        async with one_writer:
            await outlast_outages("the record of undelivered news", note, Readiness())
        given_up.inc(len(batch))
        log.error(
            "gave up; see --list-undelivered", group=route.group, change=id_of(batch), cause=cause
        )

    async def follow(feed: Feed, poster: Poster) -> None:
        def wanted(value: bytes) -> News | None:
            news = DECODERS[feed](value)
            return news if route.filters.wants(news) else None

        subscription = Subscription.to(feed, route.group, **settings)
        batches = deliver(subscription, Pacer(wanted, route.per_minute).take)
        async with aclosing(batches):
            async for batch in batches:
                try:
                    await poster.post(*batch)
                except NotDeliveredError as error:
                    await give_up(batch, str(error))
                else:
                    posted.inc(len(batch))
                    log.debug("posted", group=route.group, change=id_of(batch))

    is_wanted = {"changes": route.filters.wants_changes, "findings": route.filters.finding}
    async with _poster(route.webhook) as poster:
        await first_to_end(*(follow(feed, poster) for feed in DECODERS if is_wanted[feed]))


async def resend_undelivered(kafka: Kafka, routes: Sequence[Route]) -> tuple[int, int]:
    """Returns how many were delivered now, and how many are left."""
    delivered = left = 0
    for route in routes:
        record = UndeliveredTopic(kafka, route.group)
        async with _poster(route.webhook) as poster:
            for news in [entry.news for entry in await record.read()]:
                try:
                    await poster.post(news)
                except NotDeliveredError as error:
                    log.error("still not delivered", change=news.id, cause=str(error))
                    left += 1
                else:
                    await record.remove(news)
                    delivered += 1
    return delivered, left


@asynccontextmanager
async def _poster(webhook: Webhook) -> AsyncIterator[Poster]:
    async with aiohttp.ClientSession(trust_env=True) as session:
        yield Poster(webhook, session)
