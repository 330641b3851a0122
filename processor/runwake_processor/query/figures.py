"""The figures of a report's item, and how they add up from the database's groups."""

from collections import Counter
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from msgspec import Struct

from runwake_schemas import RUN_OUTCOMES

TOP_CAUSES = 5
Hours = dict[str, float]
"""By resource name: core-hours, byte-hours or unit-hours."""


class Usage(Struct, kw_only=True):
    """`hours` include `wasted_hours`, which `waste` splits by why.

    `unknown_attempts` ran on a node, but are missing from the hours.
    """

    hours: Hours = {}
    wasted_hours: Hours = {}
    waste: dict[str, Hours] = {}
    unknown_attempts: int = 0

    def add(self, waste: str | None, resource: str, hours: float | None) -> None:
        if hours:
            wasted = [self.wasted_hours, self.waste.setdefault(waste, {})] if waste else []
            for total in (self.hours, *wasted):
                total[resource] = total.get(resource, 0) + hours

    def rounded(self) -> None:
        """To ten digits, so that the order of a sum does not show."""
        for total in (self.hours, self.wasted_hours, *self.waste.values()):
            exact = sorted(total.items())
            total.clear()
            total.update((resource, float(f"{hours:.10g}")) for resource, hours in exact)
        self.waste = dict(sorted(self.waste.items()))


class Spread(Struct):
    """By nearest rank, so each is a value that occurred."""

    p50: int | None = None
    p95: int | None = None

    @classmethod
    def of(cls, values: list[int]) -> "Spread":
        values.sort()
        return cls(*(values[ceil(share * len(values)) - 1] for share in (0.5, 0.95) if values))


class CauseCount(Struct):
    reason: str
    count: int


class Figures(Usage, kw_only=True):
    """By task, step or node, all but `runs` are of `attempts`, and not of runs."""

    runs: int = 0
    attempts: int | None = None
    outcomes: dict[str, int] = {}
    duration_seconds: Spread | None = None
    queue_seconds: Spread | None = None
    retries: int = 0
    top_causes: list[CauseCount] = []


@dataclass
class Tally:
    figures: Figures = field(default_factory=Figures)
    states: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)
    durations: list[int] = field(default_factory=list)
    waits: list[int] = field(default_factory=list)

    def add(self, group: Any) -> None:
        figures, state, size = self.figures, group["state"], group["attempts"] or group["runs"]
        figures.runs += group["runs"]
        if state is None:
            return
        if group["attempts"]:
            figures.attempts = (figures.attempts or 0) + size
        self.states[state if state in RUN_OUTCOMES else "open"] += size
        if group["cause"] and state in RUN_OUTCOMES:
            self.causes[group["cause"]] += size
        figures.retries += group["retries"]
        figures.unknown_attempts += group["unknown"]
        self.durations += group["durations"] or ()
        self.waits += group["waits"] or ()
        figures.add(None, "cpu", group["cpu"])
        figures.add(None, "memory", group["memory"])

    def result(self) -> Figures:
        figures = self.figures
        figures.outcomes = {state: self.states[state] for state in (*RUN_OUTCOMES, "open")}
        figures.duration_seconds, figures.queue_seconds = (
            Spread.of(self.durations),
            Spread.of(self.waits),
        )
        commonest = sorted(self.causes.items(), key=lambda each: (-each[1], each[0]))
        figures.top_causes = [CauseCount(*each) for each in commonest[:TOP_CAUSES]]
        figures.rounded()
        return figures
