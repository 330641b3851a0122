"""An identity provider's signing keys. New ones work at once, and known ones outlast its outage."""

import asyncio
import contextlib
import math
import time
from typing import Any, TypeVar

import aiohttp
import jwt
import msgspec

from runwake_processor.api.auth.settings import OidcSettings, is_protected
from runwake_runtime.errors import OutageError, one_line
from runwake_runtime.logs import log

T = TypeVar("T")

ANSWER_SECONDS = 5
REFRESH_SECONDS = 300
# Anyone can name an unknown key, and must not be able to flood the provider that way.
PAUSE_SECONDS = 1
FAULTS = (aiohttp.ClientError, OSError, ValueError, jwt.PyJWTError, OutageError)


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class Issuer:
    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self._keys: list[jwt.PyJWK] = []
        self._turn = asyncio.Lock()
        self._tried_at = -math.inf
        self._failure: str | None = None

    def __str__(self) -> str:
        return f"the identity provider at {self._settings.issuer_url}"

    async def keys_named(self, key_id: str | None) -> list[jwt.PyJWK]:
        """All of them for no name. The list is empty only if the provider has just said so."""
        if not self._named(key_id):
            await self.refresh()
        return self._named(key_id)

    async def keep_fresh(self) -> None:
        """So that a key which the provider has withdrawn stops working."""
        while True:
            with contextlib.suppress(OutageError):
                await self.refresh()
            await asyncio.sleep(REFRESH_SECONDS)

    async def refresh(self) -> None:
        """All who wait share one request, which begins after the last of them asked."""
        asked_at = time.monotonic()
        async with self._turn:
            if self._tried_at <= asked_at:
                await asyncio.sleep(max(0, self._tried_at + PAUSE_SECONDS - time.monotonic()))
                began_at = time.monotonic()
                try:
                    self._keys, self._failure = await self._fetch(), None
                except FAULTS as error:
                    self._failure = one_line(error)
                    log.warning(f"can't use {self}", cause=self._failure)
                self._tried_at = began_at
        if self._failure:
            raise OutageError(str(self), self._failure)

    def _named(self, key_id: str | None) -> list[jwt.PyJWK]:
        return [key for key in self._keys if key_id in (None, key.key_id)]

    async def _fetch(self) -> list[jwt.PyJWK]:
        url = self._settings.issuer_url
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._settings.trust()),
            timeout=aiohttp.ClientTimeout(ANSWER_SECONDS),
            trust_env=url.startswith("https"),
        ) as session:
            document = f"{url.rstrip('/')}/.well-known/openid-configuration"
            found = await _get(session, document, _Discovery)
            if found.issuer != url:
                raise ValueError(f"it calls itself {found.issuer!r}; use that as --oidc-issuer-url")
            if not is_protected(found.jwks_uri):
                raise ValueError("it does not serve its keys over HTTPS")
            keys = (await _get(session, found.jwks_uri, _KeySet)).keys
        return jwt.PyJWKSet([key for key in keys if key.get("use", "sig") == "sig"]).keys


async def _get(session: aiohttp.ClientSession, url: str, answer: type[T]) -> T:
    # A redirect could lead to plain HTTP.
    async with session.get(url, allow_redirects=False) as response:
        if response.status != 200:
            raise ValueError(f"{url} answered {response.status}")
        try:
            return msgspec.json.decode(await response.read(), type=answer)
        except msgspec.DecodeError as error:
            raise ValueError(f"{url} is not what OpenID Connect describes: {error}") from None
