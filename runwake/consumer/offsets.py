"""Where a group goes on reading. Records that are gone unread are an error, never a skip."""

import logging
from collections.abc import Collection

from runwake.consumer.subscription import Subscription
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.groups import committed_offsets
from runwake_runtime.kafka.ranges import offset_ranges

# Not structlog, which would print to the stdout of a program that has not configured it.
logger = logging.getLogger("runwake")


class LostRecordsError(UserError):
    """The topic no longer holds the records at which the group had stopped."""


class GroupOffsets:
    """Per partition, the offset after what has been handled, and what Kafka knows of it.

    It outlives rebalances and outages, so work whose commit failed is not repeated here.
    """

    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self.handled: dict[int, int] = {}
        self.committed: dict[int, int] = {}

    async def locate(self, partitions: Collection[int]) -> None:
        kafka, topic = self._subscription.kafka, self._subscription.topic
        stored = await committed_offsets(kafka, self._subscription.group, topic, partitions)
        ranges = await offset_ranges(kafka, topic)
        for partition in partitions:
            held, where = ranges.get(partition, range(0)), f"partition {partition} of {topic}"
            if partition in stored:
                self.committed[partition] = stored[partition].offset
                offset = max(stored[partition].offset, self.handled.get(partition, 0))
            elif self.committed.pop(partition, None) is not None:
                self._lost(f"{where} was recreated, or the group's offsets were deleted")
                offset = held.start
            else:
                first = held.stop if self._subscription.from_end else held.start
                offset = self.handled.get(partition, first)
            if offset < held.start:
                self._lost(f"offsets {offset} to {held.start - 1} in {where} expired unread")
                offset = held.start
            elif offset > held.stop:
                self._lost(f"{where} was truncated to before offset {offset}")
                offset = held.start
            self.handled[partition] = offset

    def _lost(self, cause: str) -> None:
        if not self._subscription.accept_loss:
            raise LostRecordsError(
                f"{cause}. To go on with what is left, start the group {self._subscription.group} "
                "once with accept_loss=True (the notifier: --accept-loss)"
            )
        logger.warning("going on without lost records: %s", cause)
