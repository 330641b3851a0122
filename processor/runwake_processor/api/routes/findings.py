"""`/findings` and `/findings/kinds`."""

from bisect import bisect_right
from datetime import datetime
from typing import Annotated

from litestar import get
from litestar.di import NamedDependency
from litestar.params import QueryParameter
from msgspec import Struct

from runwake_processor.api import parameters
from runwake_processor.api.routes.runs import FILTERED
from runwake_processor.findings import KINDS, Finding, Inquiry, find
from runwake_processor.findings.choosing import KindsByRun, kinds_by_run, of_matching_runs
from runwake_processor.findings.model import SortKey
from runwake_processor.findings.survey import survey
from runwake_processor.query.observation import Observation, observations, reports
from runwake_processor.query.paging import Paging, cursor_of
from runwake_processor.query.reader import Record
from runwake_processor.query.runs import RunFilter, with_descendants

Kinds = Annotated[list[str] | None, QueryParameter(description=f"Any of {', '.join(KINDS)}.")]
RunUid = Annotated[
    str | None, QueryParameter(description="Only those of this uid's run and its descendants.")
]
RunUids = Annotated[str, QueryParameter(description="The uids of runs, separated by commas.")]


class FindingsPage(Struct):
    """`total` counts those of all pages. `found_at` is when they were worked out."""

    items: list[Finding]
    next: str | None
    total: int
    found_at: datetime
    observations: list[Observation]


class KindsOfRuns(Struct):
    kinds: KindsByRun


@get("/findings", dependencies=FILTERED)
async def list_findings(
    record: NamedDependency[Record],
    paging: NamedDependency[Paging],
    wanted: NamedDependency[RunFilter],
    kind: Kinds = None,
    run: RunUid = None,
) -> FindingsPage:
    """What is wrong now, by kind and then oldest first. It takes the filters of `/runs`."""
    kinds, after = parameters.choices_from("kind", kind, KINDS), paging.after(SortKey)
    if run:
        found, found_at = await _of_family(record, run, wanted)
    else:
        latest = await survey(record, wanted.cluster, wanted.namespace)
        found, found_at = latest.findings, latest.now
    if kinds:
        found = [finding for finding in found if finding.kind in kinds]
    async with record.open() as reader:
        found = await of_matching_runs(reader, found, wanted)
        seen = await observations(reader, wanted.namespace)
    start = bisect_right(found, after, key=Finding.order) if after else 0
    items = found[start : start + paging.limit]
    cursor = cursor_of(items[-1].order()) if start + len(items) < len(found) else None
    return FindingsPage(items, cursor, len(found), found_at, seen)


@get("/findings/kinds")
async def list_kinds_of_findings(
    record: NamedDependency[Record],
    runs: RunUids = "",
    cluster: parameters.Cluster = None,
    namespace: parameters.Namespace = None,
) -> KindsOfRuns:
    """The kinds of finding that each of some runs has, however many findings there are."""
    latest = await survey(record, cluster or None, namespace or None)
    return KindsOfRuns(kinds_by_run(latest.findings, set(runs.split(","))))


async def _of_family(record: Record, uid: str, wanted: RunFilter) -> tuple[list[Finding], datetime]:
    async with record.open() as reader:
        cluster = wanted.cluster
        clusters = [cluster] if cluster else [each.name for each in await reports(reader)]
        family = await with_descendants(reader, [(uid, each) for each in clusters])
        uids = [member.uid for member in family]
        inquiry = await Inquiry.begin(reader, cluster, wanted.namespace, uids)
        return await find(inquiry), inquiry.now


ROUTES = [list_findings, list_kinds_of_findings]
