"""Times as people type them: 2027-01-31T14:00Z, 14:00, yesterday 9am, 2h, 3 days ago."""

import contextlib
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pytimeparse2

from runwake_runtime.errors import UserError

LONGEST_TIME = 64
DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}


def parse_time(text: str, zone: str = "local") -> datetime:
    """A duration means that long ago, and a day its start.

    A time without a zone is in `zone`; without a date, it is on that zone's today.
    """
    now = _now_in(zone)
    # A bare number could be seconds, a day or a year.
    if len(text) <= LONGEST_TIME and not re.fullmatch(r"[-+]?[\d.]*", text.strip()):
        with contextlib.suppress(ValueError, OverflowError):
            if found := _exact(text) or _ago(text) or _in_words(text, zone, now):
                return found.astimezone(UTC)
    raise UserError(
        f"{text[:LONGEST_TIME]!r} is not a time; "
        "write one like 2h, 'yesterday 14:00' or 2027-01-31T14:00:00Z"
    )


def parse_seconds(text: str) -> float | None:
    """A length of time such as 90s, 2h or 1d12h, or None if it is none."""
    seconds = pytimeparse2.parse(text[:LONGEST_TIME])
    return seconds if isinstance(seconds, int | float) else None


def _now_in(zone: str) -> datetime:
    try:
        return datetime.now(UTC).astimezone(None if zone == "local" else ZoneInfo(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UserError(
            f"{zone[:LONGEST_TIME]!r} is not a time zone; write one like Europe/Berlin"
        ) from error


def _exact(text: str) -> datetime | None:
    with contextlib.suppress(ValueError):
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time
    return None


def _ago(text: str) -> datetime | None:
    """14:00 is a time of day, not fourteen minutes."""
    length = text.lower().strip().removesuffix(" ago")
    seconds = 0 if length == "now" else None if ":" in text else parse_seconds(length)
    return None if seconds is None else datetime.now(UTC) - timedelta(seconds=abs(seconds))


def _in_words(text: str, zone: str, now: datetime) -> datetime | None:
    # It takes half a second to load, which programs and plain durations are spared.
    import dateparser

    # By itself it would keep the present time of day, and today's offset from UTC.
    for word, days in DAYS.items():
        text = re.sub(rf"(?i)\b{word}\b", str(now.date() + timedelta(days)), text)
    return dateparser.parse(
        text,
        languages=["en"],
        settings={
            "TIMEZONE": zone,
            "RETURN_AS_TIMEZONE_AWARE": True,
            "RELATIVE_BASE": now.replace(tzinfo=None),
            "PREFER_DAY_OF_MONTH": "first",
        },
    )
