"""When a cluster was last observed, and the one rule for whether that is stale."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct

from runwake_processor.query.log_ends import HOLDUPS, LOG_ENDS, Holdup
from runwake_processor.query.reader import Reader
from runwake_processor.store.queries import load_queries
from runwake_schemas import Watch

QUERIES = load_queries(__file__)
# Longer than it takes a standby to replace a watcher that was killed.
SILENCE_LIMIT = timedelta(seconds=30)
# A watcher of version 0.1 sends no pulse, only a report each minute.
SILENCE_LIMIT_WITHOUT_PULSE = timedelta(seconds=150)
BLIND = ("forbidden", "unreachable")
UNANSWERED = "it can't be asked what you may see, so its runs are left out"


class ClusterReport(Struct):
    """A watcher's newest report on what it can see, and how much of its log has been folded."""

    name: str
    uid: str | None
    retired: bool
    reported_at: datetime
    watches: list[Watch]
    pulsing: bool = False
    whole: bool = True
    seen_until: datetime | None = None
    unanswered: bool = False
    cut_short: bool = False
    holdup: Holdup | None = None


class Observation(Struct):
    """While `stale`, the record may lag behind the cluster, and `problem` says why.

    `behind_seconds` is how long ago the record is known to have had every run and its state.
    It is null if that is not known. `cut_short` says that the caller's older runs may be hidden.
    """

    cluster: str
    observed_at: datetime | None
    stale: bool
    retired: bool = False
    problem: str | None = None
    behind_seconds: float | None = None
    cut_short: bool = False


def observe(report: ClusterReport, now: datetime, namespace: str | None = None) -> Observation:
    """Given a namespace, trouble with other namespaces does not count."""
    if report.unanswered:
        return Observation(report.name, None, stale=True, problem=UNANSWERED)
    if report.retired:
        return Observation(report.name, report.reported_at, stale=False, retired=True)
    watches = [
        each for each in report.watches if namespace is None or each.namespace in (None, namespace)
    ]
    blind = [watch for watch in watches if watch.status in BLIND]
    problem = None
    # A watcher's reports come through the log, so a holdup makes it look silent too.
    if report.holdup:
        problem = HOLDUPS[report.holdup]
    elif is_silent(report, now):
        problem = "its watcher has stopped reporting"
    elif blind:
        unread = sorted({f"{watch.resource} ({watch.status})" for watch in blind})
        more = f" and {len(unread) - 3} more" if len(unread) > 3 else ""
        problem = f"its watcher can't read {', '.join(unread[:3])}{more}"
    elif not report.whole:
        problem = "it is incomplete until its watcher's statement of every object has been read"
    times = [report.reported_at, *(watch.observed_at for watch in blind if watch.observed_at)]
    seen = Observation(report.name, min(times), stale=problem is not None, problem=problem)
    seen.cut_short = report.cut_short
    if watches and report.seen_until and not problem:
        seen.behind_seconds = (now - report.seen_until).total_seconds()
    return seen


def is_silent(report: ClusterReport, now: datetime) -> bool:
    limit = SILENCE_LIMIT if report.pulsing else SILENCE_LIMIT_WITHOUT_PULSE
    return now - report.reported_at > limit


async def holdup(reader: Reader) -> Holdup | None:
    return LOG_ENDS.holdup(dict(await reader.rows(QUERIES["folded"])))


async def reports(reader: Reader) -> list[ClusterReport]:
    """Only the clusters and watches that the caller may see."""
    sees = reader.visibility
    found = await reader.all(ClusterReport, QUERIES["reports"])
    found = [report for report in found if sees.includes_part_of(report.name)] + [
        ClusterReport(each.name, None, each.retired, each.reported_at, [], unanswered=True)
        for each in found
        if each.name in sees.unanswered
    ]
    found.sort(key=lambda report: report.name)
    held_by = await holdup(reader)
    for report in found:
        report.cut_short, report.holdup = sees.cut_short, held_by
        report.watches = [
            watch
            for watch in report.watches
            if watch.namespace is None or sees.includes(report.name, watch.namespace)
        ]
    return found


async def observations(reader: Reader, namespace: str | None = None) -> list[Observation]:
    now = datetime.now(UTC)
    return [observe(report, now, namespace) for report in await reports(reader)]


async def observation_of(reader: Reader, cluster: str, namespace: str | None) -> Observation:
    for report in await reports(reader):
        if report.name == cluster:
            return observe(report, datetime.now(UTC), namespace)
    return Observation(cluster, None, stale=True, problem="its watcher has not reported yet")
