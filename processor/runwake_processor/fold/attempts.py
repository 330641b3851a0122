"""Numbers a task's pods as its attempts, and finds the ones that decide its state.

The first pod that succeeds decides, and each pod after it is a repeat: work that was done twice.
A success does not count if the engine rejected it or meant to run the task again, or if a user
has retried the run since. A round is the time from one such retry to the next.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from runwake_processor.fold.facts import PodFacts, TaskFacts
from runwake_processor.fold.pods import created_at
from runwake_processor.fold.runs import RunContext
from runwake_schemas import Mark, Version

NO_MARK = Mark()


@dataclass(slots=True, eq=False)
class Attempt:
    """A pod and its place in a task."""

    facts: PodFacts
    task_id: str | None = None
    number: int | None = None
    repeat: bool = False
    rejected: bool = False

    @property
    def mark(self) -> Mark:
        view = self.facts.view
        return view.mark or NO_MARK if view else NO_MARK

    def names(self) -> tuple[str, ...]:
        """What the run's status may call this pod."""
        alias = self.mark.alias
        return (alias, self.facts.name) if alias else (self.facts.name,)

    def order(self) -> tuple[datetime, Version, int, str]:
        """Creation times are whole seconds. In a tie, a failure came before its replacement."""
        pod = self.facts
        progress = 2 if pod.outcome is None else pod.outcome.state == "succeeded"
        return created_at(pod), pod.first_version, progress, pod.uid


class Standing(NamedTuple):
    """`success` is the success that counts. `newest` is this round's last pod that could run."""

    success: Attempt | None
    newest: Attempt | None
    repeats: int


def weigh_attempts(
    attempts: list[Attempt], facts: TaskFacts | None, run: RunContext, moved: set[Attempt]
) -> Standing:
    """Sets each attempt's `number`, `repeat` and `rejected`. Those that change go into `moved`."""
    current = len(run.reopened)
    success = latest_success = newest = None
    success_round = repeats = 0
    for number, attempt in enumerate(attempts, 1):
        pod, outcome = attempt.facts, attempt.facts.outcome
        round_ = _round_of(pod, run) if current else current
        if latest_success and (round_ != success_round or latest_success.mark.rerun):
            success = latest_success = None
        repeat, rejected = success is not None and not attempt.mark.stand_in, False
        if success and attempt.mark.stand_in:
            # A deliberate restart marks the pod that exists, which is now this one.
            latest_success = attempt
        if outcome and outcome.state == "succeeded" and not (facts and facts.daemon):
            rejected = facts is not None and _is_rejected(attempt, facts, run, round_)
            if not rejected:
                success, latest_success, success_round = success or attempt, attempt, round_
        never_ran = outcome is not None and outcome.state == "terminated" and not pod.started
        if round_ == current and not never_ran:
            newest = attempt
        repeats += repeat
        if attempt.number != number or attempt.repeat != repeat or attempt.rejected != rejected:
            attempt.number, attempt.repeat, attempt.rejected = number, repeat, rejected
            moved.add(attempt)
    # After a retry of the run, an engine that reports its tasks says which successes it kept.
    if success_round != current and facts is not None and not run.blind:
        success = None
    return Standing(success, newest, repeats)


def _round_of(pod: PodFacts, run: RunContext) -> int:
    """How often the run had reopened when this pod ended."""
    if pod.outcome is None:
        return len(run.reopened)
    # If a list found the pod already ended, its version is the list's and says nothing of the
    # order. Its creation time does.
    listed = pod.outcome.version == pod.first_version
    if listed and run.restarted_at and created_at(pod) >= run.restarted_at:
        return len(run.reopened)
    return bisect_right(run.reopened, pod.outcome.version)


def _is_rejected(attempt: Attempt, facts: TaskFacts, run: RunContext, round_: int) -> bool:
    if not facts.rejected:
        return False
    spans = (facts.rejected[name] for name in attempt.names() if name in facts.rejected)
    # A reopened run reuses its pods' names, so a rejection holds only within its own round.
    # One that comes with the reopening itself is about the round before.
    return any(
        bisect_left(run.reopened, first) <= round_ <= bisect_left(run.reopened, last)
        for first, last in spans
    )
