"""Learns a Kafka user's own rights without using them, so a running service is not disturbed.

Listing ACLs needs a right of its own. But a broker authorizes a request before it looks at the
rest, so each right is tried with a request that, once authorized, has no effect: it names no real
producer or group member, or holds no record.
"""

from collections.abc import Sequence
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import AddPartitionsToTxnRequest, EndTxnRequest

from runwake_runtime.kafka.acls import Acl
from runwake_runtime.kafka.patches import request_sender

NOBODY = -1
REFUSALS = {
    "topic": errors.TopicAuthorizationFailedError.errno,
    "group": errors.GroupAuthorizationFailedError.errno,
    "transactional-id": errors.TransactionalIdAuthorizationFailed.errno,
}


async def refused_operations(
    admin: AIOKafkaAdminClient, acls: Sequence[Acl]
) -> dict[Acl, list[str]]:
    """If a transactional id is among `acls`, Write on a topic shows only to a user who has it."""
    writer = next((acl.name for acl in acls if acl.resource == "transactional-id"), "")
    refused: dict[Acl, list[str]] = {}
    for acl in acls:
        for operation in acl.operations:
            if await _try(admin, acl, operation, writer) == REFUSALS[acl.resource]:
                refused.setdefault(acl, []).append(operation)
    return refused


async def _try(admin: AIOKafkaAdminClient, acl: Acl, operation: str, writer: str) -> Any:
    """The broker's error code."""
    send, name = request_sender(admin), acl.name
    match acl.resource, operation:
        case "topic", "Describe":
            return (await admin.describe_topics([name]))[0]["error_code"]
        case "topic", "DescribeConfigs":
            [answer] = await admin.describe_configs(
                [ConfigResource(ConfigResourceType.TOPIC, name)]
            )
            return answer.resources[0][0]
        case "topic", "Read":
            answer = await send(FetchRequest(0, 0, 1, 0, [(name, [(0, 0, 1)])]))
            return answer.topics[0][1][0][1]
        case "topic", "Write" if not writer:
            answer = await send(ProduceRequest(None, 1, 1000, [(name, [(0, b"")])]))
            return answer.topics[0][1][0][1]
        case "topic", "Write":
            answer = await send(AddPartitionsToTxnRequest(writer, NOBODY, NOBODY, [(name, [0])]))
            return answer.errors[0][1][0][1]
        case "group", "Read":
            return (await send(HeartbeatRequest(name, 0, "runwake-doctor"))).error_code
        case "transactional-id", "Write":
            return (await send(EndTxnRequest(name, NOBODY, NOBODY, False))).error_code
    return None  # Read and Write imply Describe.
