"""Makes a client that is whoever kubectl would be, and goes the way that kubectl would go."""

import asyncio
import ssl
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from aiohttp_socks import ProxyConnector
from yarl import URL

from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.entries import Cluster, Fields, Plugin, User
from runwake_runtime.kubernetes.plugins import Credential, ask_plugin
from runwake_runtime.kubernetes.proxies import proxy_for
from runwake_runtime.kubernetes.slim_import import (
    ApiClient,
    Configuration,
    load_kube_config_from_dict,
)
from runwake_runtime.secret import read_secret_file

SOCKS_PORT = 1080


async def load_settings(cluster: Cluster, user: User) -> Configuration:
    settings: Any = Configuration()
    credentials: Fields = msgspec.to_builtins(user)
    credentials.pop("exec", None)
    if user.token_file:
        try:
            credentials["token"] = read_secret_file(Path(user.token_file))
        except ValueError as error:
            raise OutageError(f"the tokenFile {user.token_file}", error) from None
    if user.exec and not user.has_credentials:
        credential = await ask_plugin(user.exec, cluster)
        credentials = credential.as_user()
        settings.refresh_api_key_hook = _Renewal(user.exec, cluster, credential).run
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": msgspec.to_builtins(cluster)}],
        "users": [{"name": "it", "user": credentials}],
    }
    await load_kube_config_from_dict(config, None, settings)
    return settings  # type: ignore[no-any-return]


class _Renewal:
    """Replaces a plugin's token when it expires, and keeps the connections."""

    def __init__(self, plugin: Plugin, cluster: Cluster, credential: Credential) -> None:
        self._plugin, self._cluster, self._credential = plugin, cluster, credential
        self._asking = asyncio.Lock()

    async def run(self, settings: Any) -> None:
        async with self._asking:
            if self._credential.token and self._credential.has_expired:
                self._credential = await ask_plugin(self._plugin, self._cluster)
                settings.api_key["BearerToken"] = f"Bearer {self._credential.token}"


async def open_client(settings: Any, headers: list[tuple[str, str]]) -> ApiClient:
    proxy = proxy_for(settings.host, settings.proxy or "")
    through_socks = proxy is not None and proxy.scheme.startswith("socks")
    if through_socks and settings.tls_server_name:
        raise ValueError("tls-server-name is not supported through a SOCKS proxy")
    settings.proxy = None if through_socks else proxy
    # aiohttp would choose a proxy by rules of its own, and take a login from ~/.netrc.
    settings.trust_env = False
    # Watches hold their connections, so a limit would starve other requests.
    settings.connection_pool_maxsize = 0
    settings.disable_strict_ssl_verification = True
    try:
        client: Any = ApiClient(settings)
    except ssl.SSLError as error:
        raise ValueError(
            "certificate-authority, client-certificate and client-key must be PEM, and the last "
            f"two a pair ({error.reason or 'unreadable'})"
        ) from None
    client.user_agent = "runwake"
    rest = client.rest_client
    if proxy and through_socks:
        rest.pool_manager = await _through_socks(rest.pool_manager, proxy)
    # The library's own headers can't repeat a name, as a user's groups must.
    rest.pool_manager.headers.extend(headers)
    return client  # type: ignore[no-any-return]


async def _through_socks(direct: Any, proxy: URL) -> aiohttp.ClientSession:
    """The only use of a private part of aiohttp."""
    tls = direct.connector._ssl
    await direct.close()
    url = proxy.with_scheme("socks5").with_port(proxy.port or SOCKS_PORT)
    connector = ProxyConnector.from_url(str(url), rdns=True, ssl=tls, limit=0)
    return aiohttp.ClientSession(connector=connector)
