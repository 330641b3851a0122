"""Times as people type them: 2027-01-31T14:00Z, 14:00, yesterday 9am, 2h, 3 days ago."""

from datetime import UTC, datetime

import dateparser

from runwake_runtime.errors import UserError

LONGEST_TIME = 64


def parse_time(text: str, zone: str = "local") -> datetime:
    """A duration means that long ago. A time without a zone is in `zone`."""
    found = None
    # A bare number could be seconds, a day or a year.
    if len(text) <= LONGEST_TIME and not text.strip().isdecimal():
        try:
            found = dateparser.parse(
                text,
                languages=["en"],
                settings={
                    "TIMEZONE": zone,
                    "RETURN_AS_TIMEZONE_AWARE": True,
                    "PREFER_DATES_FROM": "past",
                },
            )
            found = found and found.astimezone(UTC)
        except (ValueError, OverflowError):
            found = None
    if found is None:
        raise UserError(
            f"{text[:LONGEST_TIME]!r} is not a time; "
            "write one like 2h, 'yesterday 14:00' or 2027-01-31T14:00:00Z"
        )
    return found
