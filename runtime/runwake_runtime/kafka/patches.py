"""Every use of aiokafka's private parts. No setting does any of these.

Importing this module applies those that hold for the whole process.
"""

import asyncio
import contextlib
import functools
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from msgspec import Struct

from runwake_runtime.errors import OutageError
from runwake_runtime.kafka.security import Security


class UnsupportedCompressionTypeError(errors.BrokerResponseError):  # type: ignore[misc]
    errno = 76


class InvalidRecordError(errors.BrokerResponseError):  # type: ignore[misc]
    errno = 87


def _is_abort_marker(_: object, batch: Any) -> bool:
    """Compaction can leave a marker's batch empty. Kafka's client skips it; aiokafka raises."""
    marker = next(batch, None)
    return marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER


class FetchedRecord(Struct, gc=False):
    """The part of aiokafka's ConsumerRecord that runwake reads. The whole is slow to make."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


def as_record(value: bytes) -> bytes:
    """A consumer with this `value_deserializer` gives each record as a `FetchedRecord`.

    Any other consumer in the process, such as a user's own, is left as it is.
    """
    return value


def _make_record(records: Any, at: TopicPartition, raw: Any) -> Any:
    if records._value_deserializer is as_record:
        return FetchedRecord(at.topic, at.partition, raw.offset, raw.timestamp, raw.key, raw.value)
    return _make_consumer_record(records, at, raw)


_make_consumer_record = PartitionRecords._consumer_record
PartitionRecords._consumer_record = _make_record
PartitionRecords._contains_abort_marker = _is_abort_marker
# aiokafka would report these refusals as UnknownError, which may be a passing fault.
errors.kafka_errors.update(
    {kind.errno: kind for kind in (UnsupportedCompressionTypeError, InvalidRecordError)}
)


def network_of(client: Any) -> Any:
    return getattr(client, "client", None) or client._client


def request_sender(admin: Any) -> Any:
    """For the requests that the admin client has no method for."""
    return admin._send_request


def hold_fetched_records(consumer: AIOKafkaConsumer, seconds: float) -> None:
    """Let fetched records wait this long to be taken.

    After that aiokafka starts a long poll of the idle partitions, and a busy one's next fetch
    queues behind it.
    """
    consumer._fetcher._prefetch_backoff = seconds


def guard_connections(client: Any, security: Security) -> None:
    """Each new connection logs in with today's secrets, and can't make the broker create a topic.

    aiokafka's requests for metadata let a broker create a missing topic with the broker's
    defaults, under which the log expires and the state is not compacted.
    """
    network = network_of(client)
    get_connection, bootstrap = network._get_conn, network.bootstrap

    async def bootstrap_or_fail() -> None:
        await bootstrap()
        # As after a refused token. aiokafka would go on, and wait for ever.
        if not network.cluster.brokers():
            raise errors.KafkaConnectionError("it named no broker")

    async def get_guarded(node: Any, *, group: int = 0, **options: Any) -> Any:
        known = network._conns.get((node, group))
        if known is not None and known.connected():
            return known
        with contextlib.suppress(OutageError):  # Amid a rotation, the old secrets may still do.
            for name, value in security.options().items():
                setattr(network, f"_{name}", value)
        connection = await get_connection(node, group=group, **options)
        if connection is not None:
            connection.send = functools.partial(_send_without_creating, connection)
        return connection

    network._get_conn, network.bootstrap = get_guarded, bootstrap_or_fail


def _send_without_creating(connection: Any, request: Any, **options: Any) -> Any:
    if isinstance(request, MetadataRequest):
        request._allow_auto_topic_creation = False
    return type(connection).send(connection, request, **options)


def cancel_background_tasks(client: Any) -> None:
    for name in ("_sender", "_coordinator", "_fetcher"):
        for value in vars(getattr(client, name, None) or client).values():
            for task in value if isinstance(value, set) else [value]:
                if isinstance(task, asyncio.Task):
                    task.cancel()
