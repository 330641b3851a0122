"""Replay, export and takeover, on a log of real controllers' events."""

import gzip
import json
import subprocess
from datetime import timedelta

import pytest

from runwake.local.services import child_environment, runwake_command
from runwake_processor.replay import rebuild, sources
from runwake_processor.replay.exports import Export, open_export
from runwake_processor.replay.selection import Selection
from runwake_processor.store.database import Database
from runwake_runtime.errors import UserError
from runwake_schemas import PodEvent, RunEvent, decode_event, encode, run_uid_of
from tests.support.log import Log
from tests.support.recorded_log import START, caught_up, contents, publish, recorded_events
from tests.support.services import Pipeline
from tests.support.stack import query, unique_name
from tests.support.waiting import eventually

EVENTS = recorded_events()


@pytest.fixture(scope="module")
def live(stack):
    with Pipeline(stack, start=False) as pipeline:
        publish(Log(pipeline).kafka, EVENTS)
        pipeline.processor.start()
        caught_up(pipeline)
        yield pipeline


@pytest.fixture(scope="module")
def exported(live):
    path = live.directory / "log.jsonl"
    path.write_text(live.cli("events", "-o", "jsonl", check=True).stdout)
    return path


@pytest.fixture
def target(live):
    return Database(live.database_url, unique_name())


def ignore(done, total):
    pass


def interrupt_halfway(done, total):
    if done > total / 2:
        raise InterruptedHalfwayError


class InterruptedHalfwayError(Exception):
    pass


def replay(source, target, until, on_progress):
    sources = (None, source) if isinstance(source, Export) else (source, None)
    return rebuild.replay(*sources, target, Selection(until=until), on_progress)


def write_export(path, events):
    path.write_bytes(b"".join(encode(event) + b"\n" for event in events))
    return path


def test_a_replay_equals_the_live_database_and_sends_nothing(live, target):
    done = live.cli("replay", "--database-schema", target.schema)
    assert (done.returncode, done.stderr) == (0, "")
    assert f"{len(EVENTS):,} events" in done.stdout
    assert contents(target.url, target.schema) == contents(live.database_url)
    assert contents(live.database_url)["history"]["count"] > 100
    assert not live.query(f"SELECT FROM {target.schema}.outbox")


def test_an_export_replays_to_the_same_rows(live, exported, target):
    live.cli("replay", "--from-file", exported, "--database-schema", target.schema, check=True)
    assert contents(target.url, target.schema) == contents(live.database_url)


@pytest.mark.parametrize("kind", ["kafka", "file"])
async def test_an_interrupted_replay_resumes(live, exported, target, kind, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_RECORDS", 50)
    source = Log(live).kafka if kind == "kafka" else open_export(exported)
    with pytest.raises(InterruptedHalfwayError):
        await replay(source, target, None, interrupt_halfway)
    rest = await replay(source, target, None, ignore)
    assert rest.resumed
    assert 0 < rest.events < len(EVENTS) / 2
    assert contents(target.url, target.schema) == contents(live.database_url)


async def test_until_gives_a_prefix_that_can_be_extended_but_not_shortened(live, exported, target):
    kafka, until = Log(live).kafka, START + timedelta(seconds=10)
    from_file = Database(target.url, unique_name())
    early = await replay(kafka, target, until, ignore)
    await replay(open_export(exported), from_file, until, ignore)
    assert 0 < early.events == sum(event.time <= until for event in EVENTS) < len(EVENTS)
    assert contents(target.url, target.schema) == contents(target.url, from_file.schema)
    with pytest.raises(UserError, match="resumes with --until 2020-01-01T00:00:10"):
        await replay(kafka, target, START, ignore)
    await replay(kafka, target, None, ignore)
    assert contents(target.url, target.schema) == contents(live.database_url)


def test_a_caught_up_processors_database_is_refused(live):
    refused = live.cli("replay")
    assert refused.returncode == 2
    assert "holds a processor's data" in refused.stderr


async def test_another_applications_schema_is_refused_untouched(live, database_url):
    query(database_url, "CREATE TABLE orders (id integer)")
    with pytest.raises(UserError, match="holds other data"):
        await replay(Log(live).kafka, Database(database_url), None, ignore)
    assert len(query(database_url, "SELECT FROM pg_tables WHERE schemaname = 'public'")) == 1


async def test_a_replay_resumes_only_from_its_own_source(live, exported, target, tmp_path):
    await replay(open_export(exported), target, None, ignore)
    other = open_export(write_export(tmp_path / "other.jsonl", EVENTS[:5]))
    with pytest.raises(UserError, match="another file"):
        await replay(other, target, None, ignore)
    with pytest.raises(UserError, match="replay of a file"):
        await replay(Log(live).kafka, target, None, ignore)


async def test_another_log_is_refused_even_under_the_same_name(live, stack):
    with Pipeline(stack, start=False) as other:
        log, target = Log(other), Database(other.database_url)
        publish(log.kafka, EVENTS[:50])
        await replay(log.kafka, target, None, ignore)
        with pytest.raises(UserError, match=f"a replay of {log.kafka.events_topic}"):
            await replay(Log(live).kafka, target, None, ignore)
        log.delete_topic("events")
        publish(log.kafka, recorded_events("elsewhere"))
        with pytest.raises(UserError, match="recreated"):
            await replay(log.kafka, target, None, ignore)


async def test_a_processor_takes_over_a_replay_and_shuts_it_out(live, stack):
    with Pipeline(stack, start=False) as heir:
        kafka, target = Log(heir).kafka, Database(heir.database_url)
        publish(kafka, EVENTS)

        def start_processor(done, total):
            if not heir.processor.running:
                heir.processor.start()

        with pytest.raises(UserError, match="a processor has taken over"):
            await replay(kafka, target, None, start_processor)
        caught_up(heir)
        assert contents(heir.database_url) == contents(live.database_url)


def test_a_processor_joins_a_file_to_the_log_where_they_overlap(live, stack, tmp_path):
    third = len(EVENTS) // 3
    export = write_export(tmp_path / "old.jsonl", EVENTS[: 2 * third])
    with Pipeline(stack, start=False) as heir:
        log = Log(heir)
        publish(log.kafka, EVENTS[:third])
        log.expire()
        publish(log.kafka, EVENTS[third:])
        heir.cli("replay", "--from-file", export, check=True)
        heir.processor.start()
        caught_up(heir)
        assert contents(heir.database_url) == contents(live.database_url)
        assert heir.cli("audit").returncode == 2
        assert heir.cli("audit", "--from-file", export).returncode == 0


def test_a_processor_refuses_a_hole_between_a_file_and_the_log(stack, tmp_path):
    with Pipeline(stack, start=False) as heir:
        log = Log(heir)
        publish(log.kafka, EVENTS[:200])
        log.expire()
        publish(log.kafka, EVENTS[200:])
        heir.cli("replay", "--from-file", write_export(tmp_path / "a", EVENTS[:100]), check=True)
        refused = heir.cli("processor", "--listen", heir.api_url.removeprefix("http://"))
        assert refused.returncode == 2
        assert "does not overlap" in refused.stderr
        heir.processor.args.append("--accept-log-loss")
        heir.processor.start()
        caught_up(heir)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("bom", lambda text: text.encode("utf-8-sig")),
        ("powershell", lambda text: text.replace("\n", "\r\n").encode("utf-16")),
        ("blank-lines", lambda text: text.replace("\n", "\n\n").encode()),
        ("log.jsonl.gz", lambda text: gzip.compress(text.encode())),
    ],
)
def test_an_export_is_the_same_however_it_was_saved(exported, tmp_path, name, save):
    (tmp_path / name).write_bytes(save(exported.read_text()))
    assert open_export(tmp_path / name).digest == open_export(exported).digest


def test_a_cut_export_is_refused_before_anything_is_written(live, exported, target, tmp_path):
    (tmp_path / "cut").write_bytes(exported.read_bytes()[:-20])
    refused = live.cli(
        "replay", "--from-file", tmp_path / "cut", "--database-schema", target.schema
    )
    assert refused.returncode == 2
    assert f"line {len(EVENTS)} of" in refused.stderr
    assert not live.query("SELECT FROM pg_namespace WHERE nspname = $1", target.schema)


def test_an_export_holds_the_records_as_they_are_in_order_of_time(live, exported):
    lines = exported.read_bytes().splitlines()
    assert sorted(lines) == sorted(record.value for record in Log(live).records())
    times = [decode_event(line).time for line in lines]
    assert times == sorted(times)


def test_a_runs_name_selects_its_tasks_and_pods(live):
    uid = next(event.runuid for event in EVENTS if isinstance(event, PodEvent))
    name = next(e.name for e in EVENTS if isinstance(e, RunEvent) and e.subject == uid)
    namesakes = {e.subject for e in EVENTS if isinstance(e, RunEvent) and e.name == name}
    for wanted, uids in ((name, namesakes), (uid, {uid})):
        lines = live.cli("events", "--run", wanted, "-o", "jsonl").stdout.encode().splitlines()
        assert sorted(lines) == sorted(encode(e) for e in EVENTS if run_uid_of(e) in uids)


def test_filters_combine_in_the_table(live):
    pods = [e for e in EVENTS if isinstance(e, PodEvent) and 10 <= (e.time - START).seconds <= 20]
    times = "--since", "2020-01-01 00:00:10 UTC", "--until", "2020-01-01T00:00:20Z"
    selection = "--cluster", "test", "--namespace", pods[0].namespace, "--subject", "pod"
    header, *lines = live.cli("events", *times, *selection).stdout.splitlines()
    assert header.startswith("TIME")
    assert len(lines) == sum(pod.namespace == pods[0].namespace for pod in pods)
    assert live.cli("events", "--cluster", "none", "-o", "jsonl").stdout == ""


def test_following_shows_a_new_runs_early_pods_and_is_quiet_on_a_closed_pipe(stack):
    pod = next(event for event in EVENTS if isinstance(event, PodEvent))
    run = next(e for e in EVENTS if isinstance(e, RunEvent) and e.subject == pod.runuid)
    known = next(e for e in EVENTS if isinstance(e, RunEvent) and e.name != run.name)
    with Pipeline(stack, start=False) as pipeline:
        kafka = Log(pipeline).kafka
        publish(kafka, [known])
        runs = "--run", run.name, "--run", known.name
        with subprocess.Popen(
            runwake_command("events", "--follow", "-o", "jsonl", *runs),
            env=child_environment(pipeline.env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as watch:
            try:
                assert json.loads(watch.stdout.readline())["id"] == known.id
                publish(kafka, [pod, run])
                seen = [json.loads(watch.stdout.readline())["id"] for _ in range(2)]
                assert seen == [pod.id, run.id]
                watch.stdout.close()
                publish(kafka, [run])
                eventually(lambda: watch.poll() is not None)
                assert watch.stderr.read() == b""
            finally:
                watch.kill()
