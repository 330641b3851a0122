"""`/runs/{uid}`: a run with its cause, its links, and how far to trust the record."""

from datetime import datetime
from functools import partial

from litestar import get
from litestar.di import NamedDependency
from litestar.params import FromPath
from msgspec.structs import asdict

from runwake_processor.api import parameters
from runwake_processor.causes import Cause, Evidence, explain
from runwake_processor.findings import Finding, Inquiry, find
from runwake_processor.query.gaps import gaps_of
from runwake_processor.query.history import run_at
from runwake_processor.query.observation import Observation, observation_of
from runwake_processor.query.reader import Reader, Record
from runwake_processor.query.runs import find_run, linked_runs, parent_of
from runwake_processor.query.schedules import schedule_of
from runwake_processor.query.tasks import most_telling_task, unclaimed_pods
from runwake_processor.query.views import Gap, Pod, Run, Schedule

LINK_LIMIT = 100


class RunView(Run, kw_only=True):
    """Each list holds at most 100. `related` are other runs with the same `engine_run_id`."""

    at: datetime | None
    cause: Cause
    findings: list[Finding]
    observation: Observation
    schedule: Schedule | None
    parent: Run | None
    children: list[Run]
    related: list[Run]
    gaps: list[Gap]
    unclaimed_pods: list[Pod]


@get("/runs/{uid:str}")
async def show_run(
    record: NamedDependency[Record],
    uid: FromPath[str],
    cluster: parameters.Cluster = None,
    at: parameters.At = None,
) -> RunView:
    """A run with its cause in plain words."""
    time = parameters.time_from(at)
    async with record.open() as reader:
        run = await find_run(reader, uid, cluster)
        return await _view(reader, await run_at(reader, run, time) if time else run, time)


async def _view(reader: Reader, run: Run, at: datetime | None) -> RunView:
    schedule = await schedule_of(reader, run)
    parent = None if schedule else await parent_of(reader, run)
    gaps = await gaps_of(reader, run, at, LINK_LIMIT)
    pods = await unclaimed_pods(reader, run, at, LINK_LIMIT)
    task = await most_telling_task(reader, run, at)
    linked = partial(linked_runs, reader, run, at=at, limit=LINK_LIMIT)
    view = RunView(
        **asdict(run),
        at=at,
        cause=explain(Evidence(run, task, pods, schedule or parent, gaps)),
        findings=[] if at else await _findings(reader, run),
        observation=await observation_of(reader, run.cluster, run.namespace),
        schedule=schedule,
        parent=parent,
        children=await linked("children"),
        related=await linked("same_engine_run") if run.engine_run_id else [],
        gaps=gaps,
        unclaimed_pods=pods,
    )
    return view.timed(at) if at else view


async def _findings(reader: Reader, run: Run) -> list[Finding]:
    return (await find(await Inquiry.begin(reader, run.cluster, None, run.uid)))[:LINK_LIMIT]


ROUTES = [show_run]
