"""How many copies of a topic a cluster is meant to keep, whichever of its brokers are up now."""

from dataclasses import dataclass

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

REPLICAS = 3
FACTORS = (
    "default.replication.factor",
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
)


@dataclass(frozen=True)
class Brokers:
    """`meant` is the most replicas that the brokers' own settings ask for, if those may be read."""

    up: int
    meant: int

    @property
    def replicas(self) -> int:
        """The fewest that a topic should have here."""
        return min(REPLICAS, max(self.up, self.meant))


async def count_brokers(admin: AIOKafkaAdminClient) -> Brokers:
    brokers = (await admin.describe_cluster())["brokers"]
    if not 0 < len(brokers) < REPLICAS:
        return Brokers(len(brokers), REPLICAS)
    asked = ConfigResource(
        ConfigResourceType.BROKER, str(brokers[0]["node_id"]), dict.fromkeys(FACTORS)
    )
    [response] = await admin.describe_configs([asked])
    [(*_, entries)] = response.resources
    factors = [int(value) for name, value, *_ in entries if name in FACTORS and value]
    return Brokers(len(brokers), max(factors, default=1))
