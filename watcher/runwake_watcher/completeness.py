"""Up to when a watch has seen everything, which is where a gap after it must begin.

The time of the last read won't do: after a pause, a stall or a resumption it brings old news.
"""

from datetime import datetime, timedelta

DRAINING = timedelta(seconds=1)


class Completeness:
    """For one connection. `until` never falls below what it was given."""

    def __init__(self, until: datetime | None) -> None:
        self.until = until
        self._emptied_at: datetime | None = None

    def read(self, now: datetime, *, emptied: bool) -> None:
        """A read that emptied the socket counts once the connection has outlived any backlog."""
        if self._emptied_at and now - self._emptied_at >= DRAINING:
            self.reach(self._emptied_at)
            self._emptied_at = None
        if emptied:
            self._emptied_at = self._emptied_at or now

    def reach(self, moment: datetime) -> None:
        self.until = max(self.until or moment, moment)
