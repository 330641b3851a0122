"""Whether Kafka has safe topics, and would let this user do all that a role does."""

from collections.abc import AsyncIterator, Sequence

from aiokafka.admin import AIOKafkaAdminClient

from runwake.doctor import Check
from runwake.doctor.kafka_acls import refused_operations
from runwake.doctor.replication import check_replication, fewest
from runwake.notifier.undelivered import undelivered_topic
from runwake_runtime.errors import UserError
from runwake_runtime.kafka import acls as kafka_acls
from runwake_runtime.kafka import topics
from runwake_runtime.kafka.client import BATCH_BYTES, Kafka
from runwake_runtime.kafka.faults import ASK_FOR_ACLS
from runwake_runtime.kafka.replication import count_brokers
from runwake_watcher.settings import check_cluster_name


async def check_log(
    kafka: Kafka, roles: Sequence[str], cluster: str, notify_group: str
) -> AsyncIterator[Check]:
    check_cluster_name(cluster)
    needed = {
        "watcher": kafka_acls.watcher_acls(kafka, [cluster]),
        "processor": kafka_acls.processor_acls(kafka),
        "reader": kafka_acls.reader_acls(kafka),
        "notifier": kafka_acls.notifier_acls(kafka, [notify_group]),
        "guard": kafka_acls.guard_acls(kafka),
        "reconciler": kafka_acls.reconciler_acls(kafka),
    }
    async with kafka.admin() as admin:
        await admin.describe_topics([])
        yield Check("ok", f"connected to {kafka} with {kafka.security.protocol}")
        hidden: set[str] = set()
        for role in roles:
            refusals = await refused_operations(admin, needed[role])
            for acl, operations in refusals.items():
                where = f"the {acl.resource} {acl.name}"
                yield Check(
                    "failed", f"the {role} lacks {', '.join(operations)} on {where}", ASK_FOR_ACLS
                )
                if {"Describe", "DescribeConfigs"} & set(operations):
                    hidden.add(acl.name)
            if not refusals:
                yield Check("ok", f"has every right that the {role} needs")
        of_topics = [acl for role in roles for acl in needed[role] if acl.resource == "topic"]
        used = {acl.name: acl for acl in of_topics if acl.name not in hidden}
        for topic in (*topics.all_topics(kafka), undelivered_topic(kafka)):
            if topic.name in used:
                as_reader = "DescribeConfigs" not in used[topic.name].operations
                async for check in _check_topic(kafka, admin, topic, as_reader):
                    yield check


async def _check_topic(
    kafka: Kafka, admin: AIOKafkaAdminClient, topic: topics.Topic, as_reader: bool
) -> AsyncIterator[Check]:
    subject = f"the topic {topic.name}"
    if await topics.is_missing(admin, topic):
        if as_reader:
            fix = "ask for the topics that `runwake topics plan` prints"
            yield Check("failed", f"{subject} does not exist, and won't be created", fix)
        else:
            yield await _check_creating(kafka, admin, topic)
        return
    if as_reader:
        yield Check("ok", f"{subject} exists")
        return
    settings = await topics.read_settings(kafka, admin, topic)
    try:
        topics.refuse_if_unsafe(topic, settings)
    except UserError as error:
        yield Check.of(error)
        return
    faults = []
    if int(settings.get("max.message.bytes", BATCH_BYTES)) < BATCH_BYTES:
        fix = f"set max.message.bytes to at least {BATCH_BYTES}"
        faults.append(Check("failed", f"{subject} would refuse a full batch", fix))
    for limit, wanted in topic.settings.items():
        if wanted == "-1" and settings.get(limit, wanted) != wanted:
            finding = f"{subject} has {limit}={settings[limit]}, so replays will lack old events"
            faults.append(Check("warning", finding, f"set {limit}=-1"))
    if settings.get("unclean.leader.election.enable") == "true":
        finding = f"{subject} can lose acknowledged records when a broker fails"
        faults.append(Check("warning", finding, "set unclean.leader.election.enable=false"))
    [described] = await admin.describe_topics([topic.name])
    partitions, needed = described["partitions"], int(settings.get("min.insync.replicas", 1))
    faults += check_replication(subject, partitions, needed, await count_brokers(admin))
    copies = fewest(partitions, "replicas")
    fine = f"{subject} has the right settings, with replication factor {copies}"
    fine += f" and min.insync.replicas={needed}" if copies > 1 else ", as there is one broker"
    for check in faults or [Check("ok", fine)]:
        yield check


async def _check_creating(kafka: Kafka, admin: AIOKafkaAdminClient, topic: topics.Topic) -> Check:
    try:
        copies = await topics.create(kafka, admin, topic, dry_run=True)
    except UserError as error:
        return Check.of(error)
    finding = f"does not exist yet, and will be created with replication factor {copies}"
    return Check("ok", f"the topic {topic.name} {finding}")
