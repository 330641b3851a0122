"""Checks that change nothing. One area's failure never hides another's, and each has its fix."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from runwake_runtime.errors import UserError

Level = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Check:
    """A warning is something that runwake works without, or in spite of."""

    verdict: Level
    finding: str
    fix: str | None = None

    @classmethod
    def of(cls, error: UserError) -> "Check":
        """An error's message ends with the way out, after a semicolon."""
        finding, _, fix = str(error).rpartition("; ")
        return cls("failed", finding, fix) if finding else cls("failed", fix)

    def lines(self) -> list[str]:
        lines = [f"  {self.verdict:8}{self.finding}"]
        lines += [f"  {'':8}fix: {self.fix}"] if self.fix else []
        # A server's own words may be among them.
        return ["".join(filter(str.isprintable, line)) for line in lines]


Area = Callable[[], AsyncIterator[Check]]


async def examine(areas: Mapping[str, Area]) -> dict[str, list[Check]]:
    return dict(zip(areas, await asyncio.gather(*map(_examine, areas.values())), strict=True))


async def _examine(area: Area) -> list[Check]:
    checks = []
    try:
        async for check in area():
            checks.append(check)
    except UserError as error:
        checks.append(Check.of(error))
    return checks
