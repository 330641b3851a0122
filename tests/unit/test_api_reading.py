"""What is worked out on read: staleness, stream cursors, typed times and safe output."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runwake.cli.output import csv_cell, plain, span
from runwake_processor.query.observation import ClusterReport, observe
from runwake_processor.query.outbox_stream import Cursor, Stretch
from runwake_runtime.errors import UserError
from runwake_runtime.times import parse_time
from runwake_schemas import Watch

NOW = datetime(2027, 1, 31, 12, tzinfo=UTC)
SECOND, HOUR = timedelta(seconds=1), timedelta(hours=1)


@pytest.mark.parametrize(
    ("silence", "status", "watched", "retired", "stale"),
    [
        (150, "watching", None, False, False),
        (151, "watching", None, False, True),
        (0, "absent", None, False, False),
        (0, "forbidden", None, False, True),
        (0, "unreachable", "mine", False, True),
        (0, "forbidden", "theirs", False, False),
        (9999, "forbidden", None, True, False),
    ],
)
def test_staleness(silence, status, watched, retired, stale):
    watch = Watch(resource="pods", status=status, namespace=watched)
    report = ClusterReport("east", None, retired, NOW - silence * SECOND, [watch])

    assert observe(report, NOW, "mine").stale is stale


@settings(derandomize=True)
@given(st.lists(st.integers(0, 6)), st.integers(0, 10), st.integers(0, 7))
def test_a_cursor_resumes_exactly_whatever_the_batches(offsets, taken, boundary):
    changes = [(offset, number) for number, offset in enumerate(sorted(offsets))]
    cursor = Cursor()
    first = [n for _, n in zip(range(taken), cursor.follow(0, Stretch(changes, 7)), strict=False)]

    resumed, rest = Cursor.parse(str(cursor)), []
    for start, end in ((0, boundary), (boundary, 7)):
        if end > resumed.offset(0):
            batch = [change for change in changes if start <= change[0] < end]
            rest += resumed.follow(0, Stretch(batch, end))
    assert first + rest == list(range(len(changes)))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("5m", 300), ("1h30m", 5400), ("1w", 604800), ("2 Hours Ago", 7200), ("now", 0)],
)
def test_a_duration_is_that_long_ago(text, seconds):
    before, time, after = datetime.now(UTC), parse_time(text, "UTC"), datetime.now(UTC)

    assert before <= time + seconds * SECOND <= after


@pytest.mark.parametrize(
    "text", ["2027-01-31T12:00:00Z", "2027-01-31 13:00", "31 Jan 2027 1pm", "2027-01-31 12:00 UTC"]
)
def test_a_time_may_be_spelled_in_many_ways(text):
    assert parse_time(text, "Europe/Paris") == NOW


@pytest.mark.parametrize("text", ["", "5", "1.5", "soonish", "2027-13-45", "9" * 30 + "d", "nan"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(UserError, match="not a time"):
        parse_time(text)


@pytest.mark.parametrize(
    ("value", "cell"),
    [("=1", "'=1"), (" +1", "' +1"), ("@a", "'@a"), ("\t=1", r"\t=1"), (-1, "-1"), (None, "")],
)
def test_a_csv_cell_is_never_a_formula(value, cell):
    assert csv_cell(value) == cell


def test_a_terminal_gets_no_control_character():
    assert plain("é\x1b]0;x\x07\x9b\r\n") == r"é\x1b]0;x\x07\x9b\r\n"


def test_spans_have_two_units():
    assert [span(n) for n in (0, 59, 200, 3601, 187200)] == ["0s", "59s", "3m20s", "1h", "2d4h"]


@pytest.mark.parametrize(
    ("silent_for", "whole", "problem", "behind"),
    [(30, True, None, 34), (31, True, "stopped reporting", None), (1, False, "incomplete", None)],
)
def test_a_pulse_says_how_far_behind_the_record_is_unless_it_is_stale(
    silent_for, whole, problem, behind
):
    now = datetime.now(UTC)
    pulsed_at = now - timedelta(seconds=silent_for)
    watches = [Watch(resource="pods", status="watching")]
    seen_until = pulsed_at - timedelta(seconds=4)
    seen = observe(
        ClusterReport("east", None, False, pulsed_at, watches, True, whole, seen_until), now
    )
    assert (seen.stale, seen.behind_seconds) == (bool(problem), behind)
    assert (problem or "") in (seen.problem or "")
