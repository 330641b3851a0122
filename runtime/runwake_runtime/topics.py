"""The three topics: created with safe settings, and refused with unsafe ones."""

from dataclasses import dataclass

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from runwake_runtime.errors import UserError
from runwake_runtime.kafka import Kafka

DAY_MS = 86_400_000


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    settings: dict[str, str]


def events_topic(kafka: Kafka) -> Topic:
    settings = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    return Topic(kafka.events_topic, 6, settings)


def changes_topic(kafka: Kafka) -> Topic:
    settings = {"cleanup.policy": "delete", "retention.ms": str(30 * DAY_MS)}
    return Topic(kafka.changes_topic, 6, settings)


def state_topic(kafka: Kafka) -> Topic:
    # Small segments, because Kafka never compacts the one that it is writing.
    settings = {"cleanup.policy": "compact", "segment.bytes": str(16 * 2**20)}
    return Topic(kafka.state_topic, 6, settings)


async def ensure_topics(kafka: Kafka, *topics: Topic) -> None:
    async with kafka.admin() as admin:
        existing = set(await admin.list_topics())
        for topic in topics:
            if topic.name not in existing:
                await _create(admin, topic)


async def _create(admin: AIOKafkaAdminClient, topic: Topic) -> None:
    replicas = min(3, len((await admin.describe_cluster())["brokers"]))
    settings = topic.settings | {"min.insync.replicas": str(max(1, replicas - 1))}
    response = await admin.create_topics(
        [NewTopic(topic.name, topic.partitions, replicas, topic_configs=settings)]
    )
    for _, code, *_ in response.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise UserError(f"can't create the topic {topic.name}: {for_code(code).__name__}")
