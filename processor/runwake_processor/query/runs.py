"""Lists and counts of runs, and finding one. A run that may not be seen does not exist."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct, structs

from runwake_processor.fold.batch import Key
from runwake_processor.query.errors import NotFoundError, only_one
from runwake_processor.query.observation import Observation, observations
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader
from runwake_processor.query.views import Run
from runwake_processor.store.queries import key_columns, load_queries
from runwake_schemas import RunState, Time

QUERIES = load_queries(__file__)
RUN_STATES = get_args(RunState)
# The index of names helps only a search that has three letters or digits in a row.
TRIGRAM = re.compile(r"[^\W_]{3}")
PAIR = re.compile(r"%([A-Za-z0-9]{2})%")


class RunKey(Struct):
    created_at: Time
    uid: str
    cluster: str


class Counts(Struct):
    counts: dict[str, int]
    total: int
    observations: list[Observation]


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    cluster: str | None
    namespace: str | None
    any_uid: list[str] | None
    name: str | None
    display_name: str | None
    search: str | None
    engine: str | None
    states: list[str] | None
    reason: str | None
    cause: str | None
    labels: str | None
    label_keys: list[str] | None
    engine_run_id: str | None
    schedule: str | None
    owner: str | None
    since: datetime | None
    until: datetime | None
    deleted: bool | None
    top: bool | None
    pipeline: str | None
    active_since: datetime | None
    active_until: datetime | None
    node: str | None
    image: str | None
    uid_prefix: str | None = None
    pair: str | None = None

    @property
    def narrows_its_place(self) -> bool:
        """Whether it asks for more than a cluster and a namespace."""
        others = replace(self, cluster=None, namespace=None, top=None)
        return any(value is not None for value in asdict(others).values())


async def page_of_runs(reader: Reader, paging: Paging, wanted: RunFilter) -> Page[Run]:
    pair = PAIR.fullmatch(wanted.search or "")
    if wanted.labels or pair or TRIGRAM.search(wanted.search or ""):
        if page := await _recent_page(reader, paging, wanted):
            return page
        wanted = replace(wanted, pair=pair[1] if pair else None)
        await reader.rows(QUERIES["gather_then_sort"])
    return await paging.read(reader, Run, RunKey, QUERIES["list"], **asdict(wanted))


async def _recent_page(reader: Reader, paging: Paging, wanted: RunFilter) -> Page[Run] | None:
    """The page if the most recent runs fill it, and otherwise None.

    The indexes of names and labels give no order, and the planner takes matches to be spread
    evenly over time. For a pipeline that last ran months ago, it would read every run since.
    """
    after = paging.after(RunKey)
    others = replace(wanted, search=None, labels=None, label_keys=None)
    rows = await reader.rows(QUERIES["horizon"], **asdict(others), after=after and after.created_at)
    recent = replace(wanted, since=rows[0][0]) if rows else wanted
    page = await paging.read(reader, Run, RunKey, QUERIES["list"], **asdict(recent))
    return page if page.next or not rows else None


async def count_runs(reader: Reader, wanted: RunFilter) -> Counts:
    found = dict(await reader.rows(QUERIES["counts"], **asdict(wanted)))
    counts = {state: found.get(state, 0) for state in RUN_STATES}
    return Counts(counts, sum(counts.values()), await observations(reader, wanted.namespace))


async def find_run(reader: Reader, uid: str, cluster: str | None) -> Run:
    """Call this before reading anything by a run's uid: it is what checks access."""
    found = await reader.all(Run, QUERIES["by_uid"], uid=uid)
    there = [run for run in found if not cluster or run.cluster == cluster]
    if found and not there:
        raise NotFoundError(f"this run is in cluster {found[0].cluster}, not in {cluster!r}")
    return only_one(there, "run", uid)


async def matching(reader: Reader, uids: Collection[str], wanted: RunFilter) -> set[Key]:
    """`top` plays no part."""
    return set(map(tuple, await reader.rows(QUERIES["matching"], **asdict(wanted), uids=uids)))


async def with_descendants(reader: Reader, keys: Sequence[Key]) -> list[Run]:
    return await reader.all(Run, QUERIES["families"], **key_columns(keys))


async def usual_duration(reader: Reader, run: Run) -> int | None:
    rows = (
        await reader.rows(QUERIES["usual_duration"], **structs.asdict(run)) if run.pipeline else []
    )
    return rows[0][0] if rows else None


async def parent_of(reader: Reader, run: Run) -> Run | None:
    if run.owner is None:
        return None
    place = {"cluster": run.cluster, "namespace": run.namespace}
    return next(iter(await reader.all(Run, QUERIES["parent"], uid=run.owner.uid, **place)), None)


async def linked_runs(
    reader: Reader,
    run: Run,
    link: Literal["children", "same_engine_run"],
    at: datetime | None,
    limit: int,
) -> list[Run]:
    found = await reader.all(Run, QUERIES[link], **structs.asdict(run), limit=limit)
    return [other for other in found if at is None or other.created_at <= at]
