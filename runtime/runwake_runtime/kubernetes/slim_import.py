"""The parts of kubernetes-asyncio that runwake uses, without its generated models and APIs.

The package's `__init__` files import all of those, which would double the watcher's memory and
its time to start. Anybody who imports the package later still gets the whole of it.
"""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

__all__ = [
    "ApiClient",
    "Configuration",
    "load_incluster_config",
    "load_kube_config",
    "load_kube_config_from_dict",
]

_PACKAGE = "kubernetes_asyncio"


@contextlib.contextmanager
def _packages_left_empty() -> Iterator[Any]:
    """Yields the `client` package, for the names that `config` expects of it."""
    if _PACKAGE in sys.modules:
        yield sys.modules[f"{_PACKAGE}.client"]
        return
    try:
        for name in (_PACKAGE, f"{_PACKAGE}.client", f"{_PACKAGE}.client.models"):
            spec = importlib.util.find_spec(name)
            assert spec
            sys.modules[name] = importlib.util.module_from_spec(spec)
        yield sys.modules[f"{_PACKAGE}.client"]
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
            del sys.modules[name]


with _packages_left_empty() as _client:
    from kubernetes_asyncio.client.api_client import ApiClient
    from kubernetes_asyncio.client.configuration import Configuration

    _client.ApiClient, _client.Configuration = ApiClient, Configuration
    from kubernetes_asyncio.config import (
        load_incluster_config,
        load_kube_config,
        load_kube_config_from_dict,
    )
