"""How much one object may ask of the watcher. Past a limit it is unreadable, and only it.

Each limit is checked before the memory is spent. docs/reference/limits.md gives them all.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

from msgspec import Raw

F = TypeVar("F", bound=Callable[..., object])

NODE_LIMIT = 50_000
NODE_ID_LIMIT = 512
TASK_LIMIT = 100_000
UNPACKED_LIMIT = 128 * 2**20
STRING_LIMIT = 4 * 2**20
VALUE_LIMIT = 4_000_000
MAPPED_VALUE_LIMIT = 200_000
# Every change of a run repeats its labels. This holds 128 of the longest that Kubernetes takes.
LABEL_TEXT_LIMIT, LABEL_OVERHEAD = 50 * 2**10, 16
TASK_BYTES_LIMIT = 32 * 2**20
# For whatever work the counts miss. Well under the time for which the leader holds its lease.
CPU_SECONDS_LIMIT = 5

BYTES_PER_VALUE = 64
CACHED_TEXT_LIMIT = 2048


class LimitError(Exception):
    """No ValueError, which msgspec would reword on its way out of a hook."""

    def __init__(self, amount: str) -> None:
        super().__init__(f"over the limit of {amount}")


class Allowance:
    """The work left for one version of an object, counted in JSON values.

    Nodes refer to each other, so a small object can have a large part read many times. Every
    reading is therefore paid for.
    """

    def __init__(self, limit: int = VALUE_LIMIT) -> None:
        self._limit = self._left = limit

    def spend(self, values: int) -> None:
        self._left -= values
        if self._left < 0:
            raise LimitError(f"{self._limit:,} JSON values read for one version")

    def admit(self, encoded: Raw) -> Raw:
        """Pay for JSON that is about to be decoded. A comma or bracket comes before each value."""
        size = len(encoded)
        self.spend(size // BYTES_PER_VALUE + size - len(bytes(encoded).translate(None, b",[{")))
        return encoded


def text_cache(size: int) -> Callable[[F], F]:
    """An lru_cache that holds one long text at most, so an object's versions can't fill memory."""

    def decorate(function: F) -> F:
        @lru_cache(size)
        def cached(*arguments: Any) -> object:
            for argument in arguments:
                if isinstance(argument, str | bytes) and len(argument) > CACHED_TEXT_LIMIT:
                    cached.cache_clear()
            return function(*arguments)

        return cast(F, cached)

    return decorate
