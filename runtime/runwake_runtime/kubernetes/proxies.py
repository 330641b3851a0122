"""Which proxy stands before an API server, chosen as kubectl chooses it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib import request

from yarl import URL

SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_for(
    server: str, proxy_url: str = "", environment: Mapping[str, str] = os.environ
) -> URL | None:
    """The cluster's `proxy-url`, or else the environment's. Raises ValueError for a wrong one."""

    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.lower(), "")

    target, setting = URL(server), "proxy-url"
    if not proxy_url:
        setting = f"{target.scheme.upper()}_PROXY"
        proxy_url = variable(setting)
        if not proxy_url or _is_exempt(target, variable("NO_PROXY")):
            return None
    with suppress(ValueError):
        proxy = URL(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
        if proxy.scheme in SCHEMES and proxy.host:
            return proxy
    # The URL may hold a password.
    raise ValueError(f"{setting} must be a URL that starts with one of {', '.join(SCHEMES)}")


def is_loopback(host: str) -> bool:
    return host == "localhost" or any(_is_within(host, each) for each in ("127.0.0.0/8", "::1"))


def _is_exempt(target: URL, no_proxy: str) -> bool:
    host, entries = target.host or "", [each.strip() for each in no_proxy.split(",")]
    if "*" in entries or is_loopback(host) or any(_is_within(host, each) for each in entries):
        return True
    names = {"no": ",".join(each.removeprefix("*") for each in entries)}
    address = f"{target.host_subcomponent}:{target.port}"
    return bool(request.proxy_bypass_environment(address, names))  # type: ignore[attr-defined]


def _is_within(host: str, network: str) -> bool:
    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False
