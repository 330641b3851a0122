"""Where PostgreSQL is. Connections keep no session state, so a pooler may share them."""

import contextlib
import math
import re
import socket
import ssl
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias
from urllib.parse import urlencode

import asyncpg

from runwake_processor.store import libpq
from runwake_runtime.errors import OutageError, UserError, one_line
from runwake_runtime.secret import Secret

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"
Pool: TypeAlias = "asyncpg.Pool[asyncpg.Record]"

DEFAULT_PORT = 5432
CONNECT_SECONDS = 5
COMMAND_SECONDS = 30
DATABASE_FAULTS = (
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
    TimeoutError,
)
# SQLSTATE classes that blame the statement: a feature, cardinality, data, a constraint, syntax or
# a missing column, a limit, a procedure, corruption. The same statement would fail for ever.
BUG_CLASSES = ("0A", "21", "22", "23", "42", "54", "P0", "XX")

URL = "RUNWAKE_DATABASE_URL"
PASSWORD = "RUNWAKE_DATABASE_PASSWORD"

_FIXES: dict[type[BaseException], str] = {
    asyncpg.InvalidAuthorizationSpecificationError: (
        f"check the user and sslmode in {URL}, and the password there or in {PASSWORD}_FILE"
    ),
    asyncpg.InvalidCatalogNameError: f"create that database, or correct {URL}",
    asyncpg.InsufficientPrivilegeError: (
        "as a role that may own the schema, run `runwake migrate --grant-to THIS_ROLE`"
    ),
    ssl.SSLCertVerificationError: (
        f"set sslrootcert in {URL} to the server's authority, and use a host name that its "
        "certificate has"
    ),
    asyncpg.ClientConfigurationError: f"check sslmode, sslrootcert and the rest of {URL}",
    ssl.SSLError: f"check the PEM files that sslrootcert, sslcert and sslkey name in {URL}",
    FileNotFoundError: f"check the files that sslrootcert, sslcert and sslkey name in {URL}",
    ConnectionRefusedError: f"start it, or check the host and port in {URL}",
    socket.gaierror: f"check the host in {URL}",
}


class PoolerSafeConnection(asyncpg.Connection):
    """The only uses of asyncpg's private parts."""

    def _get_unique_id(self, prefix: str) -> str:
        """asyncpg numbers its statements, so two processes behind a pooler would collide."""
        return f"runwake_{prefix}_{uuid.uuid4().hex}"

    def tune_socket(self, parameters: libpq.Parameters) -> None:
        own = self._transport.get_extra_info("socket")  # type: ignore[attr-defined]
        if own.family != socket.AF_UNIX:
            own.setsockopt(
                socket.SOL_SOCKET, socket.SO_KEEPALIVE, int(parameters.get("keepalives", 1))
            )
            for name, option in libpq.FOR_THE_SOCKET.items():
                if value := int(parameters.get(name, 0)):
                    own.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


@dataclass(frozen=True)
class Database:
    """`url_file` and `password` are read at each connection. A password in the URL comes first."""

    url: str = field(repr=False)
    schema: str = "public"
    url_file: Secret | None = None
    password: Secret | None = None

    @classmethod
    def from_settings(cls, url: str | None, schema: str) -> Self:
        """`url` is the flag or variable. The other settings come from the environment."""
        url_file = None if url else Secret.find(URL)
        if not (url := url_file.read() if url_file else url):
            raise UserError(f"set {URL} or --database-url")
        return cls(url.strip(), schema, url_file, Secret.find(PASSWORD))

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", self.schema):
            raise UserError(
                f"the schema {self.schema!r} may hold only lower-case letters, digits and '_'"
            )
        libpq.complete(libpq.read_url(self.url))

    @property
    def place(self) -> str:
        return f"schema {self.schema} of {self}"

    def __str__(self) -> str:
        """Names the server without its credentials."""
        given = libpq.read_url(self.url)
        host, port, name = (given.get(key, "") for key in ("host", "port", "dbname"))
        host = f"[{host}]" if ":" in host else host
        return f"PostgreSQL at {host}{port and f':{port}'}{name and f'/{name}'}"

    @contextlib.contextmanager
    def faults_as_outages(self) -> Iterator[None]:
        try:
            yield
        except DATABASE_FAULTS as error:
            if is_bug(error):
                raise
            raise OutageError(str(self), explain(error)) from error

    async def open(self) -> Connection:
        with self.faults_as_outages():
            return await self._connect()

    def pool(self, size: int) -> Pool:
        """A pool that connects on demand; use it with `async with`."""
        return asyncpg.create_pool(
            min_size=0, max_size=size, connect=self._connect, reset=_nothing_to_reset
        )

    async def _connect(self, *_: Any, **__: Any) -> Connection:
        parameters = self._parameters()
        known = {name: parameters[name] for name in libpq.FOR_ASYNCPG & parameters.keys()}
        hosts, ports = known.pop("host", ""), known.pop("port", "")
        try:
            connection = await asyncpg.connect(
                f"postgresql://?{urlencode({'application_name': 'runwake'} | known)}",
                host=hosts.split(",") if hosts else None,
                port=[int(port or DEFAULT_PORT) for port in ports.split(",")],
                timeout=int(parameters.get("connect_timeout", CONNECT_SECONDS)) or math.inf,
                command_timeout=COMMAND_SECONDS,
                # Behind a pooler, the next transaction may run where a statement is unknown.
                statement_cache_size=0,
                connection_class=PoolerSafeConnection,
            )
        except DATABASE_FAULTS:
            raise
        except ValueError:  # Its message may quote a piece of the password.
            raise asyncpg.ClientConfigurationError("the URL can't be read") from None
        try:
            connection.tune_socket(parameters)
        except OSError:
            connection.terminate()
            cause = "a keepalives_* parameter is out of range"
            raise asyncpg.ClientConfigurationError(cause) from None
        return connection

    def _parameters(self) -> libpq.Parameters:
        url = self.url_file.read() if self.url_file else self.url
        password = {"password": self.password.read()} if self.password else {}
        try:
            return libpq.complete(password | libpq.read_url(url))
        except UserError as error:  # A file has changed since the start, and may be put right.
            raise OutageError(str(self), error) from None


async def _nothing_to_reset(_: object) -> None:
    """Spares a round trip for each use of a pooled connection."""


def is_bug(error: BaseException) -> bool:
    if isinstance(error, asyncpg.InsufficientPrivilegeError):  # An administrator can grant it.
        return False
    return str(getattr(error, "sqlstate", "")).startswith(BUG_CLASSES)


def explain(error: BaseException) -> str:
    """The cause and, where it is known, the fix."""
    cause = one_line(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = f"its certificate was not accepted ({error.verify_message.rstrip('.')})"
    elif isinstance(error, asyncpg.ProtocolViolationError) and "authentication" in cause:
        error = asyncpg.InvalidPasswordError(cause)  # PgBouncer has one code for every refusal.
    fix = next((fix for kind, fix in _FIXES.items() if isinstance(error, kind)), None)
    return f"{cause}; {fix}" if fix else cause
