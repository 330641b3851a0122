"""Each way of logging in works against a real broker, and each refusal is named with its fix."""

import asyncio
import base64
import json
import time

import pytest
from aiohttp import web
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import NewTopic

from runwake.doctor import examine
from runwake.doctor.kafka import check_log
from runwake.local.ports import free_port
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.ranges import offset_ranges, read_ranges
from runwake_runtime.kafka.security import Security
from runwake_runtime.kafka.topics import all_topics, ensure_topics, events_topic, state_topic
from tests.support.secured import ROLES, SecuredKafka, certificate, topics_plan
from tests.support.services import run_cli
from tests.support.stack import unique_name
from tests.support.waiting import eventually_async

PREFIX = "team-a"


@pytest.fixture(scope="module")
def plan():
    return topics_plan(PREFIX)


@pytest.fixture(scope="module")
def broker(tmp_path_factory, plan):
    with SecuredKafka(tmp_path_factory.mktemp("kafka")) as broker:
        broker.carry_out(plan)
        yield broker


def client(env, prefix=PREFIX):
    return Kafka(env["RUNWAKE_KAFKA_BOOTSTRAP_SERVERS"], prefix, Security.from_environment(env))


def tls_only(broker, address):
    return {
        "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": address,
        "RUNWAKE_KAFKA_SSL_CA_FILE": str(broker.authority.file),
    }


def mutual(broker, own):
    return tls_only(broker, broker.mutual) | {
        "RUNWAKE_KAFKA_SSL_CERT_FILE": str(own.file),
        "RUNWAKE_KAFKA_SSL_KEY_FILE": str(own.key),
    }


def token(seconds=600):
    """The unsigned kind that a broker's default validator takes."""
    claims = {"sub": "runwake-watcher", "iat": time.time() - 900, "exp": time.time() + seconds}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


async def publish(kafka, value=b"value"):
    async with kafka.producer("watcher.one") as producer, producer.transaction():
        await producer.send_and_wait(kafka.events_topic, value, partition=0)


async def assert_works_as_a_watcher(kafka):
    value = unique_name().encode()
    await ensure_topics(kafka, events_topic(kafka), state_topic(kafka))
    await publish(kafka, value)
    ranges = await offset_ranges(kafka, kafka.events_topic)
    batches = read_ranges(kafka, kafka.events_topic, ranges)
    assert value in [record.value async for _, records in batches for record in records]


async def refusal(work):
    with pytest.raises(UserError) as caught:
        await work
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
async def test_a_password_logs_in(broker, mechanism):
    await assert_works_as_a_watcher(client(broker.login("watcher", mechanism)))


async def test_a_client_certificate_logs_in(broker, tmp_path):
    own = certificate(tmp_path, "runwake-watcher", broker.authority)
    await assert_works_as_a_watcher(client(mutual(broker, own)))


async def test_a_token_file_logs_in(broker, tmp_path):
    (tmp_path / "token").write_text(token() + "\n")
    env = {"RUNWAKE_KAFKA_OAUTH_TOKEN_FILE": str(tmp_path / "token")}
    await assert_works_as_a_watcher(client(tls_only(broker, broker.sasl) | env))


async def test_client_credentials_fetch_one_token_for_many_connections(broker):
    requests = []

    async def issue(request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"id:right").decode():
            raise web.HTTPUnauthorized
        requests.append(dict(await request.post()))
        return web.json_response({"access_token": token(), "expires_in": "600"})

    app, port = web.Application(), free_port()
    app.add_routes([web.post("/token", issue)])
    runner = web.AppRunner(app)
    await runner.setup()
    env = tls_only(broker, broker.sasl) | {
        "RUNWAKE_KAFKA_OAUTH_TOKEN_URL": f"http://127.0.0.1:{port}/token",
        "RUNWAKE_KAFKA_OAUTH_CLIENT_ID": "id",
        "RUNWAKE_KAFKA_OAUTH_CLIENT_SECRET": "right",
        "RUNWAKE_KAFKA_OAUTH_SCOPE": "kafka",
        "RUNWAKE_KAFKA_OAUTH_EXTENSIONS": "logicalCluster=one",
    }
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
        await assert_works_as_a_watcher(client(env))
        said = await refusal(publish(client(env | {"RUNWAKE_KAFKA_OAUTH_CLIENT_SECRET": "wrong"})))
    finally:
        await runner.cleanup()
    assert requests == [{"grant_type": "client_credentials", "scope": "kafka"}]
    assert "answered 401; check RUNWAKE_KAFKA_OAUTH_CLIENT_ID" in said


async def test_each_failure_to_connect_names_its_cause_and_its_setting(broker, tmp_path):
    login, servers = broker.login("watcher"), "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS"
    stranger = certificate(tmp_path, "stranger")
    by_name = broker.sasl.replace("127.0.0.1", "localhost")
    wrong = {"RUNWAKE_KAFKA_SASL_PASSWORD": "not-the-password"}
    no_tls = {"RUNWAKE_KAFKA_SECURITY_PROTOCOL": "SASL_PLAINTEXT", "RUNWAKE_KAFKA_SSL_CA_FILE": ""}
    expired = {"RUNWAKE_KAFKA_OAUTH_TOKEN": token(-600)}
    cases = [
        (login | wrong, "refused the SCRAM-SHA-512 login", "SASL_PASSWORD"),
        (broker.login("watcher", "PLAIN") | wrong, "refused the PLAIN login", "SASL_PASSWORD"),
        (tls_only(broker, broker.sasl) | expired, "refused the OAUTHBEARER token", "expiry"),
        (tls_only(broker, broker.sasl), "needs a SASL login", "SASL_MECHANISM"),
        (login | {"RUNWAKE_KAFKA_SSL_CA_FILE": str(stranger.file)}, "not accepted", "CA_FILE"),
        (login | {"RUNWAKE_KAFKA_SSL_CA_FILE": ""}, "not accepted", "CA_FILE"),
        (login | {servers: by_name}, "Hostname mismatch", "host name"),
        (tls_only(broker, broker.mutual), "client certificate", "CERT_FILE"),
        (mutual(broker, stranger), "client certificate", "CERT_FILE"),
        ({servers: broker.sasl}, "needs TLS", "SECURITY_PROTOCOL"),
        (login | {servers: broker.servers}, "does not use TLS", "SECURITY_PROTOCOL"),
        (login | no_tls | {servers: broker.servers}, "takes no SASL login", "SASL_MECHANISM"),
        ({servers: broker.nowhere}, "refused", "BOOTSTRAP_SERVERS"),
        ({servers: broker.misleading}, f"on to {broker.nowhere}", "advertised.listeners"),
    ]
    for env, cause, fix in cases:
        kafka = client(env)
        said = await refusal(ensure_topics(kafka, events_topic(kafka)))
        assert cause in said and fix in said.rpartition("; ")[2], said
        assert broker.password not in said and "not-the-password" not in said


def test_a_command_shows_a_refusal_as_one_line(broker):
    env = broker.login("watcher") | {"RUNWAKE_KAFKA_SASL_PASSWORD": "wrong"}
    done = run_cli("topics", "create", env=env)
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert "refused the SCRAM-SHA-512 login" in line


async def test_a_missing_acl_is_named(broker):
    reader, processor = client(broker.login("reader")), client(broker.login("processor"))

    async def write_the_log():
        async with processor.producer("relay") as producer, producer.transaction():
            await producer.send_and_wait(processor.events_topic, b"value")

    async def join_the_processors():
        async with reader.consumer(group_id=reader.name("processor")) as consumer:
            consumer.subscribe([reader.events_topic])
            await consumer.getmany(timeout_ms=10_000)

    for work, named in (
        (publish(reader), "the transactional id team-a.watcher.one"),
        (write_the_log(), "the topic team-a.events"),
        (join_the_processors(), "the group team-a.processor"),
        (ensure_topics(reader, state_topic(reader)), "the topic team-a.watcher-state"),
        (ensure_topics(reader, events_topic(reader)), "DescribeConfigs"),
    ):
        said = await refusal(work)
        assert named in said and "runwake topics plan" in said, said


async def test_a_missing_topic_that_may_not_be_created_is_named(broker):
    prefix = unique_name()
    broker.carry_out(topics_plan(prefix) | {"topics": []})
    kafka = client(broker.login("watcher"), prefix)
    said = await refusal(ensure_topics(kafka, events_topic(kafka)))
    assert f"{prefix}.events does not exist" in said and "runwake topics plan" in said
    assert [each.finding.partition(": ")[2] for each in await failures(kafka, "watcher")] == [
        f"the topic {prefix}.{name} does not exist and could not be created "
        "(this user may not create it)"
        for name in ("events", "watcher-state")
    ]


async def test_rotated_files_are_read_when_a_running_client_reconnects(broker, tmp_path):
    user = tmp_path / "user"
    user.write_text("runwake-reader\n")
    env = broker.login("reader") | {
        "RUNWAKE_KAFKA_SASL_USERNAME": "",
        "RUNWAKE_KAFKA_SASL_USERNAME_FILE": str(user),
    }
    own = certificate(tmp_path, "runwake-reader", broker.authority)
    renewed = certificate(tmp_path, "runwake-watcher", broker.authority)
    state = f"{PREFIX}.watcher-state"
    async with client(env).admin() as by_login, client(mutual(broker, own)).admin() as by_key:
        for admin in (by_login, by_key):
            assert state not in await admin.list_topics()
        user.write_text("runwake-watcher\n")
        renewed.file.replace(own.file)
        renewed.key.replace(own.key)
        for admin in (by_login, by_key):
            for connection in admin._client._conns.values():
                connection.close()
            assert state in await admin.list_topics()


async def test_no_client_makes_the_broker_create_a_topic(broker):
    kafka = Kafka(broker.servers, unique_name(), Security())
    async with kafka.consumer(group_id="any") as consumer:
        consumer.subscribe([kafka.events_topic])
        await consumer._client.force_metadata_update()
    async with kafka.consumer() as consumer:
        consumer.assign([TopicPartition(kafka.state_topic, 0)])
        await consumer._client.force_metadata_update()
    async with kafka.producer("any") as producer:
        await producer.client.add_topic(kafka.changes_topic)
    async with kafka.admin() as admin:
        await admin.describe_topics([kafka.events_topic])
    # A plain client does make this broker create one, and it asks last.
    async with AIOKafkaConsumer(kafka.name("plain"), bootstrap_servers=broker.servers):
        await eventually_async(lambda: kafka.name("plain") in broker.topics())
    assert [name for name in broker.topics() if kafka.prefix in name] == [kafka.name("plain")]


async def test_services_that_start_together_all_find_usable_topics(broker):
    kafka = Kafka(broker.servers, unique_name(), Security())

    async def start():
        await ensure_topics(kafka, *all_topics(kafka))
        return [len(await offset_ranges(kafka, topic.name)) for topic in all_topics(kafka)]

    assert await asyncio.gather(*(start() for _ in range(4))) == [[6, 6, 6, 1]] * 4


@pytest.mark.parametrize(
    ("name", "policy", "wanted"),
    [
        ("events", "compact", "delete"),
        ("events", "compact,delete", "delete"),
        ("changes", "compact", "delete"),
        ("watcher-state", "delete", "compact"),
        ("watcher-state", "compact,delete", "compact"),
    ],
)
async def test_an_unsafe_cleanup_policy_is_refused_and_not_waited_out(broker, name, policy, wanted):
    kafka = Kafka(broker.servers, unique_name(), Security())
    [topic] = [each for each in all_topics(kafka) if each.name == kafka.name(name)]
    async with kafka.admin() as admin:
        await admin.create_topics([NewTopic(topic.name, 1, 1, None, {"cleanup.policy": policy})])
    with pytest.raises(UserError, match=f"{topic.name} .*; set cleanup.policy={wanted}$") as caught:
        await ensure_topics(kafka, topic)
    assert not isinstance(caught.value, OutageError)
    found = await failures(kafka, "watcher", "processor")
    assert [each.fix for each in found] == [f"set cleanup.policy={wanted}"]


async def failures(kafka, *roles):
    report = await examine({"": lambda: check_log(kafka, roles, "one", "notify")})
    return [check for check in report[""] if check.verdict == "failed"]


async def test_the_doctor_passes_the_printed_acls_and_fences_nobody(broker):
    watcher = client(broker.login("watcher"))
    async with watcher.producer("watcher.one") as producer, producer.transaction():
        await producer.send_and_wait(watcher.events_topic, b"before", partition=0)
        for role in ROLES:
            assert await failures(client(broker.login(role)), role) == []
        await producer.send_and_wait(watcher.events_topic, b"after", partition=0)


async def test_the_doctor_names_each_right_that_is_withheld(broker, plan, tmp_path):
    rights = [
        (each, acl, operation)
        for each in plan["principals"]
        for acl in each["acls"]
        for operation in acl["operations"]
        if operation != "Describe"
    ]
    users = [f"user{number}" for number in range(len(rights))]
    principals = [
        {"principal": f"User:{user}", "acls": [acl | {"operations": ["Describe", operation]}]}
        for user, withheld in zip(users, rights, strict=True)
        for each, acl, operation in rights
        if each is withheld[0] and (each, acl, operation) != withheld
    ]
    broker.carry_out({"topics": [], "principals": principals})
    for user, (each, acl, operation) in zip(users, rights, strict=True):
        kafka = client(mutual(broker, certificate(tmp_path, user, broker.authority)))
        [failure] = await failures(kafka, each["role"])
        assert f"{operation} on the {acl['resource']} {acl['name']}" in failure.finding
