"""When a schedule fires. All three controllers use robfig/cron, whose dialect this follows."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from runwake_runtime.times import parse_seconds
from runwake_schemas import Timing

SECOND = timedelta(seconds=1)
DESCRIPTORS = {
    "@yearly": "0 0 0 1 1 *",
    "@annually": "0 0 0 1 1 *",
    "@monthly": "0 0 0 1 * *",
    "@weekly": "0 0 0 * * 0",
    "@daily": "0 0 0 * * *",
    "@midnight": "0 0 0 * * *",
    "@hourly": "0 0 * * * *",
}
# Bounds the search through an hour that a change of the clocks leaves out.
MOST_SKIPPED = 3601
_ZONED = re.compile(r"\s*(?:(?:CRON_)?TZ=(\S+)\s+)?(.*?)\s*", re.DOTALL)


def firings(timing: Timing, after: datetime) -> Iterator[datetime]:
    while firing := next_firing(timing, after):
        yield (after := firing)


@lru_cache(2**14)
def next_firing(timing: Timing, after: datetime) -> datetime | None:
    """None if it never fires again, or can't be understood."""
    after = max(after, timing.starts_at or after)
    try:
        first = min(filter(None, (_next(cron, timing, after) for cron in timing.crons)))
    except (CronSimError, LookupError, OSError, OverflowError, ValueError):
        return None
    return first if first <= (timing.ends_at or first) else None


def is_in_unknown_zone(timing: Timing) -> bool:
    """With no zone it goes by its controller's clock: UTC, unless a firing shows otherwise."""
    if timing.zone or not timing.fired_at or re.search("TZ=|@every", " ".join(timing.crons)):
        return False
    return timing.fired_at.year > 1 and (
        next_firing(timing, timing.fired_at - SECOND) != timing.fired_at
    )


def _next(cron: str, timing: Timing, after: datetime) -> datetime | None:
    parts = _ZONED.fullmatch(cron)
    assert parts
    zone, expression = ZoneInfo(parts[1] or timing.zone or "UTC"), parts[2]
    if expression.startswith("@every "):
        seconds = parse_seconds(expression.removeprefix("@every "))
        return after + max(timedelta(seconds=seconds), SECOND) if seconds else None
    # By the wall clock. The library would follow Debian, which makes up for a time left out.
    walls = CronSim(
        _six_fields(expression, timing.seconds_first), after.astimezone(zone).replace(tzinfo=None)
    )
    for _, wall in zip(range(MOST_SKIPPED), walls, strict=False):
        for fold in (0, 1):
            firing = wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)
            if firing > after and firing.astimezone(zone).replace(tzinfo=None) == wall:
                return firing
    return None


def _six_fields(expression: str, seconds_first: bool) -> str:
    if expression in DESCRIPTORS:
        return DESCRIPTORS[expression]
    fields = expression.replace("?", "*").split()
    if seconds_first:
        return " ".join([*fields, "*"] if len(fields) == 5 else fields)
    minute, hour, day, month, weekday = fields
    # From version 3 on, a day with a step is no wildcard, so either kind of day may match.
    day, weekday = (
        re.sub(r"^\*/(?!1$)", f"{whole}/", field)
        for field, whole in ((day, "1-31"), (weekday, "0-6"))
    )
    return f"0 {minute} {hour} {day} {month} {weekday}"
