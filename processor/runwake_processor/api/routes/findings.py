"""`/findings`."""

from typing import Annotated

from litestar import get
from litestar.di import NamedDependency
from litestar.params import QueryParameter

from runwake_processor.api import parameters
from runwake_processor.findings import KINDS, Finding, Inquiry, find
from runwake_processor.findings.model import SortKey
from runwake_processor.query.observation import observations, reports
from runwake_processor.query.paging import Page, Paging, cursor_of
from runwake_processor.query.reader import Record
from runwake_processor.query.runs import with_descendants

Kinds = Annotated[list[str] | None, QueryParameter(description=f"Any of {', '.join(KINDS)}.")]
RunUid = Annotated[
    str | None, QueryParameter(description="Only those of this uid's run and its descendants.")
]


@get("/findings")
async def list_findings(
    record: NamedDependency[Record],
    paging: NamedDependency[Paging],
    cluster: parameters.Cluster = None,
    namespace: parameters.Namespace = None,
    kind: Kinds = None,
    run: RunUid = None,
) -> Page[Finding]:
    """What is wrong now, by kind and then oldest first."""
    kinds, after = parameters.choices_from("kind", kind, KINDS), paging.after(SortKey)
    async with record.open() as reader:
        uids = None
        if run:
            clusters = [cluster] if cluster else [each.name for each in await reports(reader)]
            family = await with_descendants(reader, [(run, each) for each in clusters])
            uids = [member.uid for member in family]
        inquiry = await Inquiry.begin(reader, cluster or None, namespace or None, uids)
        found = await find(inquiry, kinds or KINDS)
        found = [finding for finding in found if after is None or finding.order() > after]
        items = found[: paging.limit]
        cursor = cursor_of(items[-1].order()) if len(found) > len(items) else None
        return Page(items, cursor, await observations(reader))


ROUTES = [list_findings]
