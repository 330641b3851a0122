"""What every rule works from: one snapshot, one time, and what the watchers can see then."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from runwake_processor.findings.model import Row
from runwake_processor.query import runs, schedules
from runwake_processor.query.errors import TooCostlyError
from runwake_processor.query.observation import ClusterReport, Observation, observe, reports
from runwake_processor.query.reader import Reader
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)
QUERIES["long_runs"] = QUERIES["long_runs"].format(usual=runs.QUERIES["usual"])
for _name in ("armed_schedules", "schedule_runs"):
    QUERIES[_name] = QUERIES[_name].format(its_runs=schedules.QUERIES["its_runs"])
PODS, CLAIMS = "pods", "persistentvolumeclaims"

SETTLING = timedelta(seconds=5)
"""Each resource has its own watch and partition, so news of one may be this much behind."""
AFTERMATH = timedelta(hours=24)
"""For how long a finished run, while its object exists, keeps the findings that explain it."""
MOST_SUSPECTS = 100_000
"""Of one rule. Findings are held in memory, and more could get the processor killed."""


@dataclass(frozen=True)
class Inquiry:
    reader: Reader
    reports: dict[str, ClusterReport]
    now: datetime
    cluster: str | None = None
    namespace: str | None = None
    run_uids: Sequence[str] | None = None

    @classmethod
    async def begin(
        cls,
        reader: Reader,
        cluster: str | None = None,
        namespace: str | None = None,
        run_uids: Sequence[str] | None = None,
    ) -> Self:
        known = {report.name: report for report in await reports(reader)}
        return cls(reader, known, datetime.now(UTC), cluster, namespace, run_uids)

    async def rows(self, query: str, ago: timedelta, **parameters: object) -> Iterator[Row]:
        """Rows about runs whose pods are in sight: what is unknown is never held against one."""
        if not self._clusters_in_sight:
            return iter(())
        rows = await self.reader.rows(
            QUERIES["suspects"].format(query=QUERIES[query]),
            in_sight=self._clusters_in_sight,
            limit=MOST_SUSPECTS + 1,
            cluster=self.cluster,
            namespace=self.namespace,
            run_uids=self.run_uids,
            time=self.now - ago,
            **parameters,
        )
        if len(rows) > MOST_SUSPECTS:
            raise TooCostlyError(
                f"over {MOST_SUSPECTS:,} runs or pods may have the same kind of trouble; "
                "ask for the findings of one cluster or namespace"
            )
        places = {(row["cluster"], row["namespace"]) for row in rows}
        in_sight = {place for place in places if self.sees(PODS, *place)}
        return (dict(row) for row in rows if (row["cluster"], row["namespace"]) in in_sight)

    @cached_property
    def _clusters_in_sight(self) -> list[str]:
        """Those asked about whose pods are in sight in some namespace. On a backlog, none."""
        return [
            name
            for name, report in self.reports.items()
            if self.cluster in (None, name)
            and any(
                self.sees(PODS, name, watch.namespace)
                for watch in report.watches
                if watch.resource == PODS
            )
        ]

    def current_until(self, cluster: str) -> datetime | None:
        """Up to when the whole record of the cluster is known to be true. None if it is stale."""
        report = self.reports.get(cluster)
        if report is None or report.retired or (seen := self.observed(report)).stale:
            return None
        return min(seen.observed_at or self.now, self.now)

    def sees(self, resource: str, cluster: str, namespace: str | None) -> bool:
        """Whether the record of this resource is current there. Other resources do not count."""
        report = self.reports.get(cluster)
        if report is None or report.retired:
            return False
        watches = [
            watch
            for watch in report.watches
            if watch.resource == resource and watch.namespace in (None, namespace)
        ]
        watching = any(watch.status == "watching" for watch in watches)
        return watching and not self.observed(replace(report, watches=watches)).stale

    def observed(self, report: ClusterReport, namespace: str | None = None) -> Observation:
        """A holdup counts only once it has silenced the watcher: a brief one hides no finding."""
        return observe(replace(report, holdup=None), self.now, namespace)
