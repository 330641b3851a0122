"""Lets only one database be fed from a log at a time.

Processors share the log's partitions through one consumer group. If two of them wrote to
different databases, each database would get some partitions and look whole. So a member carries
its database's identity in its client id, and none folds while the group holds another's.
"""

import asyncio

from aiokafka import errors

from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.kafka.client import Kafka

GROUP = "processor"
CLIENT_PREFIX = "runwake-processor-"
# Twice the time for which Kafka keeps a member that has died.
PATIENCE_SECONDS = 12
POLL_SECONDS = 1
WAY_OUT = "stop that one first, or give this one the same database and schema"


async def wait_for_others_to_leave(kafka: Kafka, identity: str) -> None:
    """For a processor that is starting. It has not joined yet, so it disturbs nobody."""
    deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
    while rival := await _rival(kafka, identity):
        if asyncio.get_running_loop().time() > deadline:
            raise UserError(f"{rival}; {WAY_OUT}")
        await asyncio.sleep(POLL_SECONDS)


async def require_no_other(kafka: Kafka, identity: str) -> None:
    """For a processor that has started. Call it before joining, and after each rebalance."""
    if rival := await _rival(kafka, identity):
        raise OutageError(str(kafka), f"{rival}; {WAY_OUT}")


async def _rival(kafka: Kafka, identity: str) -> str | None:
    async with kafka.admin() as admin:
        [response] = await admin.describe_consumer_groups([kafka.name(GROUP)])
        [(code, name, _, _, _, members, *_)] = response.groups
        if code:
            raise errors.for_code(code)(name)
    for _, client, host, *_ in members:
        if client.startswith(CLIENT_PREFIX) and client != CLIENT_PREFIX + identity:
            return (
                f"a processor at {host.removeprefix('/')} is folding {kafka.events_topic} into "
                "another database or schema"
            )
    return None
