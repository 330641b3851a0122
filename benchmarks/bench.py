"""What every row gets: the stack, its size, fresh names, and processes whose use can be read."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from benchmarks.results import WrongStateError
from runwake.local import Addresses, Server, Service
from runwake.local.process import Command
from runwake.local.services import child_environment, runwake_command
from runwake_runtime.kafka.client import Kafka
from tests.support.stack import fresh_topic_prefix

T = TypeVar("T")

ROOT = Path(__file__).parents[1]
QUIET_SECONDS, QUIET_SHARE = 0.5, 0.02
DONE_ATTEMPTS = 20


@dataclass(frozen=True)
class Bench:
    """`profiles` is where `profiler` writes: one file for each service, named for the row."""

    stack: Addresses
    directory: Path
    scale: float
    rounds: int
    profiler: str | None
    profiles: Path

    def scaled(self, size: int, least: int = 1) -> int:
        return max(round(size * self.scale), least)

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.directory))

    def alternate(self, *trials: Callable[[], T]) -> list[list[T]]:
        """Each trial's results. The order turns round every round, so that drift favours none."""
        results: list[list[T]] = [[] for _ in trials]
        turns = list(zip(trials, results, strict=True))
        for _ in range(self.rounds):
            for trial, found in turns:
                found.append(trial())
            turns.reverse()
        return results

    @contextmanager
    def topics(self) -> Iterator[Kafka]:
        with fresh_topic_prefix(self.stack) as prefix:
            yield Kafka(self.stack.kafka_servers, prefix)

    def settings(self, kafka: Kafka, database_url: str = "") -> dict[str, str]:
        return {
            "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": kafka.servers,
            "RUNWAKE_TOPIC_PREFIX": kafka.prefix,
            "RUNWAKE_DATABASE_URL": database_url,
        }

    def watcher(self, kafka: Kafka, kubeconfig: Path, *args: str) -> Service:
        return self._service("watcher", self.settings(kafka), ["--kubeconfig", kubeconfig, *args])

    def processor(self, kafka: Kafka, database_url: str) -> Service:
        return self._service("processor", self.settings(kafka, database_url), [])

    def _service(self, command: str, env: Mapping[str, str], args: Sequence) -> Service:
        if not self.profiler:
            return Service(command, self.scratch(), env, args)
        service = _PROFILED[self.profiler](command, self.scratch(), env, args)
        self.profiles.mkdir(parents=True, exist_ok=True)
        service.profile = self.profiles.absolute() / command
        return service


class _UnderCProfile(Service):
    profile: Path

    def _prepare(self) -> Command:
        command = super()._prepare()
        python, isolated, *rest = command.arguments
        profiling = ["-m", "cProfile", "-o", f"{self.profile}.prof"]
        return replace(command, arguments=[python, isolated, *profiling, *rest])


class _UnderPySpy(Service):
    profile: Path

    def launch(self) -> None:
        super().launch()
        options = ["--nonblocking", "--rate", "200", "--format", "raw", "-o", f"{self.profile}.txt"]
        self._spy = subprocess.Popen(
            ["py-spy", "record", "--pid", str(self.pid), *options], stdout=subprocess.DEVNULL
        )

    def stop(self) -> None:
        self._spy.send_signal(signal.SIGINT)
        self._spy.wait()
        super().stop()


_PROFILED = {"cprofile": _UnderCProfile, "py-spy": _UnderPySpy}


def cpu_seconds(server: Server) -> float:
    """User and system time of all the process's threads, from its own clock in the kernel."""
    server.check()
    return time.clock_gettime((~server.pid << 3) | 2)


def cpu_once_quiet(server: Server) -> float:
    """Asks the process nothing, as an answer would cost it CPU."""
    after = cpu_seconds(server)
    while True:
        time.sleep(QUIET_SECONDS)
        before, after = after, cpu_seconds(server)
        if after - before < QUIET_SHARE * QUIET_SECONDS:
            return after


def cpu_once_done(server: Server, check: Callable[[], T]) -> tuple[float, T]:
    """A process is also quiet while it waits for Kafka, so only the check shows that it is done."""

    def attempt() -> tuple[float, T]:
        return cpu_once_quiet(server), check()

    wrong = retry_if_exception_type(WrongStateError)
    return Retrying(retry=wrong, stop=stop_after_attempt(DONE_ATTEMPTS), reraise=True)(attempt)


def megabytes(server: Server, *, peak: bool = False) -> float:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[1]) * 1024 / 1e6


def seconds_to_start(server: Server, started: ExitStack) -> float:
    began = time.perf_counter()
    started.enter_context(server)
    return time.perf_counter() - began


def timed_command(settings: Mapping[str, str], *arguments: str) -> tuple[float, str]:
    command, env, began = runwake_command(*arguments), child_environment(settings), time.monotonic()
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        said = " ".join((done.stderr[-300:] or done.stdout[:300]).split())
        raise WrongStateError(f"`runwake {arguments[0]}` ended with {done.returncode}: {said}")
    return time.monotonic() - began, done.stdout


def run_module(module: str, *arguments: object) -> str:
    """Run a Python peer to its end in a process of its own, and return what it printed."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    env = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
    return subprocess.check_output(command, cwd=ROOT, env=env, text=True)
