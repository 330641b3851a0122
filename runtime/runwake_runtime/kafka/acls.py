"""The least that each kind of client needs of a broker with an authorizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from runwake_runtime.kafka.client import Kafka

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
        Acl("topic", kafka.findings_topic, (*READ, "Write", *CHECK)),
        Acl("transactional-id", kafka.name("findings"), WRITE),
    ]


def reader_acls(kafka: Kafka) -> list[Acl]:
    """Replays, audits and the consumer API, whose groups are named after the topic they read."""
    topics = (kafka.events_topic, kafka.changes_topic, kafka.findings_topic)
    return [
        *(Acl("topic", topic, READ) for topic in topics),
        *(Acl("group", f"{topic}.", READ, "prefixed") for topic in topics),
    ]


def notifier_acls(kafka: Kafka, groups: Sequence[str]) -> list[Acl]:
    """Each route of a file has the group GROUP.ROUTE."""
    return [
        Acl("topic", kafka.changes_topic, READ),
        Acl("topic", kafka.findings_topic, READ),
        Acl("topic", kafka.name("undelivered"), (*READ, "Write", *CHECK)),
        *(Acl("group", kafka.name(f"changes.{group}"), READ) for group in groups),
        *(Acl("transactional-id", kafka.name(f"notify.{group}"), WRITE) for group in groups),
        *(
            Acl("group", kafka.name(f"{feed}.{group}."), READ, "prefixed")
            for group in groups
            for feed in ("changes", "findings")
        ),
        *(
            Acl("transactional-id", kafka.name(f"notify.{group}."), WRITE, "prefixed")
            for group in groups
        ),
    ]


def guard_acls(kafka: Kafka) -> list[Acl]:
    return [Acl("topic", kafka.events_topic, WRITE)]


def reconciler_acls(kafka: Kafka) -> list[Acl]:
    return [
        Acl("topic", kafka.events_topic, (*READ, "Write")),
        Acl("group", kafka.name("events.reconcile."), READ, "prefixed"),
    ]
