"""The processor's metrics. They name no run."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from runwake_processor.store.writer import Tally
from runwake_runtime.bugs import BUGS

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
REGISTRY.register(BUGS)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"runwake_processor_{name}", meaning, labels, registry=REGISTRY)


EVENTS = _counter("events", "Events folded.")
DUPLICATES = _counter("duplicate_events", "Events whose version was known already.")
UNKNOWN = _counter("unknown_events", "Events about a subject that this version does not know.")
UNREADABLE = _counter("unreadable_records", "Records stored as dead letters.")
CHANGES = _counter("changes", "Actionable changes.")
DROPPED = _counter("dropped_pod_transitions", "Pod transitions that were no news.", "reason")
OVERTAKEN = _counter("overtaken_batches", "Batches discarded as the stored offset had moved.")
LAG = Gauge(
    "runwake_processor_lag",
    "Offsets not yet folded, in this replica's partitions.",
    ["partition"],
    registry=REGISTRY,
)
SENT = _counter("sent_changes", "Changes committed to the change feed.")
UNSENT = Gauge(
    "runwake_processor_unsent_batches",
    "Batches of changes that wait for the feed; 0 on a replica that does not relay.",
    registry=REGISTRY,
)
UNSENT_AGE = Gauge(
    "runwake_processor_unsent_seconds",
    "How long the oldest unsent change has waited; 0 on a replica that does not relay.",
    registry=REGISTRY,
)
BATCH_SECONDS = Histogram(
    "runwake_processor_batch_seconds", "Time to fold and write a batch.", registry=REGISTRY
)

# From ten seconds to a day.
_RUN_BUCKETS = (10, 30, 60, 300, 900, 1800, 3600, 10_800, 28_800, 86_400)
RUNS = Counter(
    "runwake_runs", "Top runs that ended.", ["engine", "state", "cause"], registry=REGISTRY
)
RUN_SECONDS, QUEUE_SECONDS = (
    Histogram(
        f"runwake_run_{name}_seconds", meaning, ["engine"], buckets=_RUN_BUCKETS, registry=REGISTRY
    )
    for name, meaning in [("duration", "How long they ran."), ("queue", "How long they waited.")]
)
WASTED_HOURS = Counter(
    "runwake_wasted_hours", "Resource-hours of lost work.", ["resource", "waste"], registry=REGISTRY
)


def count(tally: Tally) -> None:
    EVENTS.inc(tally.events)
    DUPLICATES.inc(tally.duplicates)
    UNKNOWN.inc(tally.unknown)
    UNREADABLE.inc(tally.unreadable)
    CHANGES.inc(tally.changes)
    for reason, transitions in tally.dropped.items():
        DROPPED.labels(reason).inc(transitions)
