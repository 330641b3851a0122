"""The whole stack comes up together or not at all, and one directory holds all that it keeps."""

import fcntl
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from runwake.local.control_plane import KUBERNETES, ApiServer, ControllerManager, Etcd, Scheduler
from runwake.local.files import own_directory, write_private
from runwake.local.kafka import Kafka
from runwake.local.manifests import ENGINE_DEFINITIONS
from runwake.local.postgres import Postgres
from runwake.local.server import Server, ServerError, wait_until_ready
from runwake_runtime.errors import UserError

# Each stops before the ones that it needs.
_STOP_ORDER = (Scheduler, ControllerManager, ApiServer, Etcd, Postgres, Kafka)


@dataclass(eq=False)
class Addresses:
    """How to reach a stack, as the environment variables that runwake and kubectl read."""

    env: dict[str, str]

    @property
    def kubeconfig(self) -> Path:
        return Path(self.env["KUBECONFIG"])

    @property
    def kafka_servers(self) -> str:
        return self.env["RUNWAKE_KAFKA_BOOTSTRAP_SERVERS"]

    @property
    def database_url(self) -> str:
        return self.env["RUNWAKE_DATABASE_URL"]


class Stack(Addresses):
    """Kafka, PostgreSQL and, unless `kubernetes` is false, a control plane.

    To change a server's settings, do so before entering: `stack.apiserver.flags.append(...)`.
    """

    def __init__(self, directory: Path | str, *, kubernetes: bool = True) -> None:
        self.directory = home = own_directory(Path(directory))
        self.kubernetes = kubernetes
        with _sole_use(home):
            self.kafka = Kafka(home / Kafka.name)
            self.postgres = Postgres(home / Postgres.name)
            self.servers: list[Server] = [self.kafka, self.postgres]
            self.env = {
                "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": self.kafka.servers,
                "RUNWAKE_DATABASE_URL": self.postgres.url,
            }
            if kubernetes:
                self.etcd = Etcd(home / Etcd.name)
                self.apiserver = ApiServer(home / ApiServer.name, self.etcd.url)
                config = self.apiserver.kubeconfig
                self.controller_manager = ControllerManager(home / ControllerManager.name, config)
                self.scheduler = Scheduler(home / Scheduler.name, config)
                self.servers += [self.etcd, self.apiserver, self.controller_manager, self.scheduler]
                self.env["KUBECONFIG"] = str(config)

    @property
    def kubectl(self) -> Path:
        return KUBERNETES.program("kubectl")

    def start(self) -> None:
        with _sole_use(self.directory), ExitStack() as on_failure:
            for server in self.servers:
                for tools in server.tools:
                    tools.install()
            on_failure.callback(self.stop)
            if self.kubernetes:
                self.etcd.launch()
                self.apiserver.launch()
            self.kafka.launch()
            self.postgres.launch()
            if self.kubernetes:
                self._finish_control_plane()
            wait_until_ready(self.servers)
            lines = (f"{key}={shlex.quote(value)}\n" for key, value in self.env.items())
            write_private(self.directory / "env", "".join(lines))
            on_failure.pop_all()

    def stop(self) -> None:
        # An ExitStack goes on to the remaining servers after a second Ctrl-C.
        with ExitStack() as stops:
            for server in self.servers:
                stops.callback(server.stop)

    def detach(self) -> None:
        """Leave the servers running after this process ends, until `Stack.stop_in`."""
        for server in self.servers:
            server.detach()

    @staticmethod
    def attach(directory: Path) -> Addresses:
        """The addresses of a stack that another process started."""
        env = directory / "env"
        if not (env.exists() and Kafka.running_in(directory / Kafka.name)):
            raise UserError(
                f"no stack is running: start it with runwake local up --dir {directory}"
            )
        return Addresses(dict(line.split("=", 1) for line in shlex.split(env.read_text())))

    @staticmethod
    def stop_in(directory: Path) -> list[str]:
        """Stop the servers that were started in `directory`, keep their data, and name them."""
        if not directory.is_dir():
            raise UserError(f"there is no stack in {directory}: no such directory")
        home = own_directory(directory)
        stopped = [kind.name for kind in _STOP_ORDER if kind.stop_in(home / kind.name)]
        if left := [
            f"{kind.name} (pid {', '.join(map(str, pids))})"
            for kind in _STOP_ORDER
            if (pids := kind.pids_in(home / kind.name))
        ]:
            raise ServerError(f"could not stop {', '.join(left)}; end what is left with `kill`")
        return stopped

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _finish_control_plane(self) -> None:
        wait_until_ready([self.etcd, self.apiserver])
        # The garbage collector takes up to 30 s to notice a kind that is defined after it starts.
        self.apiserver.define(*ENGINE_DEFINITIONS)
        self.apiserver.add_node()
        self.controller_manager.launch()
        self.scheduler.launch()


@contextmanager
def _sole_use(directory: Path) -> Iterator[None]:
    with (directory / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another process is starting a stack in {directory}") from None
        if any(kind.running_in(directory / kind.name) for kind in _STOP_ORDER):
            raise UserError(
                f"a stack is already running in {directory}: "
                f"stop it with runwake local down --dir {shlex.quote(str(directory))}"
            )
        yield
