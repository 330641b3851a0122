"""The compose file is valid and closed, and its containers' commands work when run directly."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request

import pytest

from runwake.local import Kafka, Postgres, Service
from runwake.local.client import read_url
from runwake.local.ports import free_port
from runwake.local.postgres import POSTGRESQL
from runwake.local.services import running
from runwake.simulation import ArgoRun, Cluster
from tests.support.chart import ROOT
from tests.support.programs import COMPOSE, run
from tests.support.waiting import eventually


def services_given(**env):
    flags = ["--file", ROOT / "docker-compose.yml", "--env-file", os.devnull]
    done = run(COMPOSE.program("docker-compose"), *flags, "config", "--format=json", env=env)
    assert done.stderr == ""
    return json.loads(done.stdout.replace("$$", "$"))["services"]


def test_it_needs_no_setting_opens_only_loopback_and_holds_no_password(tmp_path):
    services = services_given(HOME=str(tmp_path))
    assert services["setup"]["volumes"][-1]["source"] == str(tmp_path / ".kube/config")
    assert services["watcher"]["environment"]["RUNWAKE_LISTEN"].startswith("127.0.0.1:")
    for name in ("kafka", "postgres", "watcher", "processor"):
        service = services[name]
        assert service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        for setting, value in service["environment"].items():
            assert not re.search("(PASSWORD|TOKEN)$", setting)
            assert not re.search("//[^/]*:[^/]*@", value)


def test_its_containers_record_a_run_given_only_a_kubeconfig(stack, namespace, tmp_path):
    services = services_given(KUBECONFIG=str(stack.kubeconfig), RUNWAKE_NAMESPACES=namespace)
    postgres = Postgres(tmp_path / "postgres")
    ports = {"5432": postgres.port} | {
        port: free_port() for port in ("8080", "8081", "9092", "9093", "19092")
    }

    def here(name, text):
        """As the container would mean it: hosts are loopback, and only its own volumes exist."""
        text = re.sub(r"\b(0\.0\.0\.0|kafka|postgres)(?=[:/]\d)", "127.0.0.1", text)
        text = re.sub(r"(?<=[:/=])\d+\b", lambda port: str(ports.get(port[0], port[0])), text)
        for volume in services[name]["volumes"]:
            source = tmp_path / "volumes" / volume["source"]
            if volume["type"] == "volume":
                source.mkdir(parents=True, exist_ok=True)
            text = re.sub(rf"(?<!\S){volume['target']}\b", str(source), text)
        return text

    def environment(name):
        return {key: here(name, value) for key, value in services[name]["environment"].items()}

    def execute(name, command, **options):
        programs = [Path(sys.executable).parent, POSTGRESQL.install() / "bin"]
        env = {"PATH": ":".join(map(str, [*programs, os.environ["PATH"]]))}
        env |= environment(name) if name != "setup" else {}
        return run(*(here(name, word) for word in command), env=env, **options)

    def is_healthy(name):
        return execute(name, services[name]["healthcheck"]["test"][1:], check=False).returncode == 0

    def set_up():
        execute("setup", services["setup"]["entrypoint"] + services["setup"]["command"])
        return {file.name: file.read_text() for file in tmp_path.glob("volumes/secrets/*")}

    secrets = set_up()
    assert set_up() == secrets and len(set(secrets.values())) == 2
    # What the two server images do with their variables.
    postgres.password = Path(environment("postgres")["POSTGRES_PASSWORD_FILE"]).read_text().strip()
    kafka = Kafka(tmp_path / "kafka")
    kafka.properties = {
        key.removeprefix("KAFKA_").lower().replace("_", "."): value
        for key, value in environment("kafka").items()
    }
    processor, watcher = (
        Service(command, tmp_path / command, env, listen=env["RUNWAKE_LISTEN"])
        for name in ("processor", "watcher")
        for [command], env in [(services[name]["command"], environment(name))]
    )

    async def play():
        async with Cluster.connect(stack.kubeconfig) as cluster:
            played = await ArgoRun.create(cluster, namespace, "nightly", ["only"])
            await played.play("only", True)
            await played.end()

    def states(token):
        headers = {"Authorization": f"Bearer {token.strip()}"}
        page = json.loads(read_url(Request(f"{processor.url}/api/v1/runs", headers=headers)))
        return [each["state"] for each in page["items"]]

    checked = ("kafka", "postgres", "watcher", "processor")
    assert not any(map(is_healthy, checked))
    with running(kafka, postgres), running(processor, watcher):
        eventually(lambda: all(map(is_healthy, checked)))
        asyncio.run(play())
        eventually(lambda: states(secrets["api-token"]) == ["succeeded"])
        with pytest.raises(HTTPError, match="401"):
            states(secrets["database-password"])
