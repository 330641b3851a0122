"""A group's committed offsets. A failed look-up is never mistaken for a group that has none."""

from collections.abc import Collection

from aiokafka import TopicPartition
from aiokafka.errors import GroupCoordinatorNotAvailableError
from aiokafka.structs import OffsetAndMetadata

from runwake_runtime.kafka.client import Kafka


async def committed_offsets(
    kafka: Kafka, group: str, topic: str, partitions: Collection[int]
) -> dict[int, OffsetAndMetadata]:
    """Partitions in which the group has committed nothing are left out."""
    if not partitions:
        return {}
    asked = [TopicPartition(topic, number) for number in partitions]
    async with kafka.admin() as admin:
        answer = await admin.list_consumer_group_offsets(group, partitions=asked)
        # aiokafka drops an error that concerns the whole group, and returns no partitions.
        if len(answer) < len(asked):
            raise GroupCoordinatorNotAvailableError(f"no offsets were given for the group {group}")
    return {each.partition: held for each, held in answer.items() if held.offset >= 0}
