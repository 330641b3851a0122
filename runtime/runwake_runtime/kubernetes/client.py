"""Raw requests to one API server, each with a deadline and with credentials that stay fresh."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

import aiohttp
import msgspec
from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError
from xxhash import xxh3_64_hexdigest

from runwake_runtime.errors import OutageError, UserError, one_line
from runwake_runtime.kubernetes.connecting import load_settings, open_client
from runwake_runtime.kubernetes.kubeconfig import SET_IT, Choice, Kubeconfig
from runwake_runtime.kubernetes.slim_import import ApiClient, Configuration, load_incluster_config

CONNECT_SECONDS = 5
READ_SECONDS = 30
# Connecting reads the kubeconfig, and may run a plugin.
RECONNECT_SECONDS = 0.25
JSON = "application/json"
SOCKS_FAULTS = (ProxyConnectionError, ProxyError, ProxyTimeoutError, asyncio.IncompleteReadError)
POD_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Status(msgspec.Struct, rename="camel"):
    """The API server's account of a failure. `details` names the object, if it is about one."""

    code: int = 0
    message: str = ""
    details: dict[str, Any] = {}


class RefusedError(OutageError):
    """The API server answered with an error."""

    def __init__(self, server: str, status: Status, retry_after: str = "") -> None:
        super().__init__(server, f"{status.code} {status.message}")
        self.status = status
        wait = retry_after or str(status.details.get("retryAfterSeconds", ""))
        self.retry_after = int(wait) if wait.isdecimal() else 0


async def _status_of(response: aiohttp.ClientResponse) -> Status:
    try:
        status = msgspec.json.decode(await response.read(), type=Status)
    except ValueError:
        status = Status(message=response.reason or "")
    status.code = response.status
    return status


class Kubernetes:
    """Stays with the server that it chose first, whatever becomes of the kubeconfig.

    After a network error or a 401 the credentials are read anew and all connections are
    replaced, which covers rotated tokens, exec plugins, certificates and half-open sockets.

    With `at_once`, only so many requests wait for the start of their answer at a time. Thousands
    of handshakes together would all time out, and so replace the connections for ever.
    """

    def __init__(
        self, kubeconfig: Path | None = None, context: str | None = None, at_once: int | None = None
    ) -> None:
        self._kubeconfig = Kubeconfig(kubeconfig, context)
        self._client: ApiClient | None = None
        self._responses: WeakSet[aiohttp.ClientResponse] = WeakSet()
        self._connecting = asyncio.Lock()
        self._reconnect_at = 0.0
        self._turn = asyncio.Semaphore(at_once) if at_once else contextlib.nullcontext()
        self.on_stall: Callable[[], None] = lambda: None
        self.server = "Kubernetes"
        self.own_namespace = "default"
        self.authority = ""
        """A digest of the certificate authority, or of the address where there is none."""

    async def __aenter__(self) -> Self:
        try:
            await self._connected()
        except OutageError as error:
            raise UserError(str(error) if "; " in str(error) else f"{error}; {SET_IT}") from error
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._discard(self._client)

    async def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        accept: str = JSON,
        content_type: str = JSON,
    ) -> bytes:
        async with self.open(
            method, path, query, body, accept=accept, content_type=content_type
        ) as response:
            return await response.read()

    @contextlib.asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        read_seconds: float = READ_SECONDS,
        accept: str = JSON,
        content_type: str = JSON,
        urgent: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response whose body is still unread. Any failure is an OutageError.

        An `urgent` request does not wait for its turn.
        """
        client: Any = await self._connected()
        try:
            async with contextlib.nullcontext() if urgent else self._turn:
                response = await client.call_api(
                    path,
                    method,
                    query_params=[pair for pair in (query or {}).items() if pair[1] is not None],
                    header_params={"Accept": accept, "Content-Type": content_type},
                    body=body,
                    auth_settings=["BearerToken"],
                    _preload_content=False,
                    _request_timeout=(CONNECT_SECONDS, read_seconds),
                )
            async with response:
                if client is not self._client:
                    raise ConnectionAbortedError("its connections were replaced")
                self._responses.add(response)
                if not response.ok:
                    status = await _status_of(response)
                    if response.status == 401:
                        await self._discard(client)
                    raise RefusedError(self.server, status, response.headers.get("Retry-After", ""))
                yield response
        except aiohttp.ClientHttpProxyError as error:  # Its text holds the proxy's password.
            raise OutageError(self.server, f"its proxy answered {error.status}") from None
        except (aiohttp.ClientError, OSError, TimeoutError, *SOCKS_FAULTS) as error:
            if isinstance(error, TimeoutError):
                self.on_stall()
            await self._discard(client)
            raise OutageError(self.server, error) from error
        except (RuntimeError, AssertionError) as error:
            # aiohttp's words for a session that another request has just discarded.
            if client is self._client:
                raise
            raise OutageError(self.server, error) from error

    async def _connected(self) -> ApiClient:
        async with self._connecting:
            if self._client is None:
                clock = asyncio.get_running_loop().time
                await asyncio.sleep(max(self._reconnect_at - clock(), 0))
                choice = self._kubeconfig.read()
                try:
                    headers = choice.headers() if choice else []
                    self._client = await open_client(await self._configuration(choice), headers)
                except OutageError:
                    raise
                except Exception as error:  # The loader lets every kind of error through.
                    cause = str(error).partition("\n")[0] or one_line(error)
                    source = str(self._kubeconfig) if choice else "the pod's account"
                    raise OutageError(source, cause) from error
                self._reconnect_at = clock() + RECONNECT_SECONDS
            return self._client

    async def _configuration(self, choice: Choice | None) -> Configuration:
        settings: Any
        if choice is None:
            settings = Configuration()
            load_incluster_config(settings)
            self.own_namespace = POD_NAMESPACE_FILE.read_text().strip()
        else:
            settings = await load_settings(choice.cluster, choice.user)
            self.own_namespace = choice.namespace
        self.server = f"Kubernetes at {settings.host}"
        authority = settings.ssl_ca_cert
        self.authority = xxh3_64_hexdigest(
            Path(authority).read_bytes() if authority else settings.host.encode()
        )
        return settings  # type: ignore[no-any-return]

    async def _discard(self, client: ApiClient | None) -> None:
        if client is not None and client is self._client:
            self._client = None
            # Closing only the session would leave their readers waiting for ever, with no timeout.
            for response in list(self._responses):
                response.close()
            await client.close()
