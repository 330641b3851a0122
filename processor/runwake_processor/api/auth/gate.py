"""Who may read run data. Every route is closed unless it is marked PUBLIC."""

import contextlib
import hmac
from collections.abc import AsyncIterator
from typing import Protocol
from urllib.parse import urlsplit

from litestar.datastructures import Headers
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException

from runwake_processor.api.auth.errors import BadTokenError
from runwake_processor.api.auth.settings import SHORTEST_TOKEN, AccessSettings, is_loopback
from runwake_processor.query.reader import Record
from runwake_processor.query.visibility import EVERYTHING, Visibility
from runwake_schemas import Change

PUBLIC = {"public": True}
"""The `opt` of a route that shows no run data."""

LONGEST_TOKEN = 32768
CLOSED = (
    "run data is not served on a non-loopback address without authentication; start the "
    "processor with RUNWAKE_API_TOKEN, RUNWAKE_API_TOKEN_FILE or --auth-kubernetes"
)


class Caller(Protocol):
    async def visibility(self) -> Visibility: ...

    async def may_see(self, change: Change) -> bool: ...


class Operator:
    """A caller who may see everything."""

    async def visibility(self) -> Visibility:
        return EVERYTHING

    async def may_see(self, change: Change) -> bool:
        return True


class Gate:
    def __init__(self, settings: AccessSettings, address: str) -> None:
        self._settings = settings
        self._loopback = is_loopback(address)
        self._logins = None
        if settings.clusters:
            from runwake_processor.api.auth.logins import Logins

            self._logins = Logins(settings)

    async def check(self) -> None:
        if self._logins:
            await self._logins.reviewers.check()

    @property
    def closed(self) -> bool:
        return not (self._loopback or self._settings.authenticates)

    @contextlib.asynccontextmanager
    async def running(self, record: Record) -> AsyncIterator[None]:
        async with self._logins.running(record) if self._logins else contextlib.nullcontext():
            yield

    async def admit(self, headers: Headers) -> Caller:
        if self.closed:
            raise PermissionDeniedException(CLOSED)
        if not self._settings.authenticates:
            # A web page elsewhere can point its own name at this machine.
            if not is_loopback(_host_name(headers.get("host", ""))):
                raise PermissionDeniedException(
                    "without authentication the Host must be localhost or a loopback address"
                )
            return Operator()
        scheme, _, token = headers.get("authorization", "").partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            raise NotAuthorizedException(
                "send a token as `Authorization: Bearer TOKEN`",
                headers={"WWW-Authenticate": "Bearer"},
            )
        if self._is_operator(token):
            return Operator()
        try:
            if self._logins is None or len(token) > LONGEST_TOKEN:
                raise BadTokenError("the token is not valid")
            return await self._logins.identify(token)
        except BadTokenError as error:
            # By this the page knows a proxy's token from none, as it sent neither.
            challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
            raise NotAuthorizedException(str(error), headers=challenge) from None

    def _is_operator(self, token: str) -> bool:
        known = self._settings.token.read().strip() if self._settings.token else ""
        return len(known) >= SHORTEST_TOKEN and hmac.compare_digest(token.encode(), known.encode())


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
