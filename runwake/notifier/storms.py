"""Keeps a route quiet in a storm: past so many posts a minute, its news goes out in summaries."""

import time
from collections import deque
from collections.abc import Callable

from more_itertools import chunked

from runwake.consumer.delivery import Delivery, within_window
from runwake.consumer.membership import Member
from runwake.notifier.filters import News

MINUTE = 60
# Long enough to see a storm coming, and once it is here, to have something to sum up.
CALM_SECONDS, STORM_SECONDS = 0.3, 15
SUMMARY_ITEMS = 500


class Pacer:
    """`per_minute` of 0 never sums up."""

    def __init__(self, decode: Callable[[bytes], News | None], per_minute: int) -> None:
        self._decode, self._per_minute = decode, per_minute
        self._seen_at: deque[float] = deque(maxlen=per_minute + 1)

    async def take(self, member: Member) -> list[Delivery[list[News]]]:
        """Each item is what one request holds."""
        window = STORM_SECONDS if self._is_storm() else CALM_SECONDS if self._per_minute else 0
        found = await within_window(self._decode, window, member)
        news = [each for items, _ in found for each in items]
        self._seen_at.extend([time.monotonic()] * len(news))
        if not self._is_storm():
            return [([items] if items else [], offsets) for items, offsets in found]
        return [(list(chunked(news, SUMMARY_ITEMS)), found[-1][1])]

    def _is_storm(self) -> bool:
        return 0 < self._per_minute < len(self._seen_at) and (
            time.monotonic() - self._seen_at[0] < MINUTE
        )
