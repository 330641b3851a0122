"""One PostgreSQL server, behind a generated password, that keeps its data between starts."""

import os
import pwd
import shutil
import signal
import stat
from collections.abc import Mapping
from pathlib import Path

from runwake.local.files import kept_secret
from runwake.local.install import CondaTools
from runwake.local.ports import LOOPBACK, kept_port
from runwake.local.process import Command
from runwake.local.server import Server
from runwake_runtime.errors import UserError

POSTGRESQL = CondaTools("postgresql", ("postgresql=18.6",))


class Postgres(Server):
    """The superuser and its database are both `runwake`. `settings` are as in postgresql.conf."""

    name = "postgres"
    tools = (POSTGRESQL,)
    # SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT

    def __init__(self, directory: Path, settings: Mapping[str, str] | None = None) -> None:
        super().__init__(directory)
        self.port = kept_port(self.directory / "port")
        self.password = kept_secret(self.directory / "password")
        self.url = f"postgresql://runwake:{self.password}@{LOOPBACK}:{self.port}/runwake"
        self.data = self.directory / "data"
        self.settings = {
            "listen_addresses": LOOPBACK,
            "port": str(self.port),
            "unix_socket_directories": "",
            "max_connections": "200",
            **(settings or {}),
        }
        # PostgreSQL refuses to run as root.
        self.user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def is_ready(self) -> bool:
        return "database system is ready to accept connections" in self.output()

    def _prepare(self) -> Command:
        if self.user:
            _require_open_to_all(POSTGRESQL.install())
        if not self.data.exists():
            self._create_data()
        flags = (f"--{key}={value}" for key, value in self.settings.items())
        return self._command(self.data, "postgres", *flags)

    def _create_data(self) -> None:
        """Built aside and renamed, so an interrupted first start leaves nothing half made."""
        draft = self.directory / "data.draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(0o700)
        if self.user:
            os.chown(draft, self.user.pw_uid, self.user.pw_gid)
        access = ["--username=runwake", "--auth-local=reject", "--auth-host=scram-sha-256"]
        text = ["--encoding=UTF8", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        self._run_to_end(self._command(draft, "initdb", *access, *text))
        single_user = ["--single", "--exit_on_error=on", "--log_min_error_statement=panic"]
        statements = f"ALTER ROLE runwake PASSWORD '{self.password}'\nCREATE DATABASE runwake\n"
        self._run_to_end(
            self._command(draft, "postgres", *single_user, "postgres", input=statements)
        )
        draft.rename(self.data)

    def _command(self, data: Path, program: str, *flags: str, input: str = "") -> Command:
        # The child enters its data directory while still root. Named through /proc, the data may
        # then lie anywhere, even under root's home, and no parent directory has to be opened up.
        data_path = "/proc/self/cwd" if self.user else str(data)
        return Command(
            [POSTGRESQL.program(program), *flags],
            env={"PGDATA": data_path, "LC_ALL": "C", "TZ": "UTC"},
            cwd=data,
            user=self.user,
            input=input,
            # Unlike SIGKILL, this lets the server free its shared memory.
            orphan_signal=signal.SIGQUIT,
        )


def _require_open_to_all(programs: Path) -> None:
    for directory in programs.parents:
        if not directory.stat().st_mode & stat.S_IXOTH:
            raise UserError(
                f"under root PostgreSQL runs as nobody, who cannot enter {directory}: "
                "set RUNWAKE_CACHE_DIR to a directory outside it"
            )
