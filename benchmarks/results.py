"""A figure is a median with its spread, and is judged against its target in one place."""

import operator
from statistics import median
from typing import Literal

from msgspec import Struct

Comparison = Literal["at least", "at most"]
_HOLDS = {"at least": operator.ge, "at most": operator.le}


class WrongStateError(Exception):
    """What a contender left behind is not what its input says, so its time does not count."""


class Figure(Struct, kw_only=True, omit_defaults=True):
    """With a peer the target is for the ratio of the medians, and otherwise for the median."""

    title: str
    unit: str
    samples: list[float]
    peer: str | None = None
    peer_samples: list[float] = []
    target: tuple[Comparison, float] | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return median(self.samples) / median(self.peer_samples) if self.peer else None

    @property
    def judged(self) -> float:
        return median(self.samples) if self.ratio is None else self.ratio

    @property
    def met(self) -> bool | None:
        return _HOLDS[self.target[0]](self.judged, self.target[1]) if self.target else None


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """One row's figures, or the `problem` that voids them, and how they were taken."""

    figures: list[Figure] = []
    problem: str | None = None
    scale: float
    seconds: int
    measured_at: str
    commit: str
    hardware: str


def require_equal(what: str, found: dict, expected: dict) -> None:
    if found != expected:
        wrong = [key for key in found.keys() | expected if found.get(key) != expected.get(key)]
        raise WrongStateError(
            f"{what} is wrong for {len(wrong)} of {len(expected)}: "
            f"{wrong[0]} is {found.get(wrong[0])}, not {expected.get(wrong[0])}"
        )
