"""Numbers a task's pods as its attempts, and finds the ones that decide its state.

The first pod that succeeds decides, and each pod after it is a repeat: work that was done twice.
A success does not count if the engine rejected it or meant to run the task again, or if a user
has retried the run since. A round is the time from one such retry to the next.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct
from msgspec.structs import astuple, replace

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


class Standing(Struct, frozen=True, gc=False):
    """How a task stands after some of its attempts.

    `success` is the success that counts, from `success_round`, and `latest_success` the last pod
    to have succeeded or stood in since. `newest` is this round's last pod that could run.
    """

    success: Attempt | None = None
    latest_success: Attempt | None = None
    success_round: int = 0
    newest: Attempt | None = None
    repeats: int = 0
    started_at: datetime | None = None


UNTRIED = Standing()


@dataclass(slots=True)
class Attempts:
    """A task's attempts in order. It keeps the standing `_after` each, so that a change to one is
    weighed from there on, and only as far as it makes a difference.

    `_basis` is all else that the last weighing depended on, or None if it must begin anew.
    """

    ordered: list[Attempt] = field(default_factory=list)
    _after: dict[Attempt, Standing] = field(default_factory=dict)
    _changed: Attempt | None = None
    _basis: object = None

    def add(self, attempt: Attempt) -> None:
        self.ordered.append(attempt)
        self.note_change(attempt)

    def remove(self, attempt: Attempt) -> None:
        self.ordered.remove(attempt)
        self._basis = None

    def note_change(self, attempt: Attempt) -> None:
        if self._changed not in (None, attempt):
            self._basis = None
        self._changed = attempt

    def weigh(self, facts: TaskFacts | None, run: RunContext, moved: set[Attempt]) -> Standing:
        """Sets each one's `number`, `repeat` and `rejected`. Those that change go into `moved`."""
        ordered, after = self.ordered, self._after
        first, last = self._put_in_order(facts, run) if len(ordered) > 1 else (0, 0)
        standing, self._changed = after[ordered[first - 1]] if first else UNTRIED, None
        for index in range(first, len(ordered)):
            attempt, number = ordered[index], index + 1
            standing, repeat, rejected = _weigh(standing, attempt, facts, run)
            if attempt.number != number or attempt.repeat != repeat or attempt.rejected != rejected:
                attempt.number, attempt.repeat, attempt.rejected = number, repeat, rejected
                moved.add(attempt)
            elif index > last and standing == after[attempt]:
                standing = after[ordered[-1]]
                break
            if self._basis:
                after[attempt] = standing
        # After a retry of the run, an engine that reports its tasks says which successes it kept.
        if standing.success_round != len(run.reopened) and facts is not None and not run.blind:
            return replace(standing, success=None)
        return standing

    def _put_in_order(self, facts: TaskFacts | None, run: RunContext) -> tuple[int, int]:
        """Returns the first and the last index at which something may have changed."""
        ordered, changed, count = self.ordered, self._changed, len(self.ordered)
        verdicts = facts and (facts.daemon, dict(facts.rejected or ()))
        before, self._basis = self._basis, (verdicts, run.reopened, run.restarted_at)
        if before != self._basis:
            self._after.clear()
            ordered.sort(key=Attempt.order)
            return 0, count
        if changed is None:
            return count, count
        was_at = (changed.number or count) - 1
        del ordered[was_at]
        now_at = bisect_left(ordered, changed.order(), key=Attempt.order)
        ordered.insert(now_at, changed)
        return min(was_at, now_at), max(was_at, now_at)


def _weigh(
    before: Standing, attempt: Attempt, facts: TaskFacts | None, run: RunContext
) -> tuple[Standing, bool, bool]:
    """The standing after one more attempt, whether that is a repeat, and whether it is rejected."""
    success, latest_success, success_round, newest, repeats, started_at = astuple(before)
    pod, outcome, current = attempt.facts, attempt.facts.outcome, len(run.reopened)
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
    repeats, started_at = repeats + repeat, started_at or pod.started_at
    after = Standing(success, latest_success, success_round, newest, repeats, started_at)
    return after, repeat, rejected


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
