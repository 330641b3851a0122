"""The local stack is real, keeps its data, and never leaves or harms a process."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import asyncpg
import psutil
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import NewTopic

from runwake.local import NODE_NAME, Etcd, KubeClient, Postgres, ServerError, Stack
from runwake.local.client import KubeError, answers, read_url
from runwake.local.install import Tools
from runwake.local.manifests import ENGINE_DEFINITIONS
from runwake.local.process import record_process, recorded_process
from runwake.local.services import runwake_command
from runwake_runtime.errors import UserError
from tests.support.proxy import Proxy
from tests.support.services import run_cli
from tests.support.stack import fresh_database, fresh_topic_prefix, kafka_admin, query
from tests.support.waiting import eventually, eventually_async


def live_servers(directory):
    records = Path(directory).glob("*/process.json")
    return {record.parent.name for record in records if recorded_process(record)}


def pod(name, **spec):
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "64"}}}
    return {"metadata": {"name": name}, "spec": {"containers": [container], **spec}}


@contextmanager
def background(command, stdout=subprocess.PIPE):
    with subprocess.Popen(command, stdout=stdout, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_pod_is_bound_to_the_node(kube, namespace):
    pods = f"/api/v1/namespaces/{namespace}/pods"
    kube.create(pods, pod("large"))
    assert eventually(lambda: kube.get(f"{pods}/large")["spec"].get("nodeName")) == NODE_NAME


def test_a_pod_with_a_missing_claim_gets_the_schedulers_message(kube, namespace):
    pods = f"/api/v1/namespaces/{namespace}/pods"
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}
    kube.create(pods, pod("blocked", volumes=[volume]))
    [condition] = eventually(lambda: kube.get(f"{pods}/blocked")["status"].get("conditions"))
    assert 'persistentvolumeclaim "absent" not found' in condition["message"]


@pytest.mark.parametrize("definition", ENGINE_DEFINITIONS, ids=lambda d: d["metadata"]["name"])
def test_an_engines_object_keeps_any_field_and_takes_its_pods_with_it(kube, namespace, definition):
    spec = definition["spec"]
    api_version = f"{spec['group']}/{spec['versions'][0]['name']}"
    identity = {"apiVersion": api_version, "kind": spec["names"]["kind"]}
    collection = f"/apis/{api_version}/namespaces/{namespace}/{spec['names']['plural']}"
    owner = kube.create(collection, {**identity, "metadata": {"name": "a"}, "spec": {"any": [1]}})
    assert owner["spec"] == {"any": [1]}

    pods = f"/api/v1/namespaces/{namespace}/pods"
    owned = pod("owned", schedulerName="none")
    reference = {**identity, "name": "a", "uid": owner["metadata"]["uid"]}
    owned["metadata"]["ownerReferences"] = [reference]
    kube.create(pods, owned)
    kube.delete(f"{collection}/a")
    eventually(lambda: kube.get(pods)["items"] == [])


async def test_the_database_refuses_a_wrong_password(stack):
    with pytest.raises(asyncpg.InvalidPasswordError):
        await asyncpg.connect(stack.database_url, password="wrong")


async def test_a_tests_topics_and_database_are_removed_afterwards(stack):
    async with kafka_admin(stack) as admin:
        with fresh_topic_prefix(stack) as prefix, fresh_database(stack) as url:
            topic = f"{prefix}.events"

            async def is_listed(expected):
                return (topic in await admin.list_topics()) == expected

            await admin.create_topics([NewTopic(topic, 1, 1)])
            await eventually_async(lambda: is_listed(True))
            assert query(url, "SELECT 1 AS one") == [{"one": 1}]
        await eventually_async(lambda: is_listed(False))
    with pytest.raises(asyncpg.InvalidCatalogNameError):
        query(url, "SELECT 1")


async def test_every_server_comes_back_from_a_kill_with_its_address_and_data(tmp_path):
    with Stack(tmp_path) as stack:
        async with kafka_admin(stack) as admin:
            await admin.create_topics([NewTopic("kept", 1, 1)])
        async with AIOKafkaProducer(bootstrap_servers=stack.kafka_servers) as producer:
            await producer.send_and_wait("kept", b"record")
        query(stack.database_url, "CREATE TABLE kept AS SELECT 7 AS number")
        stack.apiserver.client.create("/api/v1/namespaces", {"metadata": {"name": "kept"}})

        for server in stack.servers:
            server.kill()
        assert live_servers(tmp_path) == set()
        stack.start()

        async with AIOKafkaConsumer(
            "kept", bootstrap_servers=stack.kafka_servers, auto_offset_reset="earliest"
        ) as consumer:
            assert (await consumer.getone()).value == b"record"
        assert query(stack.database_url, "SELECT number FROM kept") == [{"number": 7}]
        assert stack.apiserver.client.get("/api/v1/namespaces/kept")["metadata"]["name"] == "kept"
    assert live_servers(tmp_path) == set()


def test_local_up_leaves_servers_running_until_local_down(tmp_path):
    home = tmp_path / "a directory with spaces"
    try:
        assert run_cli("local", "up", "--dir", home).returncode == 0
        addresses = Stack.attach(home)
        assert KubeClient(addresses.kubeconfig).get("/readyz") == "ok"
        assert query(addresses.database_url, "SELECT 1 AS one") == [{"one": 1}]
        assert (home / "env").stat().st_mode & 0o077 == 0

        again = run_cli("local", "up", "--dir", home)
        assert again.returncode == 2
        assert "already running" in again.stderr
        assert len(live_servers(home)) == 6
    finally:
        down = run_cli("local", "down", "--dir", home)
    assert down.returncode == 0
    assert live_servers(home) == set()
    assert (home / "postgres" / "data" / "PG_VERSION").exists()


@pytest.mark.parametrize("other", [{"started": -1}, {"boot": "an earlier one"}], ids=str)
def test_local_down_spares_a_process_that_reused_a_pid(tmp_path, other):
    record = tmp_path / "kafka" / "process.json"
    record.parent.mkdir()
    with background(["sleep", "60"]) as stranger:
        record_process(record, stranger.pid)
        identity = json.loads(record.read_text())
        record.write_text(json.dumps(identity | other))
        assert "Nothing was running" in run_cli("local", "down", "--dir", tmp_path).stdout
        assert stranger.poll() is None


@pytest.fixture
def controller(tmp_path):
    """A process with the controller manager's name and log, and the path of its record."""
    name = "kube-controller-manager"
    (tmp_path / name).mkdir()
    program = shutil.copy(shutil.which("sleep"), tmp_path / name / name)
    with (
        (tmp_path / name / f"{name}.log").open("a") as log,
        background([program, "60"], stdout=log) as process,
    ):
        record = tmp_path / name / "process.json"
        record_process(record, process.pid)
        yield process, record


def test_local_down_stops_a_server_that_was_recorded_by_a_cut_name(tmp_path, controller):
    process, record = controller
    identity = json.loads(record.read_text())
    older_form = {"pid": process.pid, "name": "kube-controller", "started": identity["started"]}
    record.write_text(json.dumps(older_form))

    assert "Stopped kube-controller-manager" in run_cli("local", "down", "--dir", tmp_path).stdout
    assert process.poll() == -signal.SIGTERM


@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_text("{")], ids=["lost", "cut"]
)
def test_local_down_names_a_server_that_it_could_not_stop_and_stops_the_rest(
    tmp_path, controller, damage
):
    process, record = controller
    damage(record)
    (tmp_path / "kafka").mkdir()
    with background(["sleep", "60"]) as kafka:
        record_process(tmp_path / "kafka" / "process.json", kafka.pid)
        down = run_cli("local", "down", "--dir", tmp_path)
        assert kafka.poll() == -signal.SIGTERM

    [line] = down.stderr.splitlines()
    assert f"could not stop kube-controller-manager (pid {process.pid})" in line
    assert down.returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_start_that_is_interrupted_leaves_no_process(tmp_path, stack, number):
    with background(runwake_command("local", "up", "--dir", str(tmp_path))) as parent:
        eventually(lambda: "kube-apiserver" in live_servers(tmp_path))
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(number)
        assert parent.wait() != 0

    def all_ended():
        alive = [child for child in children if child.is_running()]
        return all(child.status() == psutil.STATUS_ZOMBIE for child in alive)

    eventually(all_ended)


def test_a_failed_start_names_the_log_and_leaves_no_process(tmp_path):
    stack = Stack(tmp_path, kubernetes=False)
    stack.postgres.settings["no_such_setting"] = "1"
    with pytest.raises(ServerError, match="no_such_setting") as failure:
        stack.start()
    assert str(stack.postgres.log) in str(failure.value)
    assert live_servers(tmp_path) == set()


def test_a_server_outlives_its_starting_thread_and_stops_even_when_paused(tmp_path):
    postgres = Postgres(tmp_path, {"work_mem": "7MB"})
    with ThreadPoolExecutor() as threads:
        threads.submit(postgres.start).result()
    try:
        assert query(postgres.url, "SHOW work_mem") == [{"work_mem": "7MB"}]
        postgres.pause()
    finally:
        postgres.stop()
    assert postgres.exit_code == 0


def test_a_port_taken_since_the_last_start_is_replaced(tmp_path):
    port = Etcd(tmp_path).port
    assert Etcd(tmp_path).port == port
    with socket.create_server(("127.0.0.1", port)):
        assert Etcd(tmp_path).port != port


def test_the_proxy_stalls_cuts_and_restores(tmp_path):
    with Etcd(tmp_path) as etcd, Proxy(etcd.port) as proxy:
        health = f"http://{proxy.address}/health"
        assert answers(health)
        proxy.stall()
        with pytest.raises(TimeoutError):
            read_url(health, timeout=0.2)
        proxy.cut(refuse=True)
        assert not answers(health)
        proxy.restore()
        assert answers(health)


class FlakyTools(Tools):
    """Its first download breaks off half way."""

    def _fetch(self, prefix):
        attempts = prefix.parent / "attempts"
        first = not attempts.exists()
        with attempts.open("a") as tally:
            tally.write("x")
        prefix.mkdir()
        (prefix / ("half" if first else "whole")).touch()
        if first:
            raise ConnectionError("connection lost")


def test_a_broken_install_is_redone_once_however_many_ask(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNWAKE_CACHE_DIR", str(tmp_path))
    tools = FlakyTools("flaky", ("flaky=1",))
    with pytest.raises(UserError, match="could not install flaky: connection lost"):
        tools.install()
    with ThreadPoolExecutor(4) as threads:
        [prefix] = set(threads.map(Tools.install, [tools] * 4))
    assert sorted(path.name for path in prefix.iterdir()) == [".complete", "whole"]
    assert (tmp_path / "attempts").read_text() == "xx"


def test_a_cache_that_anyone_can_write_to_is_refused(tmp_path, monkeypatch):
    tmp_path.chmod(0o777)
    monkeypatch.setenv("RUNWAKE_CACHE_DIR", str(tmp_path))
    with pytest.raises(UserError, match="every user can write"):
        FlakyTools("flaky", ("flaky=1",)).install()


def test_a_missing_extra_gets_one_line(tmp_path):
    script = "import sys; sys.modules['rattler'] = None; from runwake.cli import main; main()"
    command = [sys.executable, "-c", script, "local", "up", "--dir", tmp_path]
    [line] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "pip install '.[local]'" in line


def test_up_refuses_a_taken_or_malformed_address_before_starting_anything(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for listen in (f"127.0.0.1:{taken.getsockname()[1]}", "8080", "127.0.0.1:99999"):
            [line] = run_cli("up", "--dir", tmp_path, "--listen", listen).stderr.splitlines()
            assert listen in line
    assert list(tmp_path.glob("*/*.log")) == []


def test_a_streaming_list_is_refused_so_that_a_real_controller_lists_in_pages(kube):
    """Accepted, it would fail in the middle of the stream, and a Go client would never sync."""
    streaming = "watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&timeoutSeconds=1"
    with pytest.raises(KubeError, match="sendInitialEvents is forbidden"):
        kube.get(f"/api/v1/namespaces?{streaming}&allowWatchBookmarks=true")
