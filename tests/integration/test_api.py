"""The API, over a record made by the real services."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings

from runwake.simulation import ArgoRun
from runwake_processor.query.errors import TooCostlyError
from runwake_processor.query.paging import cursor_of
from runwake_processor.query.reader import Record
from runwake_processor.store.database import Database
from tests.support.api import api_client, listening, play, view_once
from tests.support.stack import query
from tests.support.stories import cause_of, finished_run, play_stories
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def api(pipeline):
    with api_client(pipeline.processor) as client:
        yield client


@pytest.fixture(scope="module")
def runs(pipeline):
    return play_stories(pipeline)


def all_pages(api, path, **params):
    page = api.get(path, params=params).raise_for_status().json()
    rest = all_pages(api, path, **params | {"cursor": page["next"]}) if page["next"] else []
    return page["items"] + rest


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ({}, "blocked failed good repeated scheduled"),
        ({"state": "failed"}, "failed repeated"),
        ({"state": "Succeeded,terminated"}, "good scheduled"),
        ({"reason": "deleted"}, "scheduled"),
        ({"engine": "volcano"}, "repeated"),
        ({"name": "good"}, "good"),
        ({"search": "OCK"}, "blocked"),
        ({"search": "%"}, ""),
        ({"label": "story=good"}, "good"),
        ({"label": "story in (good, failed),story!=good"}, "failed"),
        ({"label": "story,!story"}, ""),
        ({"label": "story=good,absent!=x,absent notin (y)"}, "good"),
        ({"schedule": "hourly"}, "scheduled"),
        ({"deleted": "true"}, "scheduled"),
        ({"deleted": "false", "since": "1h"}, "blocked failed good repeated"),
        ({"until": "1h"}, ""),
        ({"namespace": "elsewhere"}, ""),
        ({"cluster": "elsewhere"}, ""),
    ],
)
def test_lists_and_counts_follow_the_same_filters(api, runs, wanted, names):
    wanted = {"label": "story", **wanted}
    found = all_pages(api, "/runs", limit=2, **wanted)

    assert sorted(run["name"] for run in found) == names.split()
    assert found == sorted(found, key=lambda run: run["created_at"], reverse=True)
    assert api.get("/counts", params=wanted).json()["total"] == len(found)


def test_a_run_is_found_by_its_engines_id(pipeline, api, runs):
    engine_run_id = api.get(f"/runs/{runs.good}").json()["engine_run_id"]

    assert [run["uid"] for run in all_pages(api, "/runs", engine_run_id=engine_run_id)] == [
        runs.good
    ]
    assert json.loads(pipeline.cli("runs", "show", engine_run_id, "-ojson").stdout)["uid"] == (
        runs.good
    )


def test_tasks_come_with_their_attempts_and_filter_by_state(api, runs):
    def check():
        (train,) = all_pages(api, f"/runs/{runs.failed}/tasks", state="failed")
        attempts = [(pod["attempt"], pod["state"], pod["exit_code"]) for pod in train["attempts"]]
        assert attempts == [(1, "failed", 1), (2, "failed", 1)]
        return train

    assert eventually(check)["blocked"] is None
    assert len(all_pages(api, f"/runs/{runs.failed}/tasks", limit=1)) == 2
    (pull,) = all_pages(api, f"/runs/{runs.blocked}/tasks", name="pull")
    assert set(pull["blocked"]) == {"cause", "detail", "message", "since"}


@pytest.mark.parametrize(
    ("story", "kind", "words"),
    [
        (
            "failed",
            "task_failed",
            "Task train failed with exit code 1 on attempt 2 (container main, node",
        ),
        ("blocked", "blocked", "Task pull is blocked: its image can't be pulled"),
        ("repeated", "repeat", "that repeat failed with exit code 1"),
        ("scheduled", "deleted_with_owner", "together with its schedule hourly"),
    ],
)
def test_a_runs_view_gives_its_cause(pipeline, runs, story, kind, words):
    def check():
        cause = cause_of(pipeline, getattr(runs, story))
        assert words in cause["summary"]
        return cause

    assert eventually(check)["kind"] == kind


def test_a_view_links_parent_children_and_overlapping_gaps(pipeline, api):
    async def scene(cluster):
        parent = await ArgoRun.create(cluster, pipeline.namespace, "parent", ["a"])
        child = await ArgoRun.create(cluster, pipeline.namespace, "child", ["a"], owner=parent)
        return parent.uid, child.uid

    parent, child = play(pipeline.stack, scene)
    now, hour = datetime.now(UTC), timedelta(hours=1)
    for name, namespace, until in [
        ("overlaps", None, now),
        ("old", None, now - hour),
        ("x", "x", now),
    ]:
        pipeline.query(
            "INSERT INTO gaps VALUES ($1, $2, 'pods', $3, $1, $4, $5)",
            *(name, pipeline.cluster, namespace, until - hour, until),
        )
    try:
        view = eventually(lambda: (v := api.get(f"/runs/{child}").json()).get("parent") and v)
    finally:
        pipeline.query("DELETE FROM gaps")

    assert view["parent"]["uid"] == parent
    assert [gap["reason"] for gap in view["gaps"]] == ["overlaps"]
    assert [run["uid"] for run in api.get(f"/runs/{parent}").json()["children"]] == [child]


def test_a_run_can_be_read_as_it_stood(pipeline, api):
    async def scene(cluster):
        run = await ArgoRun.create(cluster, pipeline.namespace, "past", ["a", "b"])
        await run.start("a")
        view_once(pipeline, run.uid, state="running", task_counts={"running": 1})
        then = datetime.now(UTC).isoformat()
        await run.finish("a")
        await run.play("b", False)
        await run.end()
        return run.uid, then

    uid, then = play(pipeline.stack, scene)
    now = view_once(pipeline, uid, state="failed")

    view = api.get(f"/runs/{uid}", params={"at": then}).json()
    assert (view["state"], view["cause"]["kind"]) == ("running", "running")
    assert (view["task_counts"], view["finished_at"]) == ({"running": 1}, None)
    tasks = all_pages(api, f"/runs/{uid}/tasks", at=then)
    assert [(task["name"], task["state"], task["finished_at"]) for task in tasks] == [
        ("a", "running", None)
    ]
    history = all_pages(api, f"/runs/{uid}/history", at=then, limit=2)
    assert {entry["state"] for entry in history} == {"pending", "running"}
    assert api.get(f"/runs/{uid}?at=0s").json()["task_counts"] == now["task_counts"]
    assert api.get(f"/runs/{uid}?at=1d").status_code == 404
    assert "past: running" in pipeline.cli("runs", "show", "past", "--at", then).stdout


def test_a_uid_in_two_clusters_needs_the_cluster(pipeline, api, runs):
    pipeline.query(
        'INSERT INTO runs SELECT (jsonb_populate_record(runs, \'{"cluster": "clone"}\')).* '
        "FROM runs WHERE uid = $1",
        runs.good,
    )
    try:
        assert api.get(f"/runs/{runs.good}/tasks").status_code == 409
        assert api.get(f"/runs/{runs.good}?cluster=clone").json()["observation"]["stale"]
        assert not api.get(f"/runs/{runs.good}/tasks?cluster=clone").json()["items"]
    finally:
        pipeline.query("DELETE FROM runs WHERE cluster = 'clone'")


@pytest.mark.parametrize(
    "path",
    [
        "/runs?name=a%00b",
        "/runs/a%00b",
        "/runs?state=done",
        "/runs?limit=0",
        "/runs?since=soonish",
        "/runs?since=99999999999999d",
        "/runs?label=a=%22b",
        "/runs?cursor=%C3%A9",
        "/runs?cursor="
        + cursor_of({"created_at": "2027-01-01T00:00:00Z", "uid": "\0", "cluster": ""}),
        "/runs?cursor="
        + cursor_of({"created_at": "0001-01-01T00:00:00+09:00", "uid": "", "cluster": ""}),
        "/dead-letters?cursor=" + cursor_of({"partition": 2**70, "offset": 0}),
        "/runs?name=" + "x" * 9000,
    ],
    ids=lambda path: path[:30],
)
def test_odd_input_is_a_bad_request(api, path):
    answer = api.get(path)

    assert answer.headers["content-type"] == "application/problem+json"
    assert (answer.status_code, answer.json()["status"]) == (400, 400)


def test_generated_requests_never_cause_a_server_error(pipeline, api, runs):
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 8
    for operation in operations:
        if operation.path.endswith("/changes"):  # Its answer has no end.
            continue
        fixed = {"path_parameters": {"uid": runs.failed}} if "}/" in operation.path else {}
        valid = operation.as_strategy(**fixed)
        invalid = operation.as_strategy(schemathesis.GenerationMode.NEGATIVE, **fixed)

        @settings(
            max_examples=25,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(valid | invalid)
        def check(case):
            checks = schemathesis.checks
            case.call_and_validate(
                base_url=pipeline.api_url,
                checks=[checks.not_a_server_error, checks.response_schema_conformance],
            )

        check()


async def test_a_slow_query_is_cut_off_and_its_connection_serves_again(database_url):
    database = Database(database_url)
    async with database.pool(1) as pool:
        record = Record(database, pool)
        with pytest.raises(TooCostlyError, match="too long"):
            async with record.open() as reader:
                assert await reader.rows("SHOW statement_timeout") == [("10s",)]
                await reader.rows("SET LOCAL statement_timeout = '10ms'")
                await reader.rows("SELECT pg_sleep(5)")
        assert await pool.fetchval("SHOW statement_timeout") == "0"


def test_a_lost_database_connection_is_replaced(pipeline, api):
    api.get("/runs").raise_for_status()
    query(
        pipeline.database_url,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND query = 'ROLLBACK'",
    )
    statuses = [api.get("/runs").status_code for _ in range(10)]

    assert set(statuses) <= {200, 503}
    assert statuses[-1] == 200


def test_a_stream_resumes_from_any_event_and_misses_nothing(pipeline, api):
    with listening(api) as stream:
        uid = finished_run(pipeline)
        events = [event for event in stream.until_end_of(uid) if event.data["run_uid"] == uid]
    history = all_pages(api, f"/runs/{uid}/history")

    kept = [event.data["id"] for event in events if event.data["trigger"] != "confirmed"]
    assert kept == [entry["id"] for entry in history][: len(kept)]
    for number, last_id in enumerate([stream.ready, *(event.id for event in events[:-1])]):
        with listening(api, last_id, run=uid) as resumed:
            assert [e.data for e in resumed.until_end_of(uid)] == [e.data for e in events[number:]]


def test_a_stream_says_when_changes_are_no_longer_kept(pipeline, api):
    with listening(api) as stream:
        stream.until_end_of(finished_run(pipeline))
    pipeline.query("DELETE FROM outbox")

    def is_lost():
        """For a second, streams share what was last read, and so can still give those changes."""
        with listening(api, stream.ready) as resumed:
            return next(iter(resumed)).name == "reset"

    eventually(is_lost)
    for last_id in (stream.ready, "v1_0.999999999.0"):
        with listening(api, last_id) as resumed:
            reset = resumed.until(lambda event: event.name == "reset")[-1]
            resumed.until_end_of(finished_run(pipeline))
    with listening(api, reset.id) as resumed:
        assert next(iter(resumed)).name == "change"
    assert api.get("/changes", headers={"Last-Event-ID": "7"}).status_code == 400
