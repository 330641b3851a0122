"""A child process ends with its parent unless detached, and no signal ever reaches a stranger."""

import json
import pwd
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from runwake.local.files import write_private

POLL_SECONDS = 0.05
KILL_SECONDS = 30
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

# The parent holds the other end of this shell's input. If that closes with no line sent, the
# parent is dead. Unlike PR_SET_PDEATHSIG, this does not fire when the starting thread ends.
_GUARD = 'read -r _ || { kill -s "$2" -- "-$1"; kill -s CONT -- "-$1"; }'


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: Path | None = None
    user: pwd.struct_passwd | None = None
    input: str = ""
    orphan_signal: signal.Signals = signal.SIGKILL


class Child:
    """A command in its own session: Ctrl-C reaches only the parent, which stops it in turn."""

    def __init__(self, command: Command, log: Path) -> None:
        user = command.user
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command.arguments,
                env=command.env,
                cwd=command.cwd,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
                user=user.pw_uid if user else None,
                group=user.pw_gid if user else None,
                extra_groups=[] if user else None,
            )
        self.pid = self._process.pid
        orphan_signal = command.orphan_signal.name.removeprefix("SIG")
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "runwake-guard", str(self.pid), orphan_signal],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as feed:
            feed.write(command.input.encode())

    def exit_code(self) -> int | None:
        code = self._process.poll()
        if code is not None:
            self.detach()
        return code

    def wait(self) -> int:
        code = self._process.wait()
        self.detach()
        return code

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def end(self, number: signal.Signals, grace: float) -> None:
        if self.exit_code() is None:
            end_process(psutil.Process(self.pid), number, grace)
        self.wait()

    def detach(self) -> None:
        if self._guard.returncode is None:
            self._guard.communicate(b"\n")


def end_process(process: psutil.Process, number: signal.Signals, grace: float) -> None:
    """Send a signal and wait; after `grace` seconds kill the process and its descendants.

    It gives up on one that outlasts even that, as on a disk that hangs.
    """
    family = [process]
    with suppress(psutil.NoSuchProcess):
        family += process.children(recursive=True)
        process.send_signal(number)
        process.resume()
    deadline = time.monotonic() + grace
    while family := [member for member in family if _is_alive(member)]:
        if time.monotonic() >= deadline + KILL_SECONDS:
            return
        if time.monotonic() >= deadline:
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        time.sleep(POLL_SECONDS)


def record_process(path: Path, pid: int) -> None:
    write_private(path, json.dumps(_identity(psutil.Process(pid))))


def recorded_process(path: Path) -> psutil.Process | None:
    """The process that `path` names, unless it has ended or its pid has gone to another."""
    with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
        recorded = json.loads(path.read_text())
        process = psutil.Process(recorded["pid"])
        # Older records lack the boot.
        same = all(recorded.get(key, value) == value for key, value in _identity(process).items())
        if same and _is_alive(process):
            return process
    return None


def writers_of(log: Path) -> set[int]:
    """The pids whose output goes to `log`. This finds a server whatever became of its record."""
    pids = set()
    for pid in psutil.pids():
        with suppress(OSError):
            if Path(f"/proc/{pid}/fd/1").readlink() == log:
                pids.add(pid)
    return pids


def _identity(process: psutil.Process) -> dict[str, object]:
    """Not the name: just after a start it may still be the parent's, or be cut short."""
    # Counted from boot, because setting the clock moves a process's time of creation.
    started = round(process.create_time() - psutil.boot_time(), 2)
    boot = BOOT_ID.read_text().strip() if BOOT_ID.exists() else None
    return {"pid": process.pid, "started": started, "boot": boot}


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A zombie whose other threads are still exiting holds its ports and locks.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.NoSuchProcess:
        return False
