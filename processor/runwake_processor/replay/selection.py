"""The part of the log that a question is about."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from runwake_schemas import Event

EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
"""They stand for no limit, and leave room to add or take away some time."""
SLACK = timedelta(minutes=1)
"""How far the clocks of a cluster, its watcher and Kafka may differ."""


@dataclass(frozen=True)
class Selection:
    """An empty set allows anything. `runs` holds names or uids."""

    clusters: frozenset[str] = frozenset()
    namespaces: frozenset[str] = frozenset()
    runs: frozenset[str] = frozenset()
    since: datetime | None = None
    until: datetime | None = None

    def __bool__(self) -> bool:
        """Whether it leaves anything out."""
        return any((self.clusters, self.namespaces, self.runs, self.since, self.until))

    def __str__(self) -> str:
        sets = {"cluster": self.clusters, "namespace": self.namespaces, "run": self.runs}
        times = {"since": self.since, "until": self.until}
        flags = [f"--{flag} {each}" for flag, given in sets.items() for each in sorted(given)]
        return " ".join(flags + [f"--{flag} {at.isoformat()}" for flag, at in times.items() if at])

    def covers(self, event: Event) -> bool:
        """All but `runs`, which takes knowledge of other events."""
        return (
            (not self.clusters or event.cluster in self.clusters)
            and (not self.namespaces or event.namespace in self.namespaces)
            and (self.since is None or event.time >= self.since)
            and (self.until is None or event.time <= self.until)
        )

    def parameters(self) -> dict[str, object]:
        """For a query. What is not limited is null."""
        return {
            "clusters": sorted(self.clusters) or None,
            "namespaces": sorted(self.namespaces) or None,
            "runs": sorted(self.runs) or None,
            "since": self.since and self.since - SLACK,
            "until": self.until and self.until + SLACK,
        }
