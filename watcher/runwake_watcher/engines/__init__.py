"""A pure module or package for each engine, found by the ENGINE or SCHEDULER that it defines."""

import importlib
import pkgutil
from typing import Any

from runwake_watcher.engines.contract import AnyEngine, AnyScheduler


def built_in_engines() -> list[AnyEngine]:
    return _defined("ENGINE")


def built_in_schedulers() -> list[AnyScheduler]:
    return _defined("SCHEDULER")


def _defined(name: str) -> list[Any]:
    modules = [
        importlib.import_module(module.name)
        for module in pkgutil.walk_packages(__path__, f"{__name__}.")
    ]
    return [getattr(module, name) for module in modules if hasattr(module, name)]
