"""The metrics of the guard and the reconciler. They name no run."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from runwake_runtime.bugs import BUGS

ACTS = Counter(
    "runwake_acts",
    "What was done, or would have been.",
    ["actor", "kind", "dry_run"],
    registry=None,
)
UNSENT_ACTS = Counter("runwake_unsent_acts", "Acts that did not reach the log.", registry=None)


def _registry() -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for shared in (BUGS, ACTS, UNSENT_ACTS):
        registry.register(shared)
    return registry


GUARD, RECONCILER = _registry(), _registry()

REVIEWS = Histogram(
    "runwake_guard_review_seconds",
    "Time to answer an admission request.",
    ["guard"],
    buckets=(0.001, 0.005, 0.01, 0.05, 0.25, 1, 4),
    registry=GUARD,
)
FAILED_OPEN = Counter(
    "runwake_guard_failed_open", "Requests let through after an error.", ["guard"], registry=GUARD
)
FAILURES = Counter(
    "runwake_reconciler_failures", "Runs or namespaces left for later.", registry=RECONCILER
)
HELD_BACK = Gauge(
    "runwake_reconciler_held_back", "Runs over the last sweep's cap.", registry=RECONCILER
)
SWEPT_AT = Gauge(
    "runwake_reconciler_last_sweep_timestamp_seconds",
    "When a sweep last ended.",
    registry=RECONCILER,
)
