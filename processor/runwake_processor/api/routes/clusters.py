"""The clusters in the record, and what each one's watcher can see."""

from datetime import UTC, datetime

from litestar import get
from litestar.di import NamedDependency
from msgspec import Struct

from runwake_processor.query.observation import observe, reports
from runwake_processor.query.paging import Page, Paging, cursor_of
from runwake_processor.query.reader import Record
from runwake_schemas import Watch


class Cluster(Struct, kw_only=True):
    """`uid` is that of its kube-system namespace."""

    name: str
    uid: str | None
    retired: bool
    stale: bool
    problem: str | None
    observed_at: datetime | None
    reported_at: datetime
    watches: list[Watch]


@get("/clusters")
async def list_clusters(
    record: NamedDependency[Record], paging: NamedDependency[Paging]
) -> Page[Cluster]:
    """Clusters, by name."""
    after, now = paging.after(str) or "", datetime.now(UTC)
    async with record.open() as reader:
        found = [(report, observe(report, now)) for report in await reports(reader)]
    clusters = [
        Cluster(
            name=report.name,
            uid=report.uid,
            retired=report.retired,
            stale=seen.stale,
            problem=seen.problem,
            observed_at=seen.observed_at,
            reported_at=report.reported_at,
            watches=report.watches,
        )
        for report, seen in found
        if report.name > after
    ]
    items = clusters[: paging.limit]
    more = len(clusters) > len(items)
    return Page(items, cursor_of(items[-1].name) if more else None, [seen for _, seen in found])


ROUTES = [list_clusters]
