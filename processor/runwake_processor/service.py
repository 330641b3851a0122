"""The processor service: it migrates, then folds the log and serves the API side by side."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from runwake_processor.api.auth.gate import Gate
from runwake_processor.api.auth.settings import AccessSettings
from runwake_processor.api.server import serving
from runwake_processor.explainer import PART as EXPLAINER
from runwake_processor.explainer import Explainer
from runwake_processor.ingest.consumer import PART, Ingestion
from runwake_processor.ingest.log_watch import watch_log
from runwake_processor.ingest.outbox_relay import Relay, leads
from runwake_processor.news.findings import publish_findings
from runwake_processor.news.outcomes import complete_changes
from runwake_processor.replay.origin import take_over
from runwake_processor.retention import keep_pruning
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import migrate
from runwake_processor.store.writer import Tally
from runwake_runtime.errors import OutageError
from runwake_runtime.health import Readiness, listen_on
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.topics import changes_topic, ensure_topics, events_topic, findings_topic
from runwake_runtime.lifecycle import at_start, first_to_end, outlast_outages
from runwake_runtime.links import NO_LINKS, Links
from runwake_runtime.logs import log
from runwake_runtime.memory import collect_by_the_clock


@dataclass(frozen=True, kw_only=True)
class ProcessorSettings:
    kafka: Kafka
    database: Database
    listen: str
    accept_log_loss: bool = False
    retention: timedelta | None = None
    links: Links = NO_LINKS
    access: AccessSettings = field(default_factory=AccessSettings)


async def run_processor(settings: ProcessorSettings) -> None:
    kafka, database = settings.kafka, settings.database
    readiness = Readiness()
    readiness.complain(PART, "starting")
    listener = listen_on(settings.listen)
    gate = Gate(settings.access, listener.getsockname()[0])
    await gate.check()
    await at_start(lambda: migrate(database))
    await at_start(lambda: ensure_topics(kafka, events_topic(kafka), changes_topic(kafka)))
    # Without the right to it, all but the findings feed still works.
    with suppress(OutageError):
        await ensure_topics(kafka, findings_topic(kafka))
    relay = Relay(kafka, database, readiness, complete_changes)
    accept_loss, from_replay = settings.accept_log_loss, partial(take_over, kafka)
    explainer = Explainer(database, readiness)

    def on_commit(tally: Tally) -> None:
        explainer.wake()
        if tally.changes:
            relay.wake(tally.outbox)

    ingestion = Ingestion(kafka, database, readiness, accept_loss, from_replay, on_commit)
    await at_start(ingestion.prepare)
    async with serving(listener, database, readiness, gate, settings.links) as http_failure:
        log.info("processor started", listen=settings.listen)
        try:
            await first_to_end(
                http_failure(),
                outlast_outages(PART, ingestion.run, readiness),
                watch_log(kafka),
                collect_by_the_clock(),
                outlast_outages(EXPLAINER, explainer.run, readiness),
                keep_pruning(kafka, database, settings.retention, readiness),
                relay.run(lambda: ingestion.partitions),
                publish_findings(kafka, database, lambda: leads(ingestion.partitions)),
            )
        finally:
            log.info("processor stopped")
