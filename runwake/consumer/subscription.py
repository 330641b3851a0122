"""What a consumer reads, and as whom. No name of a user's group can be one of runwake's own."""

import os
import re
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka


class Settings(TypedDict, total=False):
    """`servers` and `topic_prefix` default to the environment, which also holds TLS and SASL.

    `start` applies where the group has no offset. `accept_loss` goes on from the oldest record
    that is left, instead of raising LostRecordsError.
    """

    servers: str | None
    topic_prefix: str | None
    start: Literal["beginning", "end"]
    accept_loss: bool


@dataclass(frozen=True)
class Subscription:
    kafka: Kafka
    topic: str
    group: str
    from_end: bool
    accept_loss: bool

    @classmethod
    def to(
        cls,
        topic: Literal["changes", "events", "findings"],
        group: str,
        **settings: Unpack[Settings],
    ) -> "Subscription":
        if unknown := settings.keys() - Settings.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", group):
            raise UserError(f"the group {group!r} must be 1 to 100 letters, digits, '.', '_', '-'")
        start = settings.get("start", "beginning")
        if start not in ("beginning", "end"):
            raise UserError(f"start must be 'beginning' or 'end', not {start!r}")
        servers = settings.get("servers") or os.environ.get("RUNWAKE_KAFKA_BOOTSTRAP_SERVERS")
        if not servers:
            raise UserError("set RUNWAKE_KAFKA_BOOTSTRAP_SERVERS, or pass servers='host:port'")
        prefix = settings.get("topic_prefix") or os.environ.get("RUNWAKE_TOPIC_PREFIX")
        kafka = Kafka(servers, prefix or "runwake")
        return cls(
            kafka,
            topic=kafka.name(topic),
            group=kafka.name(f"{topic}.{group}"),
            from_end=start == "end",
            accept_loss=settings.get("accept_loss", False),
        )
