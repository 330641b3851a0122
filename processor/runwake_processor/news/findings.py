"""Publishes each finding once when it is raised, and once when it clears.

The topic is the only memory of what has been said. The replica that takes over fences the one
before and then reads it, so neither a restart nor a rebuilt database says anything twice.
"""

import asyncio
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from aiokafka import AIOKafkaProducer
from msgspec.structs import replace

from runwake_processor.findings import Finding, Inquiry
from runwake_processor.findings.survey import Survey, survey
from runwake_processor.query.errors import TooCostlyError
from runwake_processor.query.reader import Record
from runwake_processor.store.database import Database
from runwake_processor.store.queries import key_columns, load_queries
from runwake_runtime.health import Readiness
from runwake_runtime.kafka.client import REQUEST_SECONDS, Kafka, transaction
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import ensure_topics, findings_topic
from runwake_runtime.lifecycle import outlast_outages
from runwake_runtime.logs import log
from runwake_schemas import HEADERS, FindingChange, FindingEvent, encode, record_key

QUERIES = load_queries(__file__)
PART = "findings"
ROUND_SECONDS = 5
REST_PER_SECOND_OF_WORK, LONGEST_REST_SECONDS = 20, 60


async def publish_findings(kafka: Kafka, database: Database, leading: Callable[[], bool]) -> None:
    async def work() -> None:
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            if leading():
                await ensure_topics(kafka, findings_topic(kafka))
                async with kafka.producer(PART) as producer, database.pool(1) as pool:
                    publisher = _Publisher(kafka, producer, Record(database, pool))
                    await publisher.run(leading)

    # The API and the change feed do without this, so it has no say in readiness.
    await outlast_outages(PART, work, Readiness())


class _Publisher:
    def __init__(self, kafka: Kafka, producer: AIOKafkaProducer, record: Record) -> None:
        self._kafka, self._producer, self._record = kafka, producer, record
        self._topic = findings_topic(kafka).name
        self._raised: dict[str, FindingChange] = {}
        self._differing: set[str] = set()

    async def run(self, leading: Callable[[], bool]) -> None:
        await self._recall()
        while leading():
            try:
                rest = min(REST_PER_SECOND_OF_WORK * await self._round(), LONGEST_REST_SECONDS)
            except TooCostlyError as error:
                log.warning("the findings were not worked out", cause=str(error))
                rest = LONGEST_REST_SECONDS
            await asyncio.sleep(max(ROUND_SECONDS, rest))

    async def _round(self) -> float:
        """Returns the survey's seconds. The survey, which may be large, is not kept meanwhile."""
        latest = await survey(self._record, patient=True)
        await self._send(await self._news(latest))
        return latest.seconds

    async def _recall(self) -> None:
        kafka, decode = self._kafka, msgspec.json.Decoder(FindingEvent).decode
        async for _, records in read_ranges(
            kafka, self._topic, await offset_ranges(kafka, self._topic)
        ):
            for record in records:
                with suppress(ValueError):
                    self._remember(decode(record.value or b"").data)

    def _remember(self, change: FindingChange) -> None:
        if change.status == "raised":
            self._raised[change.finding_id] = change
        else:
            self._raised.pop(change.finding_id, None)

    async def _news(self, latest: Survey) -> list[FindingChange]:
        async with self._record.open() as reader:
            inquiry = Inquiry(reader, latest.reports, latest.now)
            found = {finding.id: finding for finding in latest.findings}
            gone = {
                each.finding_id
                for each in self._raised.values()
                if each.finding_id not in found and _would_show(inquiry, each)
            }
            # What differs in only one round is a flicker, as while a processor catches up.
            differing = (found.keys() - self._raised.keys()) | gone
            lasting, self._differing = differing & self._differing, differing - self._differing
            new = [finding for key, finding in found.items() if key in lasting]
            return [*await _raised(inquiry, new), *self._cleared(lasting & gone)]

    def _cleared(self, keys: Collection[str]) -> list[FindingChange]:
        now = datetime.now(UTC)
        return [
            replace(self._raised[key], id=uuid.uuid4().hex, time=now, status="cleared")
            for key in sorted(keys)
        ]

    async def _send(self, changes: Sequence[FindingChange]) -> None:
        if not changes:
            return
        async with transaction(self._producer, REQUEST_SECONDS):
            sent = [
                await self._producer.send(
                    self._topic,
                    encode(FindingEvent.of(change)),
                    record_key(change.cluster, change.finding_id),
                    partition=0,
                    headers=HEADERS,
                )
                for change in changes
            ]
            await asyncio.gather(*sent)
        for change in changes:
            self._remember(change)


def _would_show(inquiry: Inquiry, raised: FindingChange) -> bool:
    """A stale cluster shows no other finding, which does not mean that they have cleared."""
    report = inquiry.reports.get(raised.cluster)
    return report is None or report.retired or inquiry.current_until(raised.cluster) is not None


async def _raised(inquiry: Inquiry, findings: Sequence[Finding]) -> list[FindingChange]:
    keys = [
        (each.top_run_uid or each.evidence.get("last_run_uid") or "", each.cluster)
        for each in findings
    ]
    rows = await inquiry.reader.rows(QUERIES["owners"], **key_columns(keys)) if keys else []
    return [
        FindingChange(
            id=uuid.uuid4().hex,
            time=inquiry.now,
            status="raised",
            finding_id=each.id,
            kind=each.kind,
            cluster=each.cluster,
            name=each.run_name
            or each.evidence.get("schedule")
            or each.evidence.get("node", each.cluster),
            since=each.since,
            summary=each.summary,
            remedy=each.remedy,
            cause=each.evidence.get("cause"),
            namespace=each.namespace,
            run_uid=each.run_uid,
            engine=each.engine,
            pipeline=pipeline or each.evidence.get("schedule"),
            labels=msgspec.json.decode(labels),
        )
        for each, (pipeline, labels) in zip(findings, rows, strict=True)
    ]
