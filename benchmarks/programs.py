"""The Go programs, built from source: the informer, and the player of scripts."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.streams import Script
from runwake.local import Server
from runwake.local.client import answers
from runwake.local.install import CondaTools, cache_directory
from runwake.local.ports import LOOPBACK, free_port
from runwake.local.process import Command
from runwake_runtime.kafka.client import Kafka

GO = CondaTools("go", ("go-nocgo=1.26",))


@cache
def built(name: str) -> Path:
    program = cache_directory() / "benchmarks" / name
    subprocess.run(
        [shutil.which("go") or GO.program("go"), "build", "-o", program, f"./{name}"],
        cwd=Path(__file__).with_name("go"),
        check=True,
    )
    return program


class _GoServer(Server):
    def __init__(self, directory: Path, args: Sequence[object], env: dict[str, str]) -> None:
        super().__init__(directory)
        listen = f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{listen}"
        self._go = Command([built(self.name), "-listen", listen, *map(str, args)], env=env)

    def is_ready(self) -> bool:
        return answers(f"{self.url}/readyz")

    def _prepare(self) -> Command:
        return self._go


class Informer(_GoServer):
    """With a namespace it is meant for the local API server, whose etcd cannot stream a list."""

    name = "informer"

    def __init__(
        self, directory: Path, kafka: Kafka, kubeconfig: Path, resource: str, namespace: str = ""
    ) -> None:
        source = ["-kubeconfig", kubeconfig, "-resource", resource, "-namespace", namespace]
        sink = ["-brokers", kafka.servers, "-topic", kafka.events_topic]
        env = {"KUBE_FEATURE_WatchListClient": "true"}
        super().__init__(directory, [*source, *sink], env)


class ReplayServer(_GoServer):
    """Stands in for the API server. Watches are silent until `play`."""

    name = "replay"

    def __init__(self, directory: Path, scripts: Sequence[Script]) -> None:
        super().__init__(directory, ["-scripts", _listing(directory, scripts)], {})
        self.kubeconfig = directory / "kubeconfig"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "replay", "cluster": {"server": self.url}}],
            "users": [{"name": "replay", "user": {}}],
            "contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}],
            "current-context": "replay",
        }
        self.kubeconfig.write_text(json.dumps(config))

    def play(self) -> None:
        """Return once the last notice has been sent."""
        build_opener(ProxyHandler({})).open(f"{self.url}/play", b"", timeout=None).close()


def write_pods(
    directory: Path, kubeconfig: Path, script: Script, rate: float
) -> list[tuple[str, float, float]]:
    """Play the script against a real API server: (revision, sent, answered) for each write."""
    options = ["-scripts", _listing(directory, [script]), "-kubeconfig", kubeconfig]
    printed = subprocess.check_output([built("replay"), *options, "-rate", str(rate)], text=True)
    return [(a, float(b), float(c)) for a, b, c in map(str.split, printed.splitlines())]


def _listing(directory: Path, scripts: Sequence[Script]) -> Path:
    path = directory / "scripts.json"
    path.write_text(json.dumps([script.description() for script in scripts]))
    return path
