"""Times in words, for causes and findings."""

from datetime import UTC, datetime, timedelta

import humanize


def span(length: timedelta) -> str:
    return humanize.naturaldelta(length)


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
