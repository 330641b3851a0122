"""The time up to which a watch has missed nothing. If the watch then breaks, its gap begins there.

The time of the last read would be too late: a watch that is working through a backlog reads old
news. So a moment counts only if nothing was waiting then. That is known when a read empties the
socket and the connection is still delivering a second later, or when the server ends an idle
watch on time.
"""

from datetime import datetime, timedelta

DRAINING = timedelta(seconds=1)
# A server with a backlog never pauses for this long.
PAUSE = timedelta(seconds=0.25)


class Completeness:
    """For one connection. `until` never falls below what it was given."""

    def __init__(self, until: datetime | None) -> None:
        self.until = until
        self._emptied_at: datetime | None = None
        self._read_at: datetime | None = None

    def read(self, now: datetime, *, emptied: bool) -> None:
        self._read_at = now
        if self._emptied_at and now - self._emptied_at >= DRAINING:
            self.reach(self._emptied_at)
            self._emptied_at = None
        if emptied:
            self._emptied_at = self._emptied_at or now

    def end(self, opened: datetime, due: datetime) -> None:
        """The server closed the watch at its timeout. If it was idle then, nothing was cut off."""
        idle = self._read_at is None or self._read_at < due - PAUSE
        self.reach(due - DRAINING if idle else opened)

    def reach(self, moment: datetime) -> None:
        self.until = max(self.until or moment, moment)
