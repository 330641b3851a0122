"""OAUTHBEARER tokens: one that is given, or ones fetched with OAuth client credentials."""

import time
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlsplit

import msgspec
from aiokafka.abc import AbstractTokenProvider

from runwake_runtime.errors import OutageError, UserError, one_line
from runwake_runtime.secret import Secret

FETCH_SECONDS = 5
LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")


class TokenError(OSError):
    """An OSError, because any other kind would end aiokafka's background tasks."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


@dataclass
class ClientCredentials:
    url: str = field(repr=False)
    client_id: str
    secret: Secret
    scope: str = ""
    _held: tuple[str, float] = field(default=("", 0), repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            local = parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS
            valid = (local or parts.scheme == "https") and parts.hostname and not parts.username
        except ValueError:
            valid = False
        if not valid:
            raise UserError("RUNWAKE_KAFKA_OAUTH_TOKEN_URL must look like https://host/path")

    async def token(self) -> str:
        if time.monotonic() >= self._held[1]:
            grant = await self._fetch()
            # The broker ends a connection when its token expires, so none starts on an old one.
            self._held = (grant.access_token, time.monotonic() + grant.expires_in / 2)
        return self._held[0]

    async def _fetch(self) -> _Grant:
        import aiohttp  # Slow to import, and most commands never need it.

        form = {"grant_type": "client_credentials"} | ({"scope": self.scope} if self.scope else {})
        login = aiohttp.encode_basic_auth(
            quote_plus(self.client_id), quote_plus(self.secret.read())
        )
        endpoint = f"the token endpoint at {urlsplit(self.url).netloc}"
        try:
            async with (
                aiohttp.ClientSession(
                    timeout=aiohttp.ClientTimeout(FETCH_SECONDS),
                    trust_env=self.url.startswith("https"),
                ) as session,
                session.post(
                    self.url, data=form, headers={"Authorization": login}, allow_redirects=False
                ) as response,
            ):
                status, body = response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TokenError(
                f"can't reach {endpoint} ({one_line(error)}); check RUNWAKE_KAFKA_OAUTH_TOKEN_URL"
            ) from error
        if status != 200:
            raise TokenError(
                f"{endpoint} answered {status}; check RUNWAKE_KAFKA_OAUTH_CLIENT_ID, "
                f"{self.secret.setting} and RUNWAKE_KAFKA_OAUTH_SCOPE"
            )
        try:
            return msgspec.json.decode(body, type=_Grant, strict=False)
        except ValueError:
            raise TokenError(
                f"{endpoint} gave no access token; check RUNWAKE_KAFKA_OAUTH_TOKEN_URL"
            ) from None


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """aiokafka asks for a token at each new connection."""

    def __init__(self, source: Secret | ClientCredentials, extensions: str = "") -> None:
        self.source = source
        pairs = [pair.strip().partition("=") for pair in extensions.split(",") if pair.strip()]
        if not all(key.isalpha() and value for key, _, value in pairs):
            raise UserError("RUNWAKE_KAFKA_OAUTH_EXTENSIONS must be key=value[,key=value]")
        self._extensions = {key: value for key, _, value in pairs}

    async def token(self) -> str:
        try:
            if isinstance(self.source, Secret):
                return self.source.read()
            return await self.source.token()
        except OutageError as error:
            raise TokenError(str(error)) from error

    def extensions(self) -> dict[str, str]:
        return self._extensions
