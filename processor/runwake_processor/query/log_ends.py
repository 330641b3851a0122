"""Where Kafka has lately said that the log ends, by which a reader tells if the record is behind.

The database can't know that: with Kafka gone or a backlog waiting, it only looks quiet.
"""

import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

Holdup = Literal["kafka", "backlog"]
Offsets = Mapping[int, int]

HOLDUPS: dict[Holdup, str] = {
    "kafka": "the processor can't reach Kafka",
    "backlog": "the processor has not caught up with the events in Kafka",
}
# Longer than Kafka needs to replace a broker, or the processors to replace one of themselves.
PATIENCE_SECONDS = 10


class Answer(NamedTuple):
    at: float
    ends: Offsets


class LogEnds:
    """One thread notes and another reads, so each note is a single assignment."""

    def __init__(self) -> None:
        # The first is the one that the record must have reached. None while Kafka refuses.
        self._answers: tuple[Answer, ...] | None = ()

    def note(self, ends: Offsets) -> None:
        now, earlier = time.monotonic(), self._answers or ()
        due = [each for each in earlier if now - each.at >= PATIENCE_SECONDS]
        self._answers = (*due[-1:], *earlier[len(due) :], Answer(now, ends))

    def note_refusal(self) -> None:
        self._answers = None

    def holdup(self, folded: Offsets) -> Holdup | None:
        """What was in the log at a start, or after an outage, is overdue at once."""
        answers = self._answers
        if answers is None or (answers and time.monotonic() - answers[-1].at > PATIENCE_SECONDS):
            return "kafka"
        due = answers[0].ends if answers else {}
        return "backlog" if any(folded.get(n, 0) < end for n, end in due.items()) else None


LOG_ENDS = LogEnds()
"""This process's, as its metrics are. Where nothing notes, as in a replay, there is no holdup."""
