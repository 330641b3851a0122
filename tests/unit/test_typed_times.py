"""A typed day means its start, and a typed hour today's, in the zone of whoever typed it."""

from datetime import UTC, datetime

import pytest

from runwake.cli.output import in_local_time, local_time
from runwake_runtime import times
from runwake_runtime.errors import UserError


class JustAfterMidnight(datetime):
    """A Monday in Berlin, whose clocks went forward the day before. In UTC it is still Sunday."""

    @classmethod
    def now(cls, tz=None):
        return datetime(2027, 3, 28, 22, 30, tzinfo=UTC).astimezone(tz)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("today", "2027-03-29T00:00+02"),
        (" Today ", "2027-03-29T00:00+02"),
        ("yesterday", "2027-03-28T00:00+01"),
        ("tomorrow", "2027-03-30T00:00+02"),
        ("09:00", "2027-03-29T09:00+02"),
        ("9am", "2027-03-29T09:00+02"),
        ("yesterday 14:00", "2027-03-28T14:00+02"),
        ("9am yesterday", "2027-03-28T09:00+02"),
        ("yesterday at noon", "2027-03-28T12:00+02"),
        ("yesterday 9am UTC", "2027-03-28T09:00Z"),
        ("tuesday", "2027-03-23T00:00+01"),
        ("monday", "2027-03-29T00:00+02"),
        ("january", "2027-01-01T00:00+01"),
        ("2027-03-01", "2027-03-01T00:00+01"),
        ("30 hours ago", "2027-03-27T16:30Z"),
        ("now", "2027-03-28T22:30Z"),
    ],
)
def test_what_is_typed_in_berlin(monkeypatch, text, meant):
    monkeypatch.setattr(times, "datetime", JustAfterMidnight)
    assert times.parse_time(text, "Europe/Berlin") == datetime.fromisoformat(meant)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "Europe", "../etc", "x" * 300])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(UserError, match="not a time zone"):
        times.parse_time("today", zone)


def test_a_sentences_times_become_local_unless_they_are_none():
    sentence = "at 2027-01-01 06:30:07 UTC, not 2027-99-01 06:30:07 UTC"
    local = local_time("2027-01-01T06:30:07Z")
    assert in_local_time(sentence) == f"at {local}, not 2027-99-01 06:30:07 UTC"
