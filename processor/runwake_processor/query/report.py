"""What ran in a period, what it cost and what was wasted. Nested runs count as their top run."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta

from msgspec import Struct, structs

from runwake_processor.query import runs
from runwake_processor.query.figures import Figures, Tally
from runwake_processor.query.observation import Observation, observations
from runwake_processor.query.reader import Reader, Record
from runwake_processor.query.runs import RunFilter
from runwake_processor.store.queries import load_queries
from runwake_runtime.errors import UserError

QUERIES = load_queries(__file__)
RUN_KEYS = {
    "namespace": "summary.namespace",
    "cluster": "summary.cluster",
    "pipeline": "summary.pipeline",
    "cause": "summary.cause_reason",
    "label": "summary.labels ->> :label",
    "day": "date_trunc('day', summary.created_at)",
    "hour": "date_trunc('hour', summary.created_at)",
}
ATTEMPT_KEYS = {
    "task": QUERIES["task_name"],
    "step": f"summary.pipeline || '/' || {QUERIES['task_name']}",
    "node": "attempt.node",
}
# Queries: the first makes the groups, and the rest add hours to them.
OF_RUNS, OF_ATTEMPTS = ("runs", "run_hours", "edge_hours"), ("attempts", "attempt_hours")
USUAL_PERIOD = timedelta(days=7)
LONGEST_PERIOD = timedelta(days=3660)
GROUP_LIMIT = 100_000
CATCHING_UP_SECONDS, POLL_SECONDS = 1.5, 0.02


class Period(Struct, frozen=True):
    since: datetime
    until: datetime


class Item(Figures, kw_only=True):
    """`key` is null for what has none. `previous` is null if nothing ran in the period before."""

    key: str | None
    previous: Figures | None


class Report(Period, kw_only=True, frozen=True):
    """`more` counts the items past `limit`. `incomplete` gives each reason to doubt the figures."""

    by: str
    previous: Period
    items: list[Item]
    more: int
    complete: bool
    incomplete: list[str]
    observations: list[Observation]


@dataclass(frozen=True)
class Grouping:
    by: str
    label: str | None

    @classmethod
    def parse(cls, text: str) -> "Grouping":
        by, colon, label = (part.strip() for part in text.partition(":"))
        by = by.lower()
        if by not in RUN_KEYS | ATTEMPT_KEYS or (by == "label") != bool(colon and label):
            choices = ", ".join(RUN_KEYS | ATTEMPT_KEYS).replace("label", "label:KEY")
            raise UserError(f"by {text!r} is not one of {choices}")
        return cls(by, label or None)


async def report(
    record: Record, by: str, wanted: RunFilter, limit: int, *, with_hours: bool
) -> Report:
    grouping, period = Grouping.parse(by), _period(wanted)
    before = Period(period.since - (period.until - period.since), period.since)
    caught_up_to = await _let_explainer_catch_up(record)
    async with record.open() as reader:
        await reader.rows(QUERIES["room"])
        now, then = [
            await _figures(reader, grouping, wanted, each, with_hours) for each in (period, before)
        ]
        seen = await observations(reader, wanted.namespace)
        seen = [each for each in seen if wanted.cluster in (None, each.cluster)]
        doubts = [each async for each in _doubts(reader, wanted, period, now, seen, caught_up_to)]
    # What ran only in the period before has stopped, which is worth seeing.
    keys = now.keys() if grouping.by in ("day", "hour") else now.keys() | then.keys()
    items = [
        Item(**structs.asdict(now.get(key) or Tally().result()), key=key, previous=then.get(key))
        for key in sorted(keys, key=lambda key: key or "")
    ]
    if grouping.by == "node":
        items.sort(key=lambda item: -item.outcomes["failed"])
    elif grouping.by not in ("day", "hour"):
        items.sort(key=lambda item: -item.runs)
    return Report(
        since=period.since,
        until=period.until,
        by=by,
        previous=before,
        items=items[:limit],
        more=len(items[limit:]),
        complete=not doubts,
        incomplete=doubts,
        observations=seen,
    )


def _period(wanted: RunFilter) -> Period:
    until = wanted.until or wanted.active_until or datetime.now(UTC)
    try:
        since = wanted.since or wanted.active_since or until - USUAL_PERIOD
        if since < until and until - since <= LONGEST_PERIOD and since - LONGEST_PERIOD:
            return Period(since, until)
    except OverflowError:
        pass
    raise UserError("since must be before until, by at most ten years")


async def _let_explainer_catch_up(record: Record) -> int:
    """A run that has just ended should be in the report. Returns the last work waited for."""
    wanted = 0
    for _ in range(round(CATCHING_UP_SECONDS / POLL_SECONDS)):
        async with record.open() as reader:
            [(oldest, newest)] = await reader.rows(QUERIES["queue"])
        wanted = wanted or newest or 0
        if oldest is None or oldest > wanted:
            break
        await asyncio.sleep(POLL_SECONDS)
    return wanted


async def _figures(
    reader: Reader, grouping: Grouping, wanted: RunFilter, period: Period, with_hours: bool
) -> dict[str | None, Figures]:
    wanted = replace(wanted, since=None, until=None, active_since=None, active_until=None, top=None)
    given = {name for name, value in asdict(wanted).items() if value is not None}
    further = ""
    if given - {"cluster", "namespace", "pipeline"}:
        matching = f"SELECT uid, cluster FROM $schema.runs WHERE true {runs.QUERIES['filters']}"
        further = f"AND (uid, cluster) IN ({matching})"
    parts = {"key": (RUN_KEYS | ATTEMPT_KEYS)[grouping.by], "further": further}
    parameters = asdict(wanted) | {"start": period.since, "end": period.until}
    parameters |= {"label": grouping.label, "groups": GROUP_LIMIT, "hours": with_hours}
    counting, *summing = OF_RUNS if grouping.by in RUN_KEYS else OF_ATTEMPTS
    groups = await reader.rows(QUERIES[counting].format(**parts), **parameters)
    if len(groups) == GROUP_LIMIT:
        raise UserError("the report would have too many items; narrow it, or choose another `by`")
    tallies: defaultdict[object, Tally] = defaultdict(Tally)
    for group in groups:
        tallies[group["key"]].add(group)
    for name in summing if groups and with_hours else ():
        for key, *usage in await reader.rows(QUERIES[name].format(**parts), **parameters):
            tallies[key].figures.add(*usage)
    return {_as_text(key): tally.result() for key, tally in tallies.items()}


def _as_text(key: object) -> str | None:
    if isinstance(key, datetime):
        return f"{key:%Y-%m-%dT%H:%M:%SZ}"
    return None if key is None else str(key)


async def _doubts(
    reader: Reader,
    wanted: RunFilter,
    period: Period,
    figures: dict[str | None, Figures],
    seen: Sequence[Observation],
    caught_up_to: int,
) -> AsyncIterator[str]:
    if unknown := sum(each.unknown_attempts for each in figures.values()):
        yield f"The hours of {unknown:,} of its attempts are unknown, and are left out."
    place = {"cluster": wanted.cluster, "namespace": wanted.namespace}
    gaps, sees = (
        await reader.rows(QUERIES["gaps"], **place, start=period.since, end=period.until),
        reader.visibility,
    )
    for cluster in sorted(
        {c for c, n in gaps if (sees.includes(c, n) if n else sees.includes_part_of(c))}
    ):
        yield f"Cluster {cluster} had a gap in this period, so runs and attempts may be missing."
    for each in seen:
        if each.stale and (each.observed_at is None or each.observed_at < period.until):
            yield f"Cluster {each.cluster} is stale: {each.problem}."
        elif each.cut_short:
            yield f"Your older runs in cluster {each.cluster} may be hidden."
    [(oldest, _)] = await reader.rows(QUERIES["queue"])
    if oldest is not None and oldest <= caught_up_to:
        yield "Some runs have not been summed up yet."
