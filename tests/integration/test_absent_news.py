"""Findings for what did not happen, on a simulated week of schedules, runs and nodes."""

import random
from datetime import timedelta

import pytest

from runwake_schemas import decode_event
from tests.support.findings import findings_at, report
from tests.support.log import Log
from tests.support.plots import START, Plot, at, ended, running
from tests.support.recorded_log import caught_up, publish
from tests.support.services import Pipeline
from tests.support.workload import DAY, HOUR

WEEK = 7 * DAY
NODES = [f"n{n}" for n in range(6)]
NEW_KINDS = ("missed_schedule", "overdue", "bad_node")


def job(plot, name, began, seconds=None, owner=None, node="n0", fails=False):
    plot.now = began
    labels = {"runwake.io/pipeline": name}
    run = plot.add(
        "Job", f"{name}-{began}", owner, labels, status={"startTime": at(began), "active": 1}
    )
    pod = plot.pod(run, f"{name}-{began}-p", running("a", began), spec={"nodeName": node})
    if seconds:
        end = began + seconds
        plot.report(pod, end, "Failed" if fails else "Succeeded", ended("a", int(fails), end))
        plot.conclude(run, end, "Failed" if fails else "Complete")


def healthy_week(plot):
    """Durations vary threefold, a tenth of the runs fail, and one pipeline always does.

    It pauses at the end of each day.
    """
    chance = random.Random(1)
    spec = {"schedule": "0 * * * *", "concurrencyPolicy": "Forbid"}
    hourly = plot.hourly = plot.add("CronJob", "hourly", spec=spec)
    plot.add("CronJob", "paused", spec=spec | {"suspend": True})
    plot.add("CronWorkflow", "choosy", spec=spec | {"when": "false"})
    for began in range(HOUR, WEEK + 1, HOUR):
        plot.change(hourly, began, status={"lastScheduleTime": at(began)})
        for name, owner in (("hourly", hourly), ("etl", None), ("fit", None), ("broken", None)):
            fails = name == "broken" or chance.random() < 0.1
            job(plot, name, began, chance.randint(300, 900), owner, chance.choice(NODES), fails)
        if began % DAY == 0:
            yield began


async def found(site, second, stale=False):
    now = START + timedelta(seconds=second)
    seen = report("test", now - timedelta(hours=stale))
    return [f for f in await findings_at(site.database_url, now, [seen]) if f["kind"] in NEW_KINDS]


@pytest.fixture(scope="module")
def week(stack):
    plot, sent = Plot(), 0

    def send():
        nonlocal sent
        records = plot.records()
        publish(Log(site).kafka, map(decode_event, records[sent:]))
        sent = len(records)
        caught_up(site)

    with Pipeline(stack, start=False) as site:
        site.processor.start()
        yield site, plot, send


async def test_a_healthy_week_raises_nothing(week):
    """First, as it makes the record. Nodes are judged at each hour, and the rest each day."""
    site, plot, send = week
    for evening in healthy_week(plot):
        send()
        for second in range(evening - DAY + 2 * HOUR, evening + 2 * HOUR, HOUR):
            assert await found(site, second + 100) == []


async def test_a_schedule_that_fell_silent_is_found_unless_the_watcher_did(week):
    site, *_ = week
    [missed] = await found(site, WEEK + 11 * HOUR + 1)
    assert missed["summary"] == (
        "CronJob hourly missed 11 firings, the first at 2026-06-08 01:00:00 UTC."
    )
    assert await found(site, WEEK + 11 * HOUR + 1, stale=True) == []


def test_a_schedule_shows_its_firings_and_leads_to_its_runs(week):
    site, *_ = week
    [schedule] = site.get("/api/v1/schedules", name="hourly")["items"]
    assert schedule["last_fired_at"] == at(WEEK)
    assert schedule["last_outcome"] in ("succeeded", "failed")
    assert schedule["next_firing_at"].endswith(":00:00Z")
    assert "LAST OUTCOME" in site.cli("schedules", "list").stdout
    assert f"hourly-{WEEK}" in site.cli("runs", "show", "ns/hourly").stdout


async def test_overdue_needs_history_and_a_bad_node_several_pipelines(week):
    site, plot, send = week
    plot.change(plot.hourly, WEEK + 1000, spec={"suspend": True})
    job(plot, "new", WEEK + 1000, 60)
    for name in ("etl", "new"):
        job(plot, name, WEEK + 1100)
    for n in range(10):
        job(plot, "etl", WEEK + 1200 + n, 60, node="bad", fails=True)
        job(plot, "etl", WEEK + 1220 + n, 600, node=NODES[n % 6])
        job(plot, "fit", WEEK + 1240 + n, 600, node=NODES[n % 6])
    send()
    assert await found(site, WEEK + 2000) == []

    for n in range(5):
        job(plot, "fit", WEEK + 1300 + n, 60, node="bad", fails=n < 4)
    send()
    node, overdue = await found(site, WEEK + 2 * HOUR)
    assert node["summary"].startswith("Node bad failed 14 of 15 tasks, in 2 pipelines.")
    assert (overdue["kind"], overdue["run_name"]) == ("overdue", f"etl-{WEEK + 1100}")
    assert await found(site, WEEK + 2 * HOUR, stale=True) == []
