"""runwake's own services as child processes: ready when /readyz says so, gone with their parent."""

import os
import signal
import socket
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from runwake.local.client import answers
from runwake.local.ports import LOOPBACK, free_port
from runwake.local.process import Command
from runwake.local.server import Server, wait_until_ready
from runwake_runtime.errors import UserError

_WILDCARDS = {"": LOOPBACK, "0.0.0.0": LOOPBACK, "::": "::1"}
# Settings meant for another broker or database would be wrong for the local ones.
_NOT_INHERITED = ("RUNWAKE_KAFKA_", "RUNWAKE_DATABASE_", "PG")


class Service(Server):
    """`runwake COMMAND ARGS...`, with `env` on top of this process's environment.

    Each replica needs a directory of its own. `listen` defaults to a free loopback port.
    """

    def __init__(
        self,
        command: str,
        directory: Path,
        env: Mapping[str, str],
        args: Sequence[str] = (),
        listen: str | None = None,
    ) -> None:
        self.name = command
        super().__init__(directory)
        self.env = dict(env)
        self.args = list(args)
        self.listen = listen or f"{LOOPBACK}:{free_port()}"
        host, port = _split_address(self.listen)
        host = _WILDCARDS.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def is_ready(self) -> bool:
        return answers(f"{self.url}/readyz")

    def _prepare(self) -> Command:
        # Otherwise whatever holds the port could answer /readyz in this service's place.
        require_free_address(self.listen)
        env = {**self.env, "RUNWAKE_LISTEN": self.listen}
        return Command(runwake_command(self.name, *self.args), env=child_environment(env))


def runwake_command(*arguments: str) -> list[str]:
    # -P keeps files in the working directory from being imported.
    return [sys.executable, "-P", "-m", "runwake", *arguments]


def child_environment(settings: Mapping[str, str]) -> dict[str, str]:
    inherited = {key: os.environ[key] for key in os.environ if not key.startswith(_NOT_INHERITED)}
    return {**inherited, **settings}


def require_free_address(listen: str) -> None:
    host, port = _split_address(listen)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        raise UserError(
            f"cannot listen on {listen}: {error.strerror}; choose another address with --listen"
        ) from error


@contextmanager
def running(*services: Server) -> Iterator[None]:
    """Start the services together, wait until all are ready, and stop them in reverse order."""
    with ExitStack() as started:
        for service in services:
            started.callback(service.stop)
            service.launch()
        wait_until_ready(services)
        yield


def supervise(servers: Iterable[Server]) -> NoReturn:
    """Block until one of the servers ends, then raise with its last log line."""
    servers = list(servers)
    while True:
        for server in servers:
            server.check()
        time.sleep(0.25)


def interrupt_on_termination() -> None:
    """Make SIGTERM and a closed terminal unwind like Ctrl-C, so that servers stop cleanly."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)


def _split_address(listen: str) -> tuple[str, int]:
    try:
        address = urlsplit(f"//{listen}")
        if address.port and address.netloc == listen:
            return address.hostname or "", address.port
    except ValueError:
        pass
    raise UserError(f"--listen must be host:port, such as 127.0.0.1:8080, not {listen!r}")
