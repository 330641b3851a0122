"""`/runs/{uid}`: a run with its cause, its links, and how far to trust the record."""

from datetime import datetime
from functools import partial

from litestar import get
from litestar.di import NamedDependency
from litestar.params import FromPath
from msgspec.structs import asdict, replace

from runwake_processor.api import parameters
from runwake_processor.api.linking import add_pod_links, run_links
from runwake_processor.causes import Cause, explain
from runwake_processor.explainer import add_causes
from runwake_processor.findings import Finding, Inquiry, find
from runwake_processor.findings.choosing import KindsByRun, kinds_by_run
from runwake_processor.query.acts import acts_of
from runwake_processor.query.evidence import gather
from runwake_processor.query.figures import Usage
from runwake_processor.query.gaps import gaps_of
from runwake_processor.query.observation import Observation, observation_of
from runwake_processor.query.reader import Reader, Record
from runwake_processor.query.runs import find_run, linked_runs, parent_of, usual_duration
from runwake_processor.query.schedules import schedule_of
from runwake_processor.query.tasks import unclaimed_pods
from runwake_processor.query.usage import usage_of
from runwake_processor.query.views import Act, Gap, Pod, Run, Schedule
from runwake_runtime.links import Link, Links

LISTED = 100


class RunView(Run, kw_only=True):
    """Each list holds at most 100. `related` are other runs with the same `engine_run_id`.

    `children_findings` has the kinds of finding of each child that has any.
    """

    at: datetime | None
    cause: Cause
    findings: list[Finding]
    findings_total: int
    children_findings: KindsByRun
    observation: Observation
    schedule: Schedule | None
    parent: Run | None
    children: list[Run]
    related: list[Run]
    gaps: list[Gap]
    acts: list[Act]
    unclaimed_pods: list[Pod]
    usage: Usage
    usual_duration_seconds: int | None
    links: list[Link]


@get("/runs/{uid:str}")
async def show_run(
    record: NamedDependency[Record],
    links: NamedDependency[Links],
    uid: FromPath[str],
    cluster: parameters.Cluster = None,
    at: parameters.At = None,
) -> RunView:
    """A run with its cause in plain words."""
    time = parameters.time_from(at)
    async with record.open() as reader:
        view = await view_of(reader, await find_run(reader, uid, cluster), time)
    view.links = run_links(links, view)
    add_pod_links(links, view, view.unclaimed_pods)
    return view


async def view_of(reader: Reader, found: Run, at: datetime | None) -> RunView:
    evidence = (await gather(reader, [found.key], at, for_notes=True))[found.key]
    run = evidence.run
    schedule = await schedule_of(reader, run)
    parent = None if schedule else await parent_of(reader, run)
    gaps = await gaps_of(reader, run, at, LISTED)
    linked = partial(linked_runs, reader, run, at=at, limit=LISTED)
    children = await linked("children") if evidence.children else []
    related = await linked("same_engine_run") if run.engine_run_id else []
    await add_causes(reader, [*filter(None, [parent]), *children, *related])
    family = [member.run.uid for member in evidence.family(replaced_too=True)]
    usage, run.queue_seconds = await usage_of(reader, run, family, at)
    findings = [] if at else await find(await Inquiry.begin(reader, run.cluster, None, family))
    view = RunView(
        **asdict(replace(run, task_counts=evidence.task_counts(), cause=explain(evidence, gaps))),
        at=at,
        findings=findings[:LISTED],
        findings_total=len(findings),
        children_findings=kinds_by_run(findings, {child.uid for child in children}),
        observation=await observation_of(reader, run.cluster, run.namespace),
        schedule=schedule,
        parent=parent,
        children=children,
        related=related,
        gaps=gaps,
        acts=await acts_of(reader, run, at, LISTED),
        usage=usage,
        usual_duration_seconds=await usual_duration(reader, run),
        links=[],
        unclaimed_pods=(await unclaimed_pods(reader, [run], at, succeeded_too=True))[run.key],
    )
    return view.timed(at) if at else view


ROUTES = [show_run]
