"""One run on one screen: its cause, what it is linked to, and how far to trust the record."""

from datetime import datetime

from litestar import get
from litestar.di import NamedDependency
from litestar.params import FromPath
from msgspec.structs import asdict

from runwake_processor.api import parameters
from runwake_processor.api.routes import runs, schedules
from runwake_processor.api.routes.findings import findings_of
from runwake_processor.api.routes.history import run_at
from runwake_processor.api.routes.tasks import most_telling_task, unclaimed_pods
from runwake_processor.causes import Cause, Evidence, explain
from runwake_processor.findings import Finding
from runwake_processor.query.observation import Observation, observation_of
from runwake_processor.query.reader import Reader, Record, read_queries
from runwake_processor.query.views import Gap, Pod, Run, Schedule

QUERIES = read_queries(__file__)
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
        run = await runs.find_run(reader, uid, cluster)
        return await _view(reader, await run_at(reader, run, time) if time else run, time)


async def _view(reader: Reader, run: Run, at: datetime | None) -> RunView:
    schedule, parent = await _owner(reader, run)
    gaps = await _gaps(reader, run, at)
    pods = await unclaimed_pods(reader, run, at, LINK_LIMIT)
    task = await most_telling_task(reader, run, at)
    return RunView(
        **asdict(run),
        at=at,
        cause=explain(Evidence(run, task, pods, schedule or parent, gaps)),
        findings=[] if at else await findings_of(reader, run),
        observation=await observation_of(reader, run.cluster, run.namespace),
        schedule=schedule,
        parent=parent,
        children=await _linked(reader, run, at, "children"),
        related=await _linked(reader, run, at, "same_engine_run") if run.engine_run_id else [],
        gaps=gaps,
        unclaimed_pods=pods,
    )


async def _owner(reader: Reader, run: Run) -> tuple[Schedule | None, Run | None]:
    if run.owner is None:
        return None, None
    key = {"uid": run.owner.uid, "cluster": run.cluster, "namespace": run.namespace}
    if found := await reader.all(Schedule, schedules.QUERIES["by_uid"], **key):
        return found[0], None
    return None, next(iter(await reader.all(Run, runs.QUERIES["parent"], **key)), None)


async def _linked(reader: Reader, run: Run, at: datetime | None, link: str) -> list[Run]:
    found = await reader.all(Run, runs.QUERIES[link], **asdict(run), limit=LINK_LIMIT)
    return [other for other in found if at is None or other.created_at <= at]


async def _gaps(reader: Reader, run: Run, at: datetime | None) -> list[Gap]:
    gaps = await reader.all(
        Gap,
        QUERIES["gaps"],
        cluster=run.cluster,
        namespace=run.namespace,
        began=run.created_at,
        ended=run.finished_at or at,
        limit=LINK_LIMIT,
    )
    return gaps[::-1]


ROUTES = [show_run]
