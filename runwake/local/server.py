"""A server starts again on the same ports and data, and a failed start names the log to read."""

import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self

import psutil

from runwake.local.files import own_directory
from runwake.local.install import Tools
from runwake.local.process import (
    POLL_SECONDS,
    Child,
    Command,
    end_process,
    record_process,
    recorded_process,
    writers_of,
)
from runwake_runtime.errors import UserError

START_SECONDS = 120.0
STOP_SECONDS = 20.0


class ServerError(UserError):
    exit_code = 1


class Server(ABC):
    """One process with its own directory. Settings changed while it is down apply at `start`."""

    name: str
    tools: ClassVar[tuple[Tools, ...]] = ()
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM

    def __init__(self, directory: Path) -> None:
        self.directory = own_directory(directory)
        self.log = self.directory / f"{self.name}.log"
        self._record = self._record_in(self.directory)
        self._child: Child | None = None
        self._log_start = 0
        self.refuse_if_running_in(self.directory)

    @abstractmethod
    def _prepare(self) -> Command:
        """Write whatever the server needs on disk, and return the command that runs it."""

    @abstractmethod
    def is_ready(self) -> bool: ...

    @property
    def pid(self) -> int:
        return self._started().pid

    @property
    def exit_code(self) -> int | None:
        return self._started().exit_code()

    @property
    def running(self) -> bool:
        return self._child is not None and self.exit_code is None

    def start(self) -> None:
        self.launch()
        self.wait_ready()

    def launch(self) -> None:
        """Start without waiting, so that several servers can come up together."""
        self.refuse_if_running_in(self.directory)
        self._child = self._spawn(self._prepare())
        record_process(self._record, self.pid)

    def wait_ready(self, timeout: float = START_SECONDS) -> None:
        """Return once the server answers. Otherwise end it and raise."""
        try:
            wait_until_ready([self], timeout)
        except BaseException:
            self.kill()
            raise

    def check(self) -> None:
        """Raise, with the last line of the log, if the process has ended."""
        if (code := self.exit_code) is not None:
            how = f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"
            raise self.failure(how)

    def stop(self) -> None:
        self._end(self.stop_signal, STOP_SECONDS)

    def kill(self) -> None:
        self._end(signal.SIGKILL, 0)

    def pause(self) -> None:
        self._started().send(signal.SIGSTOP)

    def resume(self) -> None:
        self._started().send(signal.SIGCONT)

    def detach(self) -> None:
        """Let the server outlive this process."""
        self._started().detach()

    def output(self) -> str:
        """What the server has logged since it was last started."""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    @classmethod
    def refuse_if_running_in(cls, directory: Path) -> None:
        if process := recorded_process(cls._record_in(directory)):
            raise UserError(f"a server is already running in {directory} (pid {process.pid})")

    @classmethod
    def running_in(cls, directory: Path) -> bool:
        return recorded_process(cls._record_in(directory)) is not None

    @classmethod
    def stop_in(cls, directory: Path) -> bool:
        """Stop the server that another process started in `directory`; say if there was one."""
        if process := recorded_process(cls._record_in(directory)):
            with suppress(psutil.AccessDenied):  # `pids_in` then shows it.
                end_process(process, cls.stop_signal, STOP_SECONDS)
        return process is not None

    @classmethod
    def pids_in(cls, directory: Path) -> list[int]:
        """The processes of this server that run in `directory`, recorded or not."""
        pids = writers_of(directory / f"{cls.name}.log")
        if process := recorded_process(cls._record_in(directory)):
            pids.add(process.pid)
        return sorted(pids)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @staticmethod
    def _record_in(directory: Path) -> Path:
        return directory / "process.json"

    def _run_to_end(self, command: Command) -> None:
        """Run a step of the set-up, with its output in the server's log."""
        step = self._spawn(command)
        try:
            if step.wait() != 0:
                raise self.failure("could not be set up")
        finally:
            step.end(signal.SIGKILL, 0)

    def _spawn(self, command: Command) -> Child:
        self.log.touch(0o600)
        self._log_start = self.log.stat().st_size
        try:
            return Child(command, self.log)
        except OSError as error:
            raise ServerError(f"cannot run {command.arguments[0]}: {error.strerror}") from error

    def _end(self, number: signal.Signals, grace: float) -> None:
        if self._child:
            self._child.end(number, grace)

    def _started(self) -> Child:
        if self._child is None:
            raise RuntimeError(f"{self.name} was never started")
        return self._child

    def failure(self, what: str) -> ServerError:
        # Indented lines are stack frames, which say less than the line above them.
        lines = [line for line in self.output().splitlines() if line[:1].strip()]
        last = "".join(filter(str.isprintable, lines[-1]))[:500] if lines else "it logged nothing"
        return ServerError(f"{self.name} {what}: {last} (see {self.log})")


def wait_until_ready(servers: Sequence[Server], timeout: float = START_SECONDS) -> None:
    """Raise as soon as any of them ends, even while another is still on its way up."""
    deadline = time.monotonic() + timeout
    waiting = list(servers)
    while True:
        for server in servers:
            server.check()
        waiting = [server for server in waiting if not server.is_ready()]
        if not waiting:
            return
        if time.monotonic() > deadline:
            raise waiting[0].failure(f"was not ready after {timeout:.0f} s")
        time.sleep(POLL_SECONDS)
