"""A question about part of the log reads only that part, and after expiry what is left."""

import json
from datetime import timedelta

import pytest
from msgspec.structs import replace

from runwake_processor.replay import sources
from runwake_schemas import Run, RunEvent, encode
from tests.support.auditing import audit, named, remove_run
from tests.support.log import Log
from tests.support.made_events import NOW, act, event, pod, schedule
from tests.support.recorded_log import publish
from tests.support.services import Pipeline, run_cli

HOURS = 30


def hour(number):
    return NOW + timedelta(hours=number - HOURS)


def life(uid, start, hours=0.5, namespace="default"):
    """A run's events, by the time at which each is seen."""

    def version(revision, action, at, state):
        view = Run(engine="job", kind="Job", state=state, created_at=hour(start))
        return replace(event(RunEvent, uid, revision, action, hour(at), view), name=f"{uid}-name")

    end = start + hours
    events = [
        version(1, "ADDED", start, "running"),
        pod(uid, time=hour(start), ended=False),
        version(2, "MODIFIED", end, "succeeded"),
        act(uid, hour(end)),
        version(3, "DELETED", end, "succeeded"),
        pod(uid, "DELETED", hour(end), revision=2),
    ]
    return [replace(each, namespace=namespace) for each in events]


EVENTS = sorted(
    [
        *(e for n in range(HOURS) for e in life(f"run-{n}", n, namespace=f"team-{n % 2}")),
        *life("long", 3, hours=20, namespace="team-0"),
        replace(schedule("nightly", "ADDED", hour(0)), namespace="team-0"),
        replace(schedule("nightly", "MODIFIED", hour(25)), namespace="team-0", revision="2"),
    ],
    key=lambda each: each.time,
)


@pytest.fixture(scope="module")
def live(stack):
    with Pipeline(stack, start=False) as pipeline:
        publish(Log(pipeline).kafka, EVENTS, timed=True)
        pipeline.cli("replay", check=True)
        yield pipeline


@pytest.fixture
def offsets_read(monkeypatch):
    """The offsets that are handed on from Kafka, in slices so small that a reader can stop."""
    read, slices = [], sources.Stretch.slices

    async def counted(stretch, *args):
        async for piece in slices(stretch, *args):
            read.append((stretch.partition, piece.next_offset))
            yield piece

    monkeypatch.setattr(sources, "BATCH_RECORDS", 1)
    monkeypatch.setattr(sources.Stretch, "slices", counted)
    return read


def test_one_run_needs_one_partition_and_its_own_span_of_time(live, offsets_read):
    summary, differences = audit(live, runs=["run-12-name"])
    assert (differences, summary.runs, summary.events, summary.unchecked) == ([], 1, 6, {})
    assert len({partition for partition, _ in offsets_read}) == 1
    assert len(offsets_read) == 6


def test_a_period_takes_in_the_whole_of_each_run_that_was_active_in_it(live, offsets_read):
    summary, differences = audit(live, since=hour(9.9), until=hour(12.9), namespaces=["team-0"])
    assert (differences, summary.runs, summary.events, summary.unchecked) == ([], 3, 18, {})
    assert len(offsets_read) < len(EVENTS) / 2


def test_an_audit_of_a_selection_finds_what_is_wrong_in_its_selection_and_no_more(stack):
    with Pipeline(stack, start=False) as pipeline:
        publish(Log(pipeline).kafka, EVENTS, timed=True)
        pipeline.cli("replay", check=True)
        remove_run(pipeline, "run-10")
        pipeline.query("UPDATE pods SET node = 'n' WHERE run_uid IN ('run-11', 'long', 'run-20')")
        pipeline.query("UPDATE runs SET created_at = now() + '1 day' WHERE uid = 'run-12'")
        pipeline.query("UPDATE schedules SET enabled = false")
        pipeline.query(
            "INSERT INTO history SELECT (jsonb_populate_record(history, '{\"sequence\": 99}')).* "
            "FROM history WHERE run_uid = 'run-13' LIMIT 1"
        )

        def wrong(**selection):
            return {owner for _, owner, _ in named(audit(pipeline, **selection)[1])}

        period = {"since": hour(9.9), "until": hour(13.9)}
        assert wrong(**period) == {"run-10", "run-11", "run-12", "run-13", "long"}
        assert wrong(namespaces=["team-0"]) == {"run-10", "run-12", "run-20", "long", "nightly"}
        assert wrong(since=hour(24)) == {"nightly"}
        assert wrong(runs=["run-10-name", "run-13", "run-14"]) == {"run-10", "run-13"}
        unknown = pipeline.cli("audit", "--run", "nobody")
    assert unknown.returncode == 2
    assert "--run nobody" in unknown.stderr


def test_after_expiry_it_checks_what_the_log_can_decide_and_counts_the_rest(stack):
    with Pipeline(stack, start=False) as pipeline:
        log = Log(pipeline)
        publish(log.kafka, [each for each in EVENTS if each.time < hour(10.2)], timed=True)
        pipeline.cli("replay", check=True)
        early = pipeline.query("SELECT partition, next_offset FROM offsets")
        publish(log.kafka, [each for each in EVENTS if each.time >= hour(10.2)], timed=True)
        pipeline.cli("replay", check=True)
        log.expire(early)
        done = pipeline.cli("audit")
        assert done.returncode == 0, done.stdout + done.stderr
        assert "not checked, as the log can't decide these rows: runs 12, " in done.stdout
        assert "runs 19," in done.stdout.splitlines()[-1]

        pipeline.query("UPDATE runs SET message = 'edited' WHERE uid IN ('run-2', 'run-11')")
        pipeline.query("UPDATE schedules SET enabled = false")
        remove_run(pipeline, "long")
        pipeline.query(
            'INSERT INTO runs SELECT (jsonb_populate_record(runs, \'{"uid": "invented"}\')).* '
            "FROM runs WHERE uid = 'run-29'"
        )
        assert named(audit(pipeline)[1]) == {
            ("runs", "run-11", "message"),
            ("schedules", "nightly", "enabled"),
            ("runs", "long", "row"),
            ("acts", "long", "row"),
            ("runs", "invented", "row"),
        }


@pytest.mark.parametrize("database", ["the record", "none", "a dead one"])
def test_events_of_a_run_are_the_same_with_and_without_the_record(live, database):
    urls = {"the record": live.database_url, "none": "", "a dead one": live.database_url + "_gone"}
    env = live.env | {"RUNWAKE_DATABASE_URL": urls[database]}
    done = run_cli("events", "--run", "long-name,run-7", "-o", "jsonl", env=env)
    wanted = [each for each in EVENTS if (each.runuid or each.subject) in ("long", "run-7")]
    assert done.stdout.encode().splitlines() == list(map(encode, wanted))


def test_a_mistyped_database_is_named_and_not_searched_around(live):
    done = run_cli("events", "--run", "run-7", "--database-schema", "My Schema", env=live.env)
    assert (done.returncode, done.stdout) == (2, "")
    assert "the schema 'My Schema' may hold only" in done.stderr


def test_events_of_a_period(live):
    times = "--since", hour(10).isoformat(), "--until", hour(11.5).isoformat()
    lines = live.cli("events", *times, "-o", "jsonl").stdout.splitlines()
    wanted = [each.id for each in EVENTS if hour(10) <= each.time <= hour(11.5)]
    assert [json.loads(line)["id"] for line in lines] == wanted


def test_the_ends_of_the_calendar_select_everything(live):
    done = live.cli("audit", "--since", "0001-01-01T00:00Z", "--until", "9999-12-31T23:59:59Z")
    assert f"differences 0, runs {HOURS + 1}," in done.stdout


def test_the_replay_of_a_selection_has_only_its_part_and_feeds_no_processor(live):
    def rows(schema, condition="true"):
        return live.query(f"SELECT * FROM {schema}.runs WHERE {condition} ORDER BY uid")

    live.cli("replay", "--database-schema", "team", "-n", "team-1", check=True)
    live.cli("replay", "--database-schema", "one", "--run", "long-name", check=True)
    assert rows("team") == rows("public", "namespace = 'team-1'")
    assert rows("one") == rows("public", "uid = 'long'")
    assert len(live.query("SELECT FROM one.offsets")) == 1

    listen = "--listen", live.api_url.removeprefix("http://")
    for command in (["replay"], ["audit"], ["processor", *listen]):
        refused = live.cli(*command, "--database-schema", "team")
        assert refused.returncode == 2
        assert "a replay of --namespace team-1" in refused.stderr


def test_workers_give_the_same_rows_and_the_same_verdict(live):
    apart = "--database-schema", "apart", "--workers", "2"
    live.cli("replay", *apart, check=True)
    assert live.query("TABLE apart.history ORDER BY 1, 3") == live.query(
        "TABLE history ORDER BY 1, 3"
    )
    live.query("DELETE FROM apart.pods WHERE run_uid = 'run-3'")
    report = json.loads(live.cli("audit", *apart, "-o", "json").stdout)
    assert (report["events"], report["runs"]) == (len(EVENTS), HOURS + 1)
    assert {each["run_uid"] for each in report["differences"]} == {"run-3"}
