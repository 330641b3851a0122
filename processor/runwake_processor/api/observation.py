"""When a cluster was last observed, and the one rule for whether that is stale."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct

from runwake_processor.api.reading import Reader, read_queries
from runwake_schemas import Watch

QUERIES = read_queries(__file__)
SILENCE_LIMIT = timedelta(seconds=150)
BLIND = ("forbidden", "unreachable")


class Report(Struct):
    """A watcher's newest report on what it can see."""

    name: str
    uid: str | None
    retired: bool
    reported_at: datetime
    watches: list[Watch]


class Observation(Struct):
    """While `stale`, the record may lag behind the cluster, and `problem` says why."""

    cluster: str
    observed_at: datetime | None
    stale: bool
    retired: bool = False
    problem: str | None = None


def observe(report: Report, now: datetime, namespace: str | None = None) -> Observation:
    """Given a namespace, trouble with other namespaces does not count."""
    if report.retired:
        return Observation(report.name, report.reported_at, stale=False, retired=True)
    blind = [
        watch
        for watch in report.watches
        if watch.status in BLIND and (namespace is None or watch.namespace in (None, namespace))
    ]
    problem = None
    if now - report.reported_at > SILENCE_LIMIT:
        problem = "its watcher has stopped reporting"
    elif blind:
        unread = sorted({f"{watch.resource} ({watch.status})" for watch in blind})
        more = f" and {len(unread) - 3} more" if len(unread) > 3 else ""
        problem = f"its watcher can't read {', '.join(unread[:3])}{more}"
    times = [report.reported_at, *(watch.observed_at for watch in blind if watch.observed_at)]
    return Observation(report.name, min(times), stale=problem is not None, problem=problem)


async def reports(reader: Reader) -> list[Report]:
    """Only the clusters and watches that the caller may see."""
    sees = reader.visibility
    found = await reader.all(Report, QUERIES["reports"])
    found = [report for report in found if sees.includes_part_of(report.name)]
    for report in found:
        report.watches = [
            watch
            for watch in report.watches
            if watch.namespace is None or sees.includes(report.name, watch.namespace)
        ]
    return found


async def observations(reader: Reader) -> list[Observation]:
    now = datetime.now(UTC)
    return [observe(report, now) for report in await reports(reader)]


async def observation_of(reader: Reader, cluster: str, namespace: str | None) -> Observation:
    for report in await reports(reader):
        if report.name == cluster:
            return observe(report, datetime.now(UTC), namespace)
    return Observation(cluster, None, stale=True, problem="its watcher has not reported yet")
