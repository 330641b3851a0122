"""When the record counts as held up, by what Kafka has said and when."""

from types import SimpleNamespace

import pytest

from runwake_processor.query import log_ends

REFUSED = None


@pytest.mark.parametrize(
    ("answers", "now", "folded", "holdup"),
    [
        ({}, 99, 0, None),
        ({0: 5}, 1, 5, None),
        ({0: 5}, 1, 4, "backlog"),
        ({0: 5, 1: 9, 10: 20}, 10, 5, None),
        ({0: 5, 1: 9, 11: 20}, 11, 5, "backlog"),
        ({0: 5, 1: 9, 11: 20}, 11, 9, None),
        ({0: 5}, 11, 5, "kafka"),
        ({0: 5, 1: REFUSED}, 1, 5, "kafka"),
        ({0: 5, 1: REFUSED, 2: 9}, 2, 5, "backlog"),
        ({0: 5, 1: REFUSED, 2: 9}, 2, 9, None),
    ],
)
def test_holdup(monkeypatch, answers, now, folded, holdup):
    clock = SimpleNamespace()
    monkeypatch.setattr(log_ends, "time", SimpleNamespace(monotonic=lambda: clock.now))
    ends = log_ends.LogEnds()
    for clock.now, end in answers.items():
        if end is REFUSED:
            ends.note_refusal()
        else:
            ends.note({0: 0, 1: end})
    clock.now = now

    assert ends.holdup({1: folded}) == holdup
