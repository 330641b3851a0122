"""The watcher's metrics. They name resources and namespaces, never a run."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from runwake_runtime.bugs import BUGS

IDLE_SECONDS = 3600

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
REGISTRY.register(BUGS)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"runwake_watcher_{name}", meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"runwake_watcher_{name}", meaning, labels, registry=REGISTRY)


EVENTS = _counter("events", "Events committed to the log.", "subject")
TRANSACTIONS = _counter("transactions", "Kafka transactions committed.")
UNREADABLE = _counter("unreadable_objects", "Versions of objects not understood.", "resource")
UNKNOWN_PHASES = _counter("unknown_phases", "Runs and tasks seen in an unknown phase.", "resource")
LISTS = _counter("lists", "Complete lists.", "resource")
GAPS = _counter("gaps", "Gaps in observation.", "resource", "reason")
FAULTS = _counter("watch_errors", "Failed lists and watches.", "resource", "cause")
STALLS = _counter("stalls", "Connections given up for their silence.")
LEADER = _gauge("leader", "1 while this replica is the one that publishes.")
TRACKED = _gauge("tracked", "Objects and tasks in the inventory.")
WATCHES = _gauge("watches", "Watches by what they can see.", "status")


@dataclass(slots=True)
class Traffic:
    updates: int = 0
    unchanged: int = 0
    size: int = 0
    noted_updates: int = -1
    noted_at: float = 0.0


TRAFFIC: defaultdict[str, defaultdict[str, Traffic]] = defaultdict(lambda: defaultdict(Traffic))
"""By resource, then namespace. Plain numbers, as they are counted for every update."""


def forget_idle_traffic(now: float | None = None) -> None:
    """Call every few seconds. It notices activity by the counts, so an update reads no clock."""
    now = time.monotonic() if now is None else now
    for namespaces in TRAFFIC.values():
        for namespace, traffic in list(namespaces.items()):
            if traffic.updates != traffic.noted_updates:
                traffic.noted_updates, traffic.noted_at = traffic.updates, now
            elif now - traffic.noted_at >= IDLE_SECONDS:
                del namespaces[namespace]


class _TrafficCollector(Collector):
    def collect(self) -> Iterator[CounterMetricFamily]:
        for name, field, meaning in (
            ("updates", "updates", "Updates read from watches."),
            ("unchanged_updates", "unchanged", "Updates that were no news, and so not sent."),
            ("update_bytes", "size", "Size of those updates as JSON."),
        ):
            family = CounterMetricFamily(
                f"runwake_watcher_{name}", meaning, labels=["resource", "namespace"]
            )
            for resource, namespaces in TRAFFIC.items():
                for namespace, traffic in namespaces.items():
                    family.add_metric([resource, namespace], getattr(traffic, field))
            yield family


REGISTRY.register(_TrafficCollector())
