"""The commands that read the API, over a record made by the real services."""

import csv
import io
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from runwake.local.services import child_environment, runwake_command
from runwake.simulation import ArgoRun
from runwake_schemas import decode_event
from tests.support.api import play, view_once
from tests.support.log import Log
from tests.support.offline import recording, records_of
from tests.support.recorded_log import caught_up, publish
from tests.support.services import Pipeline
from tests.support.stories import finished_run, play_stories
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def runs(pipeline):
    return play_stories(pipeline)


def test_show_gives_the_cause_and_attempts_and_disarms_the_terminal(pipeline, runs):
    shown = pipeline.cli("runs", "show", "failed", "-n", pipeline.namespace).stdout
    listed = pipeline.cli("runs", "list", "-l", "story=failed", "-o", "wide").stdout
    exported = pipeline.cli("runs", "list", "-l", "story=failed", "-o", "csv").stdout

    assert "Task train failed" in shown
    assert "#2 failed-" in shown
    assert r"=cmd() \x1b[2J\x07[bold]<b>\u202e" in listed
    assert not set("\x1b\x07\u202e") & set(shown + listed + exported)
    (row,) = csv.DictReader(io.StringIO(exported))
    assert (row["uid"], row["message"][:6]) == (runs.failed, "'=cmd(")


def test_a_reused_name_means_the_newest_run(pipeline):
    old = finished_run(pipeline, "reused", ok=False)
    created = datetime.fromisoformat(view_once(pipeline, old, state="failed")["created_at"])
    pipeline.kube.delete(
        f"/apis/argoproj.io/v1alpha1/namespaces/{pipeline.namespace}/workflows/reused"
    )
    eventually(lambda: datetime.now(UTC) > created + timedelta(seconds=1))
    new = play(pipeline.stack, lambda c: ArgoRun.create(c, pipeline.namespace, "reused", ["b"])).uid
    view_once(pipeline, new)

    shown = pipeline.cli("runs", "show", "reused", "-o", "json")
    assert json.loads(shown.stdout)["uid"] == new
    assert "1 other" in shown.stderr
    assert "reused: failed" in pipeline.cli("runs", "show", old).stdout


@pytest.mark.parametrize(
    ("name", "code"), [("good", 0), ("failed", 1), ("scheduled", 3), ("blocked", 124), ("no", 2)]
)
def test_wait_exits_by_the_outcome(pipeline, runs, name, code):
    assert pipeline.cli("runs", "wait", name, "--timeout", "0s").returncode == code


def started(pipeline, *args):
    env = child_environment({"RUNWAKE_API_URL": pipeline.api_url})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(runwake_command(*args), env=env, **pipes)


def test_watch_and_wait_follow_a_run_through_a_restart(pipeline):
    async def scene(cluster):
        run = await ArgoRun.create(cluster, pipeline.namespace, "watched", ["a"])
        await run.start("a")
        view_once(pipeline, run.uid, state="running")
        with (
            started(pipeline, "runs", "wait", "watched") as wait,
            started(pipeline, "runs", "list", "watched", "--state=running", "-wojson") as watch,
        ):
            try:
                assert json.loads(watch.stdout.readline())["state"] == "running"
                await run.finish("a")
                await run.end()
                assert json.loads(watch.stdout.readline())["state"] == "succeeded"
                assert wait.wait(60) == 0
                pipeline.processor.stop()
                later = await ArgoRun.create(cluster, pipeline.namespace, "watched-later", ["a"])
                await later.start("a")
                pipeline.start()
                assert json.loads(watch.stdout.readline())["name"] == "watched-later"
            finally:
                watch.kill()
                wait.kill()

    play(pipeline.stack, scene)
    assert '"error"' not in pipeline.processor.output()


def test_watch_shows_each_run_of_a_rush_once_and_only_those_that_match(stack):
    event = decode_event(records_of(recording("job/retries-then-succeeds"))[0])

    def created(number, namespace):
        return replace(event, subject=f"run-{number}", id=f"{number:032x}", namespace=namespace)

    with Pipeline(stack, start=False) as site:
        kafka = Log(site).kafka
        publish(kafka, [created(0, "mine")])
        site.processor.start()
        caught_up(site)
        with started(site, "runs", "list", "-n", "mine", "-wojson") as watch:
            try:
                assert json.loads(watch.stdout.readline())["uid"] == "run-0"
                publish(kafka, [created(n, "other" if n % 3 else "mine") for n in range(1, 601)])
                shown = [json.loads(watch.stdout.readline())["uid"] for _ in range(200)]
            finally:
                watch.kill()
    assert sorted(shown) == sorted(f"run-{n}" for n in range(3, 601, 3))


@pytest.mark.parametrize("args", [("list",), ("list", "-ocsv"), ("show", "failed")])
def test_a_closed_pipe_is_quiet(pipeline, runs, args):
    reading, writing = os.pipe()
    os.close(reading)
    env = child_environment({"RUNWAKE_API_URL": pipeline.api_url})
    command = runwake_command("runs", *args)
    result = subprocess.run(command, env=env, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert result.stderr == b""


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("list", "--since", "soonish"), "is not a time"),
        (("list", "--state", "done"), "is not one of"),
        (("show", "nothing"), "no run is named"),
        (("wait", "x", "--timeout", "long"), "must be a duration"),
    ],
)
def test_a_mistake_gets_one_line(pipeline, args, words):
    result = pipeline.cli("runs", *args)

    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
    assert result.stderr.count("\n") == 1


def test_schedules_and_dead_letters_are_listed(pipeline, runs):
    pipeline.query(r"INSERT INTO dead_letters VALUES (3, 7, 'not JSON', 3, '\x00ff1b')")
    letters = pipeline.cli("dead-letters", "-o", "wide").stdout.splitlines()

    assert letters[1].split() == ["3", "7", "3", "not", "JSON", r"\000\377\x1b"]
    assert "hourly" in pipeline.cli("schedules", "list", "--deleted").stdout


def test_a_silent_cluster_is_stale_until_it_is_retired(stack):
    with Pipeline(stack) as own:
        uid = play(stack, lambda cluster: ArgoRun.create(cluster, own.namespace, "x", ["a"])).uid
        eventually(lambda: not view_once(own, uid)["observation"]["stale"])
        own.watcher.stop()

        def stale():
            own.query("UPDATE clusters SET reported_at = now() - interval '151 seconds'")
            return "is stale: its watcher has stopped" in own.cli("runs", "list").stderr

        eventually(stale)
        assert own.cli("clusters", "retire", own.cluster).returncode == 0
        assert view_once(own, uid, state="untracked")["cause"]["kind"] == "untracked"
        eventually(lambda: "retired" in own.cli("clusters", "list").stdout)
        assert not view_once(own, uid)["observation"]["stale"]
