"""The topics: created with safe settings, and refused with unsafe ones."""

from dataclasses import dataclass, field

import tenacity
from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from runwake_runtime.errors import OutageError, UserError, one_line
from runwake_runtime.kafka.client import REQUEST_SECONDS, Kafka
from runwake_runtime.kafka.faults import ASK_FOR_ACLS
from runwake_runtime.kafka.replication import REPLICAS, count_brokers
from runwake_runtime.logs import log

DAY_MS = 86_400_000


@dataclass(frozen=True)
class Topic:
    """`settings` suit any broker. `preferred` are better, but a broker's policy may forbid them."""

    name: str
    partitions: int
    settings: dict[str, str]
    preferred: dict[str, str] = field(default_factory=dict)

    def settings_for(self, replicas: int) -> dict[str, str]:
        """A write is acknowledged by all replicas but one."""
        return self.settings | {"min.insync.replicas": str(max(1, replicas - 1))}


def events_topic(kafka: Kafka) -> Topic:
    settings = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    return Topic(kafka.events_topic, 6, settings)


def changes_topic(kafka: Kafka) -> Topic:
    settings = {"cleanup.policy": "delete", "retention.ms": str(30 * DAY_MS)}
    return Topic(kafka.changes_topic, 6, settings)


def findings_topic(kafka: Kafka) -> Topic:
    return Topic(kafka.name("findings"), 1, changes_topic(kafka).settings)


def state_topic(kafka: Kafka) -> Topic:
    # Small segments, because Kafka never compacts the one that it is writing. Confluent Cloud
    # takes none under 50 MiB.
    settings = {"cleanup.policy": "compact", "segment.bytes": str(50 * 2**20)}
    # A tombstone is needed only for as long as loading the topic can take.
    settings["delete.retention.ms"] = str(15 * 60_000)
    return Topic(kafka.state_topic, 6, settings, {"segment.bytes": str(2**20)})


def all_topics(kafka: Kafka) -> list[Topic]:
    return [events_topic(kafka), state_topic(kafka), changes_topic(kafka), findings_topic(kafka)]


async def ensure_topics(kafka: Kafka, *topics: Topic, replicas: int | None = None) -> None:
    """Create what is missing, and return once each topic is known to be safe."""
    async with kafka.admin() as admin:
        for topic in topics:
            if await is_missing(admin, topic):
                count = await create(kafka, admin, topic, replicas)
                log.info("created a topic", topic=topic.name, replicas=count)
            refuse_if_unsafe(topic, await read_settings(kafka, admin, topic))


async def is_missing(admin: AIOKafkaAdminClient, topic: Topic) -> bool:
    [described] = await admin.describe_topics([topic.name])
    if described["error_code"] == errors.TopicAuthorizationFailedError.errno:
        raise errors.TopicAuthorizationFailedError(topic.name)
    return bool(described["error_code"] == errors.UnknownTopicOrPartitionError.errno)


# Brokers learn of a new topic a moment after its creation, be it ours or another service's.
@tenacity.retry(
    retry=tenacity.retry_if_exception_type(errors.UnknownTopicOrPartitionError),
    wait=tenacity.wait_fixed(0.05),
    stop=tenacity.stop_after_delay(REQUEST_SECONDS),
    reraise=True,
)
async def read_settings(kafka: Kafka, admin: AIOKafkaAdminClient, topic: Topic) -> dict[str, str]:
    [response] = await admin.describe_configs(
        [ConfigResource(ConfigResourceType.TOPIC, topic.name)]
    )
    [(code, _, _, _, entries)] = response.resources
    if code == errors.TopicAuthorizationFailedError.errno:
        raise OutageError(
            str(kafka),
            f"the ACL DescribeConfigs is missing for the topic {topic.name}, so its settings "
            f"can't be checked; {ASK_FOR_ACLS}",
        )
    if code:
        raise errors.for_code(code)(topic.name)
    return {name: value for name, value, *_ in entries}


def refuse_if_unsafe(topic: Topic, settings: dict[str, str]) -> None:
    wanted, found = topic.settings["cleanup.policy"], settings["cleanup.policy"].replace(" ", "")
    if wanted == "compact" and found != "compact":
        harm = "records that are still needed would expire"
    elif wanted != "compact" and "compact" in found:
        harm = "compaction would drop all but each run's newest record"
    else:
        return
    raise UserError(
        f"the topic {topic.name} has cleanup.policy={found}, under which {harm}; "
        f"set cleanup.policy={wanted}"
    )


async def create(
    kafka: Kafka,
    admin: AIOKafkaAdminClient,
    topic: Topic,
    replicas: int | None = None,
    dry_run: bool = False,
) -> int:
    """Returns the number of replicas, which is under three only in a cluster meant for fewer."""
    brokers = await count_brokers(admin)
    # Three come first, because a broker that is registered but down can be given a replica.
    count, least = replicas or REPLICAS, replicas or brokers.replicas
    preferred = topic.preferred
    while True:
        draft = NewTopic(
            topic.name, topic.partitions, count, None, topic.settings_for(count) | preferred
        )
        response = await admin.create_topics([draft], validate_only=dry_run)
        [(_, code, message)] = response.topic_errors
        fault = errors.for_code(code)
        if fault in (errors.NoError, errors.TopicAlreadyExistsError):
            return count
        forbidden = fault in (errors.PolicyViolationError, errors.InvalidConfigurationError)
        if forbidden and preferred:
            preferred = {}
        elif (forbidden or fault is errors.InvalidReplicationFactorError) and count > least:
            count, preferred = count - 1, topic.preferred
        else:
            break
    if fault.retriable:
        raise fault(topic.name)
    cause, fix = (
        one_line(message or fault()),
        "ask for the topics that `runwake topics plan` prints",
    )
    if fault in (errors.TopicAuthorizationFailedError, errors.ClusterAuthorizationFailedError):
        cause = "this user may not create it"
    elif fault is errors.InvalidReplicationFactorError:
        cause = f"it needs {count} replicas, and the number of brokers that are up is {brokers.up}"
        fix = f"start the others, or run `runwake topics create --replicas {brokers.up}`"
    # An outage, so that a running service goes on once an administrator has made the topic.
    raise OutageError(
        str(kafka),
        f"the topic {topic.name} does not exist and could not be created ({cause}); {fix}",
    )
