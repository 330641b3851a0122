"""When each engine's schedules fire. Times are in 2027, and in UTC."""

from datetime import datetime
from itertools import islice

import pytest

from runwake_processor.firings import firings, is_in_unknown_zone
from runwake_schemas import Timing

BERLIN, KUBEFLOW = {"zone": "Europe/Berlin"}, {"seconds_first": True}


def utc(text):
    return datetime.fromisoformat(f"2027-{text}Z")


@pytest.mark.parametrize(
    ("cron", "more", "after", "expected"),
    [
        ("*/20 * * * *", {}, "01-01 00:20", ["01-01 00:40", "01-01 01:00"]),
        ("@daily", {}, "01-01 00:00", ["01-02 00:00", "01-03 00:00"]),
        ("@every 1h30m", {}, "01-01 00:10", ["01-01 01:40", "01-01 03:10"]),
        ("0 9 ? * mon-fri", {}, "01-01 10:00", ["01-04 09:00", "01-05 09:00"]),
        # Either kind of day: the 1st, 11th, 21st and 31st, and Mondays.
        ("0 0 */10 * 1", {}, "01-01 00:00", ["01-04 00:00", "01-11 00:00"]),
        ("0 9 * * *", BERLIN, "03-26 12:00", ["03-27 08:00", "03-28 07:00"]),
        ("CRON_TZ=Asia/Kolkata 0 9 * * *", {}, "01-01 00:00", ["01-01 03:30", "01-02 03:30"]),
        # The clocks skip 02:30 on 28 March, and show it twice on 31 October.
        ("30 2 * * *", BERLIN, "03-27 00:00", ["03-27 01:30", "03-29 00:30"]),
        ("*/30 * * * *", BERLIN, "03-28 00:00", ["03-28 00:30", "03-28 01:00"]),
        ("30 2 * * *", BERLIN, "10-31 00:00", ["10-31 00:30", "11-01 01:30"]),
        ("30 2 * * *", BERLIN, "10-31 01:10", ["10-31 01:30", "11-01 01:30"]),
        ("0 0/10 * * * ?", KUBEFLOW, "01-01 00:00", ["01-01 00:10", "01-01 00:20"]),
        ("0 30 4 * *", KUBEFLOW, "01-01 00:00", ["01-01 04:30", "01-02 04:30"]),
        ("@hourly", {"starts_at": utc("02-01 00:30")}, "01-01", ["02-01 01:00", "02-01 02:00"]),
        ("@hourly", {"ends_at": utc("01-01 01:00")}, "01-01 00:00", ["01-01 01:00"]),
        ("0 0 30 2 *", {}, "01-01 00:00", []),
        ("* * * * *", {"zone": "../etc/passwd"}, "01-01 00:00", []),
        ("* * * * *", {"zone": "Europe"}, "01-01 00:00", []),
        *((odd, {}, "01-01 00:00", []) for odd in ("", "often", "@every x", "@every 1e99h")),
    ],
)
def test_the_next_two(cron, more, after, expected):
    found = firings(Timing(crons=(cron,), **more), utc(after if " " in after else f"{after} 00:00"))
    assert list(islice(found, 2)) == list(map(utc, expected))


def test_several_expressions_take_turns():
    found = firings(Timing(crons=("0 6 * * *", "0 3 * * *")), utc("01-01 00:00"))
    assert [each.hour for each in islice(found, 3)] == [3, 6, 3]


@pytest.mark.parametrize(("fired", "is_unknown"), [("01-01 09:00", False), ("01-01 08:00", True)])
def test_a_firing_shows_whether_its_controller_goes_by_utc(fired, is_unknown):
    assert is_in_unknown_zone(Timing(crons=("0 9 * * *",), fired_at=utc(fired))) is is_unknown
