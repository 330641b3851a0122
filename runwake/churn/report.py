"""Ranks what was measured, and gives a remedy where one is known."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from runwake.churn.counting import Meter, Stored, Writes
from runwake.churn.lifetimes import TIME_TO_LIVE
from runwake.churn.measuring import Unread

NAMES_SHOWN = 10
HEARTBEAT = "status.conditions[].lastHeartbeatTime"
HEARTBEAT_REMEDY = (
    "Upgrade Kubeflow Pipelines to 2.4.0 or later, which ends this heartbeat. Until then, "
    "`runwake guard --enable schedule-heartbeats` keeps it out of etcd."
)
# A pod's way from creation to deletion takes about this many writes, which do not come again.
POD_LIFE_WRITES = 20


class Usage(Struct, kw_only=True):
    """A kind, a namespace or one object. `fields` and `managers` count the writes of each."""

    kind: str | None = None
    resource: str | None = None
    namespace: str | None = None
    name: str | None = None
    objects: int = 0
    stored_bytes: int = 0
    writes: int = 0
    rewritten_bytes: int = 0
    rewritten_bytes_per_hour: int = 0
    unchanged_writes: int = 0
    unchanged_share: float | None = None
    finished_without_ttl: int = 0
    fields: dict[str, int] = field(default_factory=dict)
    managers: dict[str, int] = field(default_factory=dict)


class Advice(Struct):
    resource: str
    problem: str
    remedy: str


class ChurnReport(Struct):
    """Ranked by bytes rewritten per hour and then by bytes stored; `largest`, by bytes stored."""

    seconds: float
    kinds: list[Usage]
    namespaces: list[Usage]
    objects: list[Usage]
    largest: list[Usage]
    remedies: list[Advice]
    unread: list[Unread]


class _Sum:
    def __init__(self) -> None:
        self._stored: list[Stored] = []
        self._writes: list[tuple[Writes, int]] = []

    def add(self, stored: Sequence[Stored], writes: Writes | None, meter: Meter) -> "_Sum":
        self._stored += stored
        if writes:
            self._writes.append((writes, _bytes_per_hour(stored, writes, meter)))
        return self

    def fill(self, usage: Usage) -> Usage:
        usage.objects = sum(each.size > 0 for each in self._stored)
        usage.stored_bytes = sum(each.size for each in self._stored)
        usage.finished_without_ttl = sum(each.without_ttl for each in self._stored)
        fields, managers, judged = Counter[str](), Counter[str](), 0
        for writes, per_hour in self._writes:
            usage.writes += writes.count
            usage.rewritten_bytes += writes.size
            usage.rewritten_bytes_per_hour += per_hour
            usage.unchanged_writes += writes.unchanged
            judged += writes.judged
            fields.update(writes.fields)
            managers.update(writes.managers)
        usage.unchanged_share = round(usage.unchanged_writes / judged, 3) if judged else None
        usage.fields = dict(fields.most_common(NAMES_SHOWN))
        usage.managers = dict(managers.most_common(NAMES_SHOWN))
        return usage


def _bytes_per_hour(stored: Sequence[Stored], writes: Writes, meter: Meter) -> int:
    """Only writes that will go on are scaled up. The others count once."""
    fewest = POD_LIFE_WRITES if meter.resource.kind == "Pod" else 0
    lasting = sum(
        each.writes.size
        for each in stored
        if each.size and each.writes and each.writes.count > fewest
    )
    scale = 3600 / meter.seconds
    return round(lasting * scale + (writes.size - lasting) * min(scale, 1))


def build_report(meters: Sequence[Meter], unread: list[Unread], top: int) -> ChurnReport:
    kinds: defaultdict[tuple[str, str], _Sum] = defaultdict(_Sum)
    namespaces: defaultdict[str, _Sum] = defaultdict(_Sum)
    for meter in meters:
        stored_in: defaultdict[str, list[Stored]] = defaultdict(list)
        for stored in meter.objects.values():
            stored_in[stored.namespace].append(stored)
        for namespace in stored_in.keys() | meter.writes.keys():
            for total in (kinds[meter.resource.kind, meter.resource.name], namespaces[namespace]):
                total.add(stored_in[namespace], meter.writes.get(namespace), meter)
    by_kind = _ranked(
        total.fill(Usage(kind=kind, resource=resource)) for (kind, resource), total in kinds.items()
    )
    by_namespace = _ranked(total.fill(Usage(namespace=name)) for name, total in namespaces.items())
    everything = [
        (meter, each) for meter in meters for each in (*meter.objects.values(), *meter.departed)
    ]
    busiest = heapq.nlargest(top, everything, key=lambda pair: pair[1].rewritten())
    largest = heapq.nlargest(top, everything, key=lambda pair: pair[1].size)
    return ChurnReport(
        seconds=round(max(meter.seconds for meter in meters), 1),
        kinds=by_kind,
        namespaces=by_namespace[:top],
        objects=_ranked(_of_object(*pair) for pair in busiest if pair[1].writes),
        largest=[_of_object(*pair) for pair in largest if pair[1].size],
        remedies=[advice for kind in by_kind for advice in _advice(kind)],
        unread=unread,
    )


def _ranked(usages: Iterable[Usage]) -> list[Usage]:
    return sorted(usages, key=lambda each: (-each.rewritten_bytes_per_hour, -each.stored_bytes))


def _of_object(meter: Meter, stored: Stored) -> Usage:
    kind, resource = meter.resource.kind, meter.resource.name
    usage = Usage(kind=kind, resource=resource, namespace=stored.namespace, name=stored.name)
    return _Sum().add([stored], stored.writes, meter).fill(usage)


def _advice(kind: Usage) -> Iterator[Advice]:
    resource = kind.resource or ""
    if kind.kind == "ScheduledWorkflow" and kind.unchanged_writes and HEARTBEAT in kind.fields:
        problem = "Each heartbeat stores a whole ScheduledWorkflow again."
        yield Advice(resource, problem, HEARTBEAT_REMEDY)
    if kind.finished_without_ttl:
        problem = f"Finished runs with no time-to-live: {kind.finished_without_ttl:,}."
        yield Advice(resource, problem, TIME_TO_LIVE[resource].remedy)
