"""Where Kafka is and what runwake calls things there, with clients that lose nothing."""

import asyncio
import contextlib
import os
import re
import traceback
from collections.abc import AsyncIterator, Awaitable, Iterable
from dataclasses import dataclass, field
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import IllegalOperation, KafkaError

from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.kafka import patches as patches
from runwake_runtime.kafka.faults import (
    CONNECTION_FAULTS,
    INCURABLE,
    START_FAULTS,
    diagnose,
    explain,
)
from runwake_runtime.kafka.faults import KAFKA_FAULTS as KAFKA_FAULTS
from runwake_runtime.kafka.security import Security

# Below the broker's default limit of about 1 MiB for one batch.
BATCH_BYTES = 900_000
# Events compress about tenfold, so this is some thousands of them.
FETCH_BYTES = 2**18
REQUEST_SECONDS = 15
STOP_SECONDS = 2
COMPRESSION = "RUNWAKE_KAFKA_COMPRESSION"
CODECS = ("zstd", "gzip", "lz4", "snappy", "none")

KafkaRecord = tuple[bytes, bytes | None]


@dataclass(frozen=True)
class Kafka:
    """Unless given, `security` and `compression` come from RUNWAKE_KAFKA_*."""

    servers: str
    prefix: str = "runwake"
    security: Security = field(default_factory=Security.from_environment, repr=False)
    compression: str = field(
        default_factory=lambda: os.environ.get(COMPRESSION, "").strip().lower() or CODECS[0]
    )

    def __post_init__(self) -> None:
        if self.compression not in CODECS:
            raise UserError(
                f"{COMPRESSION} must be one of {', '.join(CODECS)}, not {self.compression!r}"
            )
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", self.prefix):
            raise UserError(
                f"the topic prefix {self.prefix!r} may hold only letters, digits, '.', '_' and '-'"
            )
        if not all(_is_address(address) for address in self._addresses):
            shown = self.servers.rpartition("@")[2]
            raise UserError(f"Kafka's address must be host:port[,host:port], not {shown!r}")

    def __str__(self) -> str:
        return f"Kafka at {self.servers}"

    @property
    def _addresses(self) -> list[str]:
        return [address.strip() for address in self.servers.split(",")]

    def name(self, suffix: str) -> str:
        """A topic, group or transactional id under the prefix."""
        return f"{self.prefix.removesuffix('.')}.{suffix}"

    @property
    def events_topic(self) -> str:
        return self.name("events")

    @property
    def changes_topic(self) -> str:
        return self.name("changes")

    @property
    def findings_topic(self) -> str:
        return self.name("findings")

    @property
    def state_topic(self) -> str:
        return self.name("watcher-state")

    def admin(self) -> contextlib.AbstractAsyncContextManager[AIOKafkaAdminClient]:
        client = AIOKafkaAdminClient(**self._options())
        return self._started(client, client.close)

    @contextlib.asynccontextmanager
    async def consumer(self, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        """A consumer that sees only committed records, and neither commits nor skips by itself."""
        safe = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "fetch_max_wait_ms": 2000,
            "max_partition_fetch_bytes": FETCH_BYTES,
            "value_deserializer": patches.as_record,
        }
        client = AIOKafkaConsumer(**self._options() | safe | options)
        async with self._started(client, client.stop):
            patches.hold_fetched_records(client, REQUEST_SECONDS)
            yield client

    def producer(
        self, transactional_id: str | None
    ) -> contextlib.AbstractAsyncContextManager[AIOKafkaProducer]:
        """Starting one with a transactional id fences any other with the same id."""
        client = AIOKafkaProducer(
            **self._options(),
            transactional_id=transactional_id and self.name(transactional_id),
            acks="all",
            compression_type=None if self.compression == "none" else self.compression,
            max_batch_size=BATCH_BYTES,
            retry_backoff_ms=20,
        )
        return self._started(client, client.stop)

    def _options(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": self._addresses,
            "client_id": "runwake",
            "request_timeout_ms": REQUEST_SECONDS * 1000,
            **self.security.options(),
        }

    @contextlib.asynccontextmanager
    async def _started(self, client: Any, stop: Any) -> AsyncIterator[Any]:
        patches.guard_connections(client, self.security)
        started = False
        try:
            async with asyncio.timeout(2 * REQUEST_SECONDS):
                await client.start()
            started = True
            yield client
        except patches.UnsupportedCompressionTypeError as error:
            cause = f"it does not take {self.compression} compression; change {COMPRESSION}"
            raise OutageError(str(self), cause) from error
        except INCURABLE:
            raise
        except KAFKA_FAULTS as error:
            hidden = isinstance(error, CONNECTION_FAULTS if started else START_FAULTS)
            found = await diagnose(self._addresses, self.security) if hidden else None
            raise OutageError(str(self), found or explain(error)) from error
        finally:
            await _release(client, stop)


def _is_address(address: str) -> bool:
    match = re.fullmatch(
        r"(?:(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[0-9a-fA-F:.]+\]):(\d{1,5})", address
    )
    return match is not None and int(match[1]) < 2**16


async def _release(client: Any, stop: Any) -> None:
    """Stop a client even while the broker is down, when aiokafka's own stop() hangs."""
    if await _ends_well(stop()):
        return
    patches.cancel_background_tasks(client)
    await _ends_well(patches.network_of(client).close())


async def _ends_well(step: Awaitable[None]) -> bool:
    """In a task of its own: aiokafka lets cancellations out, which would pass for the caller's."""
    task = asyncio.ensure_future(step)
    await asyncio.wait([task], timeout=STOP_SECONDS)
    task.cancel()
    return task.done() and not task.cancelled() and task.exception() is None


@contextlib.asynccontextmanager
async def transaction(producer: AIOKafkaProducer, seconds: float) -> AsyncIterator[None]:
    """Commits if the body ends well. After an error, start a new producer: that aborts it."""
    try:
        async with asyncio.timeout(seconds):
            await producer.begin_transaction()
            yield
            await producer.commit_transaction()
    except (AssertionError, IllegalOperation) as error:
        if not _was_raised_by_aiokafka(error):
            raise
        # How aiokafka refuses a call after it has failed in the background, as when it is fenced.
        raise KafkaError(f"the transaction broke off: {error}") from error


def _was_raised_by_aiokafka(error: BaseException) -> bool:
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    return str(innermost.f_globals.get("__name__")).startswith("aiokafka.")


async def send_records(
    producer: AIOKafkaProducer,
    topic: str,
    partition: int,
    records: Iterable[KafkaRecord],
    headers: list[tuple[str, bytes]],
    timestamp_ms: int,
) -> list[asyncio.Task[int]]:
    """Enqueue records in order, in batches. Each task gives the offset of a batch's last record.

    Await them all before committing: a commit hides failures.
    """

    async def last_offset(receipt: Awaitable[Any], count: int) -> int:
        return int((await receipt).offset) + count - 1

    async def send(batch: Any) -> asyncio.Task[int]:
        receipt = await producer.send_batch(batch, topic, partition=partition)
        return asyncio.create_task(last_offset(receipt, batch.record_count()))

    sent = []
    batch = producer.create_batch()
    for key, value in records:
        while batch.append(timestamp=timestamp_ms, key=key, value=value, headers=headers) is None:
            sent.append(await send(batch))
            batch = producer.create_batch()
    if batch.record_count():
        sent.append(await send(batch))
    return sent
