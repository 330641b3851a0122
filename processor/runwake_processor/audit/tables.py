"""Every table that the fold writes, and what an audit must know of each. Text here is SQL."""

from typing import NamedTuple

from runwake_processor.fold.facts import (
    ClusterFacts,
    PodFacts,
    RunFacts,
    ScheduleFacts,
    TaskFacts,
    VolumeFacts,
)


class Table(NamedTuple):
    """`owner` gives the uid and cluster of the object, of some `kind`, whose events make a row.

    A row has an event from about `born` or later, if that is not null. Retention may
    remove a row once it has `ended`. Where the log lacks an object's earlier events, only the
    columns in `newest` are compared: the last event decides them.
    """

    name: str
    key: tuple[str, ...]
    kind: str
    owner: str
    born: str = "NULL"
    ended: str = "NULL"
    newest: tuple[str, ...] = ()
    facts: type | None = None
    not_folded: tuple[str, ...] = ()

    def parts(self) -> dict[str, str]:
        """For a query's `format`."""
        return self._asdict() | {"table": self.name, "key": ", ".join(self.key)}


RUN = "runs"
OF_RUN, OWN = "run_uid, cluster", "uid, cluster"
NAMES = ("namespace", "name")


def _standalone(name: str, facts: type, *newest: str) -> Table:
    born, ended = "least(created_at, deleted_at)", "deleted_at"
    return Table(name, ("uid", "cluster"), name, OWN, born, ended, (*NAMES, *newest), facts)


TABLES = (
    Table(
        "runs",
        ("uid", "cluster"),
        RUN,
        OWN,
        born="least(created_at, updated_at)",
        newest=NAMES,
        facts=RunFacts,
        not_folded=("cause", "cause_reason", "top_uid", "family_task_counts"),
    ),
    Table("tasks", ("run_uid", "cluster", "id"), RUN, OF_RUN, facts=TaskFacts),
    Table(
        "pods",
        ("run_uid", "cluster", "uid"),
        RUN,
        OF_RUN,
        newest=(*NAMES, "node", "requests"),
        facts=PodFacts,
    ),
    Table("history", ("run_uid", "cluster", "sequence"), RUN, OF_RUN, born="time"),
    # The guard spreads acts over all partitions that the topic has now, so they stand alone.
    Table("acts", ("run_uid", "cluster", "id", "uid"), "acts", "id, cluster", born="time"),
    _standalone("schedules", ScheduleFacts, "engine", "kind", "enabled", "schedule", "timing"),
    _standalone("volumes", VolumeFacts, "phase", "storage_class", "owner_uid"),
    Table(
        "clusters",
        ("name",),
        "clusters",
        "name, name",
        born="reported_at",
        newest=("uid", "reported_at"),
        facts=ClusterFacts,
    ),
    # The processor itself writes a gap or a dead letter for what the log has lost.
    Table(
        "gaps",
        ("event_id",),
        "gaps",
        "event_id, cluster",
        born="CASE WHEN reason NOT IN ('log_lost', 'memory_lost') THEN until END",
        ended="until",
    ),
    Table(
        "dead_letters",
        ("partition", '"offset"'),
        "dead_letters",
        """partition || '/' || "offset", ''""",
        ended="recorded_at",
        not_folded=("recorded_at",),
    ),
)
SINGLE_EVENTS = ("acts", "gaps", "dead_letters")
"""The kinds that one record makes whole."""

SUMMARIES = Table("run_summaries", ("uid", "cluster"), RUN, OWN)
PRUNED = Table("pruned", ("run_uid", "cluster"), "pruned", OF_RUN)
