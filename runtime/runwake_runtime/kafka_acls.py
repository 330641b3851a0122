"""The least that each kind of client needs of a broker with an authorizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from runwake_runtime.kafka import Kafka

READ = ("Describe", "Read")
WRITE = ("Describe", "Write")
CHECK = ("DescribeConfigs",)


@dataclass(frozen=True)
class Acl:
    resource: Literal["topic", "group", "transactional-id"]
    name: str
    operations: tuple[str, ...]
    pattern: Literal["literal", "prefixed"] = "literal"


def watcher_acls(kafka: Kafka, clusters: Sequence[str] = ()) -> list[Acl]:
    """For the watchers of these clusters or, given none, of any.

    A watcher reads the log to rebuild a lost memory.
    """
    use = (*READ, "Write", *CHECK)
    ids = [Acl("transactional-id", kafka.name(f"watcher.{name}"), WRITE) for name in clusters]
    return [
        Acl("topic", kafka.events_topic, use),
        Acl("topic", kafka.state_topic, use),
        *(ids or [Acl("transactional-id", kafka.name("watcher."), WRITE, "prefixed")]),
    ]


def processor_acls(kafka: Kafka) -> list[Acl]:
    return [
        Acl("topic", kafka.events_topic, (*READ, *CHECK)),
        Acl("topic", kafka.changes_topic, (*WRITE, *CHECK)),
        Acl("group", kafka.name("processor"), READ),
        Acl("group", kafka.name("relay"), READ),
        Acl("transactional-id", kafka.name("relay"), WRITE),
    ]


def reader_acls(kafka: Kafka, groups: Sequence[str] = ()) -> list[Acl]:
    """Replays and audits join no group. Groups are named, so no reader can join the processor's."""
    return [
        Acl("topic", kafka.events_topic, READ),
        Acl("topic", kafka.changes_topic, READ),
        *(Acl("group", kafka.name(group), READ) for group in groups),
    ]
