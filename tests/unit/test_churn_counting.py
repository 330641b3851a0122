"""Field paths, managers and the limits on memory."""

import random

import orjson
import pytest
from msgspec import Raw

from runwake.churn import counting
from runwake.churn.counting import Meter
from runwake.churn.report import build_report
from runwake.churn.versions import Document, recent_versions
from runwake.churn.writes import describe_write
from runwake.simulation.objects import meta, schedules
from tests.support.offline import OfflineWatcher


def sections(obj):
    return {name: Raw(orjson.dumps(value)) for name, value in obj.items()}


def described(before, after):
    earlier = before and Document(sections(before)).version(None)
    return describe_write(earlier, Document(sections(after)).version(earlier))


def test_an_object_is_as_large_as_its_json():
    pod = meta.stored(meta.POD.named("web", "server"), 1)
    assert Document(sections(pod)).size == len(orjson.dumps(pod))


@pytest.mark.parametrize(
    ("before", "after", "fields"),
    [
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1, "c": 3}}, {"a.c"}),
        ({"a": [{"b": 1}, {"b": 1}]}, {"a": [{"b": 1}, {"b": 2}, {"b": 3}]}, {"a[].b", "a[]"}),
        ({"a": 1}, {"b": {"password": "x"}}, {"a", "b"}),
        ({"s": {"nodes": {"n1": {"p": 1}}}}, {"s": {"nodes": {"n1": {"p": 2}}}}, {"s.nodes.*.p"}),
        ({"metadata": {"generation": 1}}, {"metadata": {"generation": 2}}, set()),
        (None, {"a": 1}, set()),
    ],
)
def test_a_write_is_described_by_its_paths(before, after, fields):
    assert described(before, after).fields == fields


def test_within_one_second_the_writer_is_the_manager_that_owns_the_change():
    managers = [
        {"manager": "earlier", "time": "2027-01-01T00:00:00Z", "fieldsV1": {"f:status": {}}},
        {"manager": "kubectl", "time": "2027-01-01T00:00:01Z", "fieldsV1": {"f:spec": {}}},
        {"manager": "controller", "time": "2027-01-01T00:00:01Z", "fieldsV1": {"f:status": {}}},
    ]
    before = {"metadata": {"managedFields": managers}, "spec": 1, "status": 1}
    assert described(before, before | {"status": 2}).manager == "controller"
    assert described(before, before | {"spec": 2}).manager == "kubectl"


def write(meter, obj):
    meter.written(sections(obj))
    return sections(obj)


def test_a_pod_of_no_run_is_counted_but_not_judged():
    differ = OfflineWatcher().differs["", "Pod"]
    meter = Meter(differ, recent_versions())
    write(meter, meta.stored(meta.POD.named("web", "server"), 1))
    assert (meter.writes["web"].count, meter.writes["web"].judged) == (1, 0)


@pytest.mark.parametrize(
    ("writes", "goes", "scale"), [(6, False, 1), (6, True, 1), (30, True, 1), (30, False, 60)]
)
def test_only_a_pod_that_keeps_being_written_has_an_hourly_rate(writes, goes, scale):
    differ = OfflineWatcher().differs["", "Pod"]
    meter, pod = Meter(differ, recent_versions()), meta.stored(meta.POD.named("web", "server"), 1)
    for version in range(writes):
        source = write(meter, meta.stored(pod, version + 1))
    if goes:
        meter.deleted(source)
    meter.seconds = 60
    report = build_report([meter], [], 10)
    for [usage] in (report.kinds, report.namespaces, report.objects):
        assert usage.rewritten_bytes_per_hour == usage.rewritten_bytes * scale > 0


def test_objects_that_come_and_go_leave_totals_and_only_the_busiest_behind(monkeypatch):
    monkeypatch.setattr(counting, "DEPARTED_KEPT", 5)
    differ = OfflineWatcher().differs["kubeflow.org", "ScheduledWorkflow"]
    meter = Meter(differ, recent_versions())
    for number in range(100):
        schedule = schedules.scheduled_workflow("a", f"s{number}", 9000 if number == 3 else 0)
        meter.deleted(write(meter, meta.stored(schedule, number + 1)))
    assert (meter.writes["a"].count, meter.objects, differ.entries) == (100, {}, {})
    assert len(meter.departed) <= 10
    assert "s3" in [each.name for each in meter.departed]


def test_earlier_versions_keep_within_their_budget():
    versions, noise = recent_versions(20_000), random.Random(1)
    for number in range(100):
        versions[number] = Document(sections({"a": noise.randbytes(1000).hex()})).version(None)
    kept = list(versions)
    assert 99 in kept
    assert len(kept) < 20
