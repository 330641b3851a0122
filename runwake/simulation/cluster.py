"""A small client for plain objects. It reaches only the cluster of the kubeconfig it is given.

A request that meets a lost connection or a busy server is sent again, for up to a minute.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Literal, Self, TypeVar

import aiohttp
import orjson
import tenacity

from runwake.simulation.objects.meta import NAMESPACE, Kind, Object, merged, name_of
from runwake_runtime.errors import UserError
from runwake_runtime.kubernetes.slim_import import Configuration, load_kube_config

T = TypeVar("T")
Propagation = Literal["Background", "Foreground", "Orphan"]

PATIENCE = 60.0
"""How many seconds a request is retried, and a condition awaited."""


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def now() -> str:
    return timestamp(datetime.now(UTC))


async def eventually(
    probe: Callable[[], Awaitable[T | None]], what: str, timeout: float = PATIENCE
) -> T:
    """The first true value that `probe` gives."""
    deadline = asyncio.get_running_loop().time() + timeout
    while not (found := await probe()):
        if asyncio.get_running_loop().time() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        await asyncio.sleep(0.05)
    return found


class Cluster:
    """An object with a uid stands for that very object, never for a later one of its name."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    @classmethod
    @asynccontextmanager
    async def connect(cls, kubeconfig: Path | str) -> AsyncIterator[Self]:
        if not Path(kubeconfig).is_file():
            raise UserError(f"There is no kubeconfig at '{kubeconfig}'.")
        config = Configuration()
        await load_kube_config(str(kubeconfig), client_configuration=config, persist_config=False)
        tls = ssl.create_default_context(cafile=config.ssl_ca_cert)
        if config.cert_file:
            tls.load_cert_chain(config.cert_file, config.key_file)
        token = config.api_key.get("BearerToken")
        async with aiohttp.ClientSession(
            config.host,
            connector=aiohttp.TCPConnector(ssl=tls, limit=32),
            headers={"Authorization": token} if token else {},
            timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=20),
        ) as session:
            yield cls(session)

    async def create(self, obj: Object, *, exist_ok: bool = False) -> Object:
        sends = 0

        async def send() -> Object:
            nonlocal sends
            sends += 1
            try:
                return await self._send("POST", _path(obj).rpartition("/")[0], obj)
            except ApiError as error:
                # The answer to an earlier send may have been lost.
                if error.status == HTTPStatus.CONFLICT and (exist_ok or sends > 1):
                    return await self._send("GET", _path(obj))
                raise

        return await _patiently(send)

    async def create_namespace(self, name: str) -> str:
        return name_of(await self.create(NAMESPACE.named(None, name), exist_ok=True))

    async def get(self, obj: Object) -> Object | None:
        """The object as it is now, or None if it is gone."""
        try:
            current = await self.request("GET", _path(obj))
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise
        return current if obj["metadata"].get("uid") in (None, current["metadata"]["uid"]) else None

    async def list(self, kind: Kind, namespace: str | None, selector: str = "") -> list[Object]:
        path = _path(kind.named(namespace, "")).rstrip("/")
        found = await self.request("GET", path, query={"labelSelector": selector})
        return [{"apiVersion": kind.api_version, "kind": kind.name} | o for o in found["items"]]

    async def patch(self, obj: Object, patch: Object, subresource: str = "") -> Object:
        """Send a JSON merge patch."""
        body = patch | {"metadata": patch.get("metadata", {}) | _uid(obj)}
        return await self.request("PATCH", _path(obj, subresource), body)

    async def patch_status(self, obj: Object, status: Object) -> Object:
        return await self.patch(obj, {"status": status}, "status")

    async def update(
        self, obj: Object, change: Callable[[Object], Object], subresource: str = ""
    ) -> Object:
        """Store `change(obj)`, working from the newer object if somebody else wrote first."""
        while True:
            try:
                return await self.request("PUT", _path(obj, subresource), change(obj))
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT or not (newer := await self.get(obj)):
                    raise
                obj = newer

    async def bind(self, pod: Object, node: str) -> None:
        binding = {"kind": "Binding", "metadata": {"name": name_of(pod)}, "target": {"name": node}}
        await self.request("POST", _path(pod, "binding"), merged(binding, {"metadata": _uid(pod)}))

    async def delete(
        self, obj: Object, propagation: Propagation = "Background", grace: int | None = None
    ) -> None:
        """Ask for deletion. An object that is already gone is no error."""
        options = {
            "propagationPolicy": propagation,
            "gracePeriodSeconds": grace,
            "preconditions": _uid(obj),
        }
        try:
            await self.request("DELETE", _path(obj), options)
        except ApiError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    async def wait_until(
        self, obj: Object, condition: Callable[[Object], object], timeout: float = PATIENCE
    ) -> Object:
        async def probe() -> Object | None:
            current = await self.get(obj)
            return current if current and condition(current) else None

        return await eventually(probe, f"a condition on {_path(obj)}", timeout)

    async def wait_gone(self, obj: Object, timeout: float = PATIENCE) -> None:
        async def probe() -> bool:
            return await self.get(obj) is None

        await eventually(probe, f"{_path(obj)} to go", timeout)

    async def request(
        self, method: str, path: str, body: Object | None = None, query: Object | None = None
    ) -> Object:
        return await _patiently(lambda: self._send(method, path, body, query))

    async def _send(
        self, method: str, path: str, body: Object | None = None, query: Object | None = None
    ) -> Object:
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else orjson.dumps(body)
        async with self._session.request(
            method, path, data=data, params=query, headers={"Content-Type": media}
        ) as response:
            content = await response.read()
        if not response.ok:
            raise ApiError(response.status, f"{method} {path}: {content[:1000].decode('latin-1')}")
        answer: Object = orjson.loads(content)
        return answer


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, ApiError):
        return error.status in (429, 500, 502, 503, 504)
    lost = aiohttp.ClientConnectionError | aiohttp.ClientPayloadError | TimeoutError
    return isinstance(error, lost) and not isinstance(
        error, aiohttp.ClientConnectorCertificateError
    )


@tenacity.retry(
    retry=tenacity.retry_if_exception(_is_passing),
    stop=tenacity.stop_after_delay(PATIENCE),
    wait=tenacity.wait_exponential(0.05, max=1),
    reraise=True,
)
async def _patiently(send: Callable[[], Awaitable[Object]]) -> Object:
    return await send()


def _uid(obj: Object) -> Object:
    return {"uid": obj["metadata"]["uid"]} if "uid" in obj["metadata"] else {}


def _path(obj: Object, subresource: str = "") -> str:
    group = "api" if obj["apiVersion"] == "v1" else "apis"
    namespace = obj["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    path = f"/{group}/{obj['apiVersion']}{scope}/{obj['kind'].lower()}s/{name_of(obj)}"
    return f"{path}/{subresource}" if subresource else path
