"""Lists and counts of runs, and finding one. A run that may not be seen does not exist."""

import re
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Annotated, get_args

from litestar import get
from litestar.di import NamedDependency, Provide
from litestar.exceptions import ClientException, NotFoundException
from litestar.params import FromQuery, QueryParameter
from msgspec import Struct

from runwake_processor.api import parameters
from runwake_processor.query.observation import Observation, observations
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader, Record, read_queries
from runwake_processor.query.views import Run
from runwake_schemas import RunState, Time

QUERIES = read_queries(__file__)
RUN_STATES = get_args(RunState)
# What the index of names needs in a search.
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
    uid: str | None
    name: str | None
    search: str | None
    engine: str | None
    states: list[str] | None
    reason: str | None
    labels: str | None
    label_keys: list[str] | None
    engine_run_id: str | None
    schedule: str | None
    owner: str | None
    since: datetime | None
    until: datetime | None
    deleted: bool | None
    pair: str | None = None


async def provide_filter(
    cluster: parameters.Cluster = None,
    namespace: parameters.Namespace = None,
    uid: FromQuery[str | None] = None,
    name: parameters.Name = None,
    search: Annotated[
        str | None, QueryParameter(description="Part of the name or display name, in any case.")
    ] = None,
    engine: FromQuery[str | None] = None,
    states: parameters.States = None,
    reason: FromQuery[str | None] = None,
    label: Annotated[
        list[str] | None, QueryParameter(description="A Kubernetes label selector.")
    ] = None,
    engine_run_id: FromQuery[str | None] = None,
    schedule: Annotated[str | None, QueryParameter(description="The name of its owner.")] = None,
    owner: Annotated[
        str | None, QueryParameter(description="The uid of its schedule or parent run.")
    ] = None,
    since: parameters.Time = None,
    until: parameters.Time = None,
    deleted: parameters.Deleted = None,
) -> RunFilter:
    labels, label_keys = parameters.label_test(label)
    return RunFilter(
        cluster=cluster or None,
        namespace=namespace or None,
        uid=uid or None,
        name=name or None,
        search=parameters.containing(search),
        engine=engine or None,
        states=parameters.choices_from("state", states, RUN_STATES),
        reason=reason or None,
        labels=labels,
        label_keys=label_keys,
        engine_run_id=engine_run_id or None,
        schedule=schedule or None,
        owner=owner or None,
        since=parameters.time_from(since),
        until=parameters.time_from(until),
        deleted=deleted,
    )


FILTERED = {"wanted": Provide(provide_filter)}


@get("/runs", dependencies=FILTERED)
async def list_runs(
    record: NamedDependency[Record],
    paging: NamedDependency[Paging],
    wanted: NamedDependency[RunFilter],
) -> Page[Run]:
    """Runs, newest first. `since` and `until` are about when a run was created."""
    async with record.open() as reader:
        pair = PAIR.fullmatch(wanted.search or "")
        if wanted.labels or pair or TRIGRAM.search(wanted.search or ""):
            if page := await _recent_page(reader, paging, wanted):
                return page
            wanted = replace(wanted, pair=pair[1] if pair else None)
            await reader.rows(QUERIES["gather_then_sort"])
        return await paging.read(reader, Run, RunKey, QUERIES["list"], **asdict(wanted))


async def _recent_page(reader: Reader, paging: Paging, wanted: RunFilter) -> Page[Run] | None:
    """The page, if recent runs settle it.

    The indexes of names and labels give no order, and the planner takes matches to be spread
    evenly over time. For a pipeline that last ran months ago, it would read every run since.
    """
    after = paging.after(RunKey)
    others = replace(wanted, search=None, labels=None, label_keys=None)
    rows = await reader.rows(QUERIES["horizon"], **asdict(others), after=after and after.created_at)
    recent = replace(wanted, since=rows[0][0]) if rows else wanted
    page = await paging.read(reader, Run, RunKey, QUERIES["list"], **asdict(recent))
    return page if page.next or not rows else None


@get("/counts", dependencies=FILTERED)
async def count_runs(record: NamedDependency[Record], wanted: NamedDependency[RunFilter]) -> Counts:
    """How many of the runs that match are in each state."""
    async with record.open() as reader:
        found = dict(await reader.rows(QUERIES["counts"], **asdict(wanted)))
        counts = {state: found.get(state, 0) for state in RUN_STATES}
        return Counts(counts, sum(counts.values()), await observations(reader))


async def find_run(reader: Reader, uid: str, cluster: str | None) -> Run:
    """Call this before reading anything by a run's uid: it is what checks access."""
    found = await reader.all(Run, QUERIES["by_uid"], uid=uid, cluster=cluster or None)
    if not found:
        raise NotFoundException(f"no run has the uid {uid!r}")
    if len(found) > 1:
        clusters = ", ".join(run.cluster for run in found)
        raise ClientException(
            f"this uid is in several clusters ({clusters}); name the cluster", status_code=409
        )
    return found[0]


ROUTES = [list_runs, count_runs]
