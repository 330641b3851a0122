"""Kafka as a provider runs it: a policy for topics, a choice of codecs, and missing brokers."""

import json
import time

import pytest
from aiokafka.admin import NewTopic

from runwake import local
from runwake.doctor import examine
from runwake.doctor.kafka import check_log
from runwake.local.kafka import JAVA
from runwake_runtime.errors import OutageError
from runwake_runtime.kafka.client import Kafka, send_records, transaction
from runwake_runtime.kafka.patches import UnsupportedCompressionTypeError
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.topics import ensure_topics, events_topic, read_settings, state_topic
from tests.support.programs import run
from tests.support.services import run_cli
from tests.support.stack import unique_name
from tests.support.waiting import eventually_async

# The least that Confluent Cloud takes.
SEGMENT_BYTES = 52_428_800
POLICY = f"""
public class Policy implements org.apache.kafka.server.policy.CreateTopicPolicy {{
    public void configure(java.util.Map<String, ?> settings) {{}}
    public void close() {{}}
    public void validate(RequestMetadata topic) {{
        String size = topic.configs().get("segment.bytes");
        if (size != null && Long.parseLong(size) < {SEGMENT_BYTES})
            throw new org.apache.kafka.common.errors.PolicyViolationException("segment.bytes");
    }}
}}
"""


class StrictKafka(local.Kafka):
    """The only one of three brokers that has ever started."""

    def __init__(self, directory):
        settings = {"create.topic.policy.class.name": "Policy", "default.replication.factor": "3"}
        super().__init__(directory, settings)

    def _java(self, *arguments):
        command = super()._java(*arguments)
        path = command.arguments.index("-cp") + 1
        if not (source := self.directory / "Policy.java").exists():
            source.write_text(POLICY)
            run(JAVA.program("javac"), "-proc:none", "-cp", command.arguments[path], source)
        command.arguments[path] += f":{self.directory}"
        return command


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with StrictKafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


async def segment_bytes(kafka):
    async with kafka.admin() as admin:
        return int((await read_settings(kafka, admin, state_topic(kafka)))["segment.bytes"])


async def doctors_checks(kafka):
    report = await examine({"": lambda: check_log(kafka, ["watcher"], "default", "notify")})
    return [each for each in report[""] if "the topic" in each.finding]


async def test_segments_are_as_small_as_the_broker_allows(broker, stack, topic_prefix):
    for servers, size in ((broker.servers, SEGMENT_BYTES), (stack.kafka_servers, 2**20)):
        kafka = Kafka(servers, topic_prefix)
        await ensure_topics(kafka, state_topic(kafka), replicas=1)
        assert await segment_bytes(kafka) == size


async def test_the_printed_plan_passes_the_policy(broker):
    plan = json.loads(run_cli("topics", "plan", "--replicas=1", "-ojson").stdout)
    drafts = [NewTopic(each["name"], 1, 1, None, each["settings"]) for each in plan["topics"]]
    async with Kafka(broker.servers).admin() as admin:
        answer = await admin.create_topics(drafts, validate_only=True)
    assert [code for _, code, _ in answer.topic_errors] == [0] * len(drafts)


async def test_missing_brokers_are_waited_for_unless_one_copy_is_asked_for(broker):
    kafka = Kafka(broker.servers, unique_name())
    with pytest.raises(OutageError, match=r"needs 3 replicas.*topics create --replicas 1"):
        await ensure_topics(kafka, events_topic(kafka))
    assert [each.verdict for each in await doctors_checks(kafka)] == ["failed"] * 2

    await ensure_topics(kafka, events_topic(kafka), state_topic(kafka), replicas=1)
    events, state = await doctors_checks(kafka)
    assert events.verdict == state.verdict == "warning"
    assert "replication factor 1, though this cluster is meant for more" in events.finding


async def test_the_doctor_reads_a_topics_own_min_insync_replicas(stack, topic_prefix):
    kafka = Kafka(stack.kafka_servers, topic_prefix)
    settings = events_topic(kafka).settings_for(3)
    async with kafka.admin() as admin:
        await admin.create_topics([NewTopic(kafka.events_topic, 1, 1, None, settings)])
    await ensure_topics(kafka, state_topic(kafka))

    events, state = await doctors_checks(kafka)
    assert (events.verdict, events.fix) == ("failed", "set min.insync.replicas=1")
    assert state.verdict == "ok" and "replication factor 1, as there is one broker" in state.finding


@pytest.mark.parametrize(
    ("setting", "codec"), [("none", 0), (" GZIP", 1), ("snappy", 2), ("lz4", 3), ("", 4)]
)
async def test_batches_are_stored_in_the_chosen_compression(broker, monkeypatch, setting, codec):
    monkeypatch.setenv("RUNWAKE_KAFKA_COMPRESSION", setting)
    kafka, value = Kafka(broker.servers, unique_name()), b"again " * 1000
    topic = kafka.events_topic
    await ensure_topics(kafka, events_topic(kafka), replicas=1)
    async with kafka.producer("writer") as producer, transaction(producer, 60):
        # After an old record, the commit's marker would start a second segment.
        now_ms = round(time.time() * 1000)
        [sent] = await send_records(producer, topic, 0, [(b"key", value)], [], now_ms)
        await sent

    [segment] = (broker.directory / "data" / f"{topic}-0").glob("*.log")
    # The low bits of the first batch's attributes.
    assert segment.read_bytes()[22] & 7 == codec

    async def values():
        ranges = await offset_ranges(kafka, topic)
        return [each.value async for _, some in read_ranges(kafka, topic, ranges) for each in some]

    assert await eventually_async(values) == [value]


async def test_a_refused_compression_names_the_setting(stack):
    with pytest.raises(OutageError, match="not take zstd compression; change RUNWAKE_KAFKA_COMP"):
        async with Kafka(stack.kafka_servers).producer(None):
            raise UnsupportedCompressionTypeError
