"""Every figure of a report equals the workload's own account, through every interface."""

import csv
import json
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from urllib.error import HTTPError

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from runwake.local.services import child_environment
from runwake_schemas import decode_event
from tests.support.contract import ROOT
from tests.support.log import Log
from tests.support.plots import START, Plot, at, ended, running
from tests.support.recorded_log import caught_up, publish
from tests.support.services import Pipeline
from tests.support.waiting import eventually
from tests.support.webhook import Receiver
from tests.support.workload import DAY, HOUR, SECRET, Workload, hours_of

WORKLOAD = Workload(seed=1)
SINCE, UNTIL = 2 * DAY + HOUR, 3 * DAY + 5 * HOUR
PERIOD = {"since": at(SINCE), "until": at(UNTIL)}
KEYS = {
    "namespace": lambda entry: "ns",
    "pipeline": lambda entry: entry.pipeline,
    "cause": lambda entry: entry.cause,
    "label:team": lambda entry: entry.team,
    "label:absent": lambda entry: None,
    "day": lambda entry: at(entry.created // DAY * DAY),
}
LINKS = ["Logs=https://logs.example.com/?q=${namespace}/${pod}&from=${from}&to=${to_ms}"]
LINKS += ["volcano:Its queue=https://${cluster}.example.com/${run}"]


@pytest.fixture(scope="module")
def site(stack):
    with Pipeline(stack, start=False, env={"RUNWAKE_LINKS": "\r\n".join(LINKS)}) as pipeline:
        pipeline.records = WORKLOAD.plot.records()
        publish(Log(pipeline).kafka, map(decode_event, pipeline.records))
        pipeline.processor.start()
        caught_up(pipeline)
        yield pipeline


def assert_hours(figures, expected):
    def by_resource(wanted):
        sums = Counter()
        for (why, resource), hours in expected.items():
            sums[resource] += hours * wanted(why)
        return pytest.approx(dict(+sums))

    assert figures["hours"] == by_resource(lambda why: True)
    assert figures["wasted_hours"] == by_resource(lambda why: why is not None)
    assert figures["waste"] == {
        why: by_resource(lambda other, why=why: other == why) for why, _ in expected if why
    }


def assert_figures(figures, expected):
    for name in ("runs", "duration_seconds", "queue_seconds", "retries"):
        assert figures[name] == expected[name], name
    assert +Counter(figures["outcomes"]) == expected["outcomes"]
    assert {each["reason"]: each["count"] for each in figures["top_causes"]} == expected["causes"]
    assert_hours(figures, expected["hours"])


def test_the_workload_has_every_kind_of_waste_and_runs_across_both_edges():
    [hours] = [each["hours"] for each in WORKLOAD.account(KEYS["namespace"], 0, 9 * DAY).values()]
    assert len({why for why, _ in hours if why}) == 6
    for edge in (SINCE, UNTIL):
        assert any(entry.created < edge < entry.finished for entry in WORKLOAD.entries)


@pytest.mark.parametrize("by", KEYS)
@pytest.mark.parametrize(("since", "until"), [(SINCE, UNTIL), (0, 9 * DAY)])
def test_runs_add_up_in_this_period_and_the_one_before(site, by, since, until):
    report = site.get("/api/v1/report", by=by, since=at(since), until=at(until))
    now = WORKLOAD.account(KEYS[by], since, until)
    before = WORKLOAD.account(KEYS[by], 2 * since - until, since)

    assert {item["key"] for item in report["items"] if item["runs"]} == now.keys()
    for item in report["items"]:
        if item["runs"]:
            assert_figures(item, now[item["key"]])
        assert (item["previous"] is None) == (item["key"] not in before)
        if item["previous"]:
            assert_figures(item["previous"], before[item["key"]])
    assert (report["complete"], report["incomplete"]) == (True, [])


@pytest.mark.parametrize("by", ["node", "step"])
def test_attempts_add_up(site, by):
    items = site.get("/api/v1/report", by=by, since=at(0), until=at(UNTIL))["items"]
    stays = [(entry, stay) for entry in WORKLOAD.entries for stay in entry.stays]
    if by == "step":  # A pipeline has one task, under a name that depends on its engine.
        merged = Counter()
        for item in items:
            merged[item["key"].split("/")[0]] += item["hours"]["cpu"]
        for pipeline, hours in merged.items():
            own = hours_of([stay for entry, stay in stays if entry.pipeline == pipeline], 0, UNTIL)
            assert hours == pytest.approx(sum(h for (_, name), h in own.items() if name == "cpu"))
        assert len(merged) == 3
        return
    assert items[0]["key"] == "bad"
    for item in items:
        assert_hours(item, hours_of([s for _, s in stays if s.node == item["key"]], 0, UNTIL))
    for item in site.get("/api/v1/report", by=by, since=at(0), until=at(9 * DAY))["items"]:
        own = [(entry, stay) for entry, stay in stays if stay.node == item["key"] and stay.state]
        assert +Counter(item["outcomes"]) == Counter(stay.state for _, stay in own)
        assert (item["runs"], item["attempts"]) == (len({id(e) for e, _ in own}), len(own))


@pytest.mark.parametrize("by", ["pipeline", "node"])
def test_leaving_out_the_hours_changes_nothing_else(site, by):
    whole, quick = (site.get("/api/v1/report", **PERIOD, by=by, hours=h) for h in ("true", "false"))
    none = {"hours": {}, "wasted_hours": {}, "waste": {}}
    assert any(item["hours"] for item in whole["items"])
    assert quick["items"] == [
        item | none | {"previous": item["previous"] and item["previous"] | none}
        for item in whole["items"]
    ]


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"label": "team in (ads,data)"}, lambda entry: entry.team != "vision"),
        ({"state": "failed"}, lambda entry: entry.state == "failed"),
        ({"node": "bad"}, lambda entry: any(stay.node == "bad" for stay in entry.stays)),
        ({"image": "train"}, lambda entry: entry.pipeline == "train"),
        ({"image": "example.invalid/etl:1"}, lambda entry: entry.pipeline == "etl"),
        ({"image": "tl"}, lambda entry: False),
    ],
)
def test_a_report_and_the_list_take_the_same_filters(site, filters, wanted):
    expected = WORKLOAD.account(wanted, SINCE, UNTIL).get(True)
    items = site.get("/api/v1/report", **PERIOD, **filters)["items"]
    if expected:
        assert_figures(items[0], expected)
    assert len(items) == bool(expected)
    active = {"active_since": at(SINCE), "active_until": at(UNTIL), "top": "true"}
    listed = site.get("/api/v1/runs", **active, **filters)["items"]
    assert len(listed) == sum(
        wanted(e) and e.created < UNTIL and e.finished >= SINCE for e in WORKLOAD.entries
    )


def test_a_replay_gives_the_same_report(site):
    assert site.cli("replay", "--database-schema", "again").returncode == 0
    summaries = "SELECT * FROM {}.run_summaries ORDER BY uid"
    assert site.query(summaries.format("again")) == site.query(summaries.format("public")) != []


def test_no_argument_or_env_value_has_come_along(site):
    assert not any(SECRET.encode() in record for record in site.records)


def test_a_run_shows_its_cost_its_usual_duration_and_its_links(site):
    name, entry = next(
        (f"{entry.pipeline}-{number}", entry)
        for number, entry in reversed(list(enumerate(WORKLOAD.entries, 1)))
        if entry.cause == "out_of_memory" and len(entry.stays) > 1
    )
    [listed] = site.get("/api/v1/runs", name=name)["items"]
    view = site.get(f"/api/v1/runs/{listed['uid']}")

    assert_hours(view["usage"], hours_of(entry.stays, 0, 9 * DAY))
    assert view["queue_seconds"] == listed["queue_seconds"] == entry.stays[0].since - entry.created
    assert 2 * HOUR <= view["usual_duration_seconds"] <= 18 * HOUR
    shown = site.cli("runs", "show", name).stdout
    assert "Wasted:" in shown and f"https://logs.example.com/?q=ns/{name}-" in shown


def test_the_command_prints_a_table_json_and_csv(site):
    period = ("--by", "label:team", "--since", PERIOD["since"], "--until", PERIOD["until"])
    expected = WORKLOAD.account(KEYS["label:team"], SINCE, UNTIL)["vision"]
    table, as_json, as_csv = (
        site.cli("report", *period, "-o", o) for o in ("table", "json", "csv")
    )

    assert table.stdout.startswith("TEAM ") and "nvidia.com/gpu" in table.stdout
    [item] = [each for each in json.loads(as_json.stdout)["items"] if each["key"] == "vision"]
    [row] = [each for each in csv.DictReader(as_csv.stdout.splitlines()) if each["key"] == "vision"]
    assert_figures(item, expected)
    assert float(row["hours.nvidia.com/gpu"]) == item["hours"]["nvidia.com/gpu"]
    assert (int(row["runs"]), row["since"]) == (expected["runs"], PERIOD["since"])


@pytest.mark.parametrize(
    "query", [{"by": "team"}, {"by": "label:"}, {"by": "node:x"}, {"since": "1h", "until": "2h"}]
)
def test_what_is_no_report_is_refused(site, query):
    with pytest.raises(HTTPError, match="400"):
        site.get("/api/v1/report", **query)


def example(site, name, *arguments, **env):
    settings = child_environment(site.env | {"RUNWAKE_API_URL": site.api_url} | env)
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)


def test_the_billing_example_bills_each_team(site):
    with example(site, "billing.py", *PERIOD.values()) as program:
        bill = {row["team"]: float(row["cost"]) for row in csv.DictReader(program.stdout)}
    prices = {"cpu": 0.04, "memory": 0.005 / 2**30, "nvidia.com/gpu": 2.5}
    assert bill == {
        team: pytest.approx(
            sum(prices[name] * h for (_, name), h in each["hours"].items()), abs=0.01
        )
        for team, each in WORKLOAD.account(KEYS["label:team"], SINCE, UNTIL).items()
    }


def test_the_traces_example_sends_a_trace_for_each_top_run(site):
    def spans():
        sent = [ExportTraceServiceRequest.FromString(each.body) for each in collector.accepted()]
        return [
            s for one in sent for r in one.resource_spans for c in r.scope_spans for s in c.spans
        ]

    with (
        Receiver() as collector,
        example(site, "traces.py", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as program,
    ):
        try:
            eventually(lambda: len({span.trace_id for span in spans()}) == len(WORKLOAD.entries))
        finally:
            program.kill()
    roots = [span for span in spans() if not span.parent_span_id]
    assert Counter(span.name for span in roots) == Counter(e.pipeline for e in WORKLOAD.entries)
    assert sum("memory" in span.status.message for span in roots) == sum(
        entry.state == "failed" for entry in WORKLOAD.entries
    )


def test_hours_follow_a_resize_and_the_metrics_count_a_run_that_has_just_ended(stack):
    def cores(count):
        return {"containers": [{"name": "a", "resources": {"requests": {"cpu": count}}}]}

    plot, now = Plot(), int((datetime.now(UTC) - START).total_seconds()) - 1
    plot.now = now - 3 * HOUR
    job = plot.add("Job", "r")
    pod = plot.pod(job, "p", running("a", plot.now), spec=cores("1"))
    plot.change(pod, now - 2 * HOUR, spec=cores("3"))
    plot.report(pod, now, "Failed", ended("a", 1, now))
    plot.conclude(job, now, reason="BackoffLimitExceeded")
    with Pipeline(stack, start=False) as site:
        publish(Log(site).kafka, map(decode_event, plot.records()))
        site.processor.start()
        caught_up(site)
        [item] = site.get("/api/v1/report")["items"]
        assert item["hours"] == item["wasted_hours"] == {"cpu": 7}
        metrics = site.metrics(site.processor)
        assert metrics("runwake_runs_total", engine="job", state="failed", cause="error") == 1
        assert metrics("runwake_wasted_hours_total", resource="cpu", waste="failed") == 7


def test_unknown_facts_and_gaps_make_a_report_incomplete_and_are_never_zero(site):
    """Last, as it spoils the record. Rows from before an upgrade look like this."""
    site.query("UPDATE pods SET requests = NULL")
    site.query("INSERT INTO unexplained (keys) SELECT jsonb_agg(ARRAY[uid, cluster]) FROM runs")
    site.query(
        f"INSERT INTO gaps VALUES ('g', 'test', 'pods', NULL, 'expired', NULL, '{at(SINCE + 1)}')"
    )
    caught_up(site)
    report = site.get("/api/v1/report", **PERIOD)

    [item] = report["items"]
    assert (item["hours"], report["complete"]) == ({}, False)
    assert item["unknown_attempts"] >= item["runs"] > 0
    assert ["unknown" in report["incomplete"][0], "gap" in report["incomplete"][1]] == [True, True]
