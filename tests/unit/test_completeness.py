"""A gap begins no later than the first change that may have been missed."""

from datetime import UTC, datetime, timedelta

import pytest

from runwake_watcher.watch.completeness import Completeness


def at(seconds):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("reads", "until"),
    [
        pytest.param([10, 11, 12, 13], 12, id="a steady flow is complete to a second ago"),
        pytest.param([10, 11, 30, 30.1, 30.2], 11, id="a backlog after a pause proves nothing"),
        pytest.param([10, 11, 30, 30.1, 31.5], 30, id="until the connection outlives it"),
        pytest.param([30, 30.1], 0, id="nor does the backlog of a resumed watch"),
    ],
)
def test_a_read_counts_once_the_connection_has_outlived_it(reads, until):
    seen = Completeness(at(0))
    for seconds in reads:
        seen.read(at(seconds), emptied=True)
    assert seen.until == at(until)


def test_a_reader_that_is_behind_proves_nothing():
    seen = Completeness(at(0))
    for seconds in (10, 20, 30):
        seen.read(at(seconds), emptied=False)
    assert seen.until == at(0)


@pytest.mark.parametrize(("last_read", "until"), [(None, 14), (12, 14), (14.9, 10)])
def test_a_watch_that_was_idle_at_its_timeout_had_nothing_left_to_send(last_read, until):
    seen = Completeness(at(0))
    if last_read:
        seen.read(at(last_read), emptied=False)
    seen.end(opened=at(10), due=at(15))
    assert seen.until == at(until)
