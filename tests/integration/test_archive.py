"""The sealed archive: it outlives the log and the database, and shows any change to itself."""

import fcntl
import json
import os
import shutil
from itertools import count
from pathlib import Path
from random import Random

import cramjam
import pytest

from runwake.local.blocking import run_blocking
from runwake_processor.replay import archiving
from runwake_processor.replay.archive import MANIFEST, BrokenArchiveError, open_archive
from runwake_runtime.errors import UserError
from tests.support.auditing import audit
from tests.support.log import Log
from tests.support.recorded_log import caught_up, contents, publish, recorded_events
from tests.support.services import Pipeline, run_cli
from tests.support.stack import fresh_database

EVENTS = recorded_events()
ODD_RECORDS = [b"", b"\xff\n not an event", b'{"type":"io.runwake.v1.later"}']


def export(pipeline, folder):
    return run_blocking(archiving.export_log(Log(pipeline).kafka, folder, lambda *_: None))


def records_in(folder):
    archive = open_archive(folder)
    return sorted((s.partition, *line) for s in archive.segments for line in archive.read(s))


@pytest.fixture(scope="module")
def source(stack):
    """A log, and its archive from two exports."""
    with Pipeline(stack, start=False) as pipeline:
        log = Log(pipeline)
        publish(log.kafka, EVENTS[:60])
        pipeline.first_head = export(pipeline, pipeline.directory / "archive").archive.head
        publish(log.kafka, EVENTS[60:120])
        log.append(*ODD_RECORDS, json.dumps(json.loads(log.records()[0].value), indent=1).encode())
        export(pipeline, pipeline.directory / "archive")
        pipeline.records = sorted((r.partition, r.offset, r.value) for r in log.records())
        yield pipeline


@pytest.fixture
def folder(source, tmp_path):
    return Path(shutil.copytree(source.directory / "archive", tmp_path / "archive"))


def test_it_holds_each_record_once_as_it_was_in_lines_of_json(source, folder):
    assert records_in(folder) == source.records
    assert export(source, folder).added == ()
    text = b"".join(bytes(cramjam.zstd.decompress(p.read_bytes())) for p in folder.glob("*.zst"))
    lines = list(map(json.loads, text.splitlines()))
    assert {line["event"]["id"] for line in lines if "event" in line} == {
        e.id for e in EVENTS[:120]
    }


@pytest.mark.parametrize("seed", range(3))
def test_one_byte_that_is_changed_added_or_removed_is_caught(folder, seed):
    random, segments = Random(seed), sorted(folder.glob("*.zst"))
    for _ in range(300):
        path = random.choice([folder / MANIFEST, random.choice(segments)])
        whole = path.read_bytes()
        at = random.choice([random.randrange(len(whole)), len(whole) - random.randint(1, 200)])
        at = max(at, 0)
        other = bytes([whole[at] ^ random.randrange(1, 256)])
        put_in = random.choice([other, other + whole[at : at + 1], b""])
        path.write_bytes(whole[:at] + put_in + whole[at + 1 :])
        with pytest.raises(BrokenArchiveError, match=path.name):
            open_archive(folder)
        path.write_bytes(whole)


def swap_files(folder, first, second):
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])


def drop_line(folder, first, second):
    lines = (folder / MANIFEST).read_bytes().splitlines(keepends=True)
    (folder / MANIFEST).write_bytes(b"".join(lines[1:]))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder, first, second: first.write_bytes(b"x"), "was edited"),
        (lambda folder, first, second: first.unlink(), "is missing"),
        (swap_files, "out of order"),
        (drop_line, "missing or out of order"),
    ],
)
def test_verifying_needs_no_server_and_names_the_segment(folder, damage, words):
    damage(folder, *sorted(folder.glob("*.zst"))[:2])
    done = run_cli("export", folder, "--verify")
    assert done.returncode == 1
    assert words in done.stdout
    assert "00000001" in done.stdout


def test_a_kept_head_shows_an_archive_that_was_cut_short_and_sealed_again(source, folder):
    whole = open_archive(folder, f" {source.first_head.upper()}\n")
    cut = type(whole)(folder, whole.segments[:-1])
    (folder / MANIFEST).write_bytes(cut.manifest())
    with pytest.raises(BrokenArchiveError, match=whole.segments[-1].file):
        open_archive(folder)
    (folder / whole.segments[-1].file).unlink()
    earlier = run_cli("export", folder, "--verify", "--head", source.first_head)
    assert (earlier.returncode, earlier.stdout.split()[-1]) == (0, cut.head)
    assert "vouches only for the first" in earlier.stdout
    for command in ("replay", "audit"):
        refused = source.cli(command, "--from-file", folder, "--head", whole.head)
        assert refused.returncode == 2
        assert "never had the head" in refused.stderr


class PowerCutError(Exception):
    pass


def test_wherever_an_export_is_cut_off_the_archive_is_whole_and_the_next_goes_on(
    source, tmp_path, monkeypatch
):
    monkeypatch.setattr(archiving, "SEGMENT_BYTES", 8000)
    monkeypatch.setattr(archiving, "COMMIT_SECONDS", 0)
    fsync, folder = os.fsync, tmp_path / "new"

    def cut_off(descriptor):
        fsync(descriptor)
        if next(syncs) == last:
            raise PowerCutError

    monkeypatch.setattr(os, "fsync", cut_off)
    # A segment takes five syncs, and each of them is the last at some time.
    for last in range(12):  # noqa: B007
        syncs = count()
        with pytest.raises(PowerCutError):
            export(source, folder)
        if (folder / MANIFEST).exists():
            assert set(records_in(folder)) <= set(source.records)
    monkeypatch.undo()
    export(source, folder)
    assert records_in(folder) == source.records
    assert not list(folder.glob("*.staged"))


def test_it_refuses_a_second_writer_another_log_and_a_folder_of_other_files(source, folder, stack):
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    with pytest.raises(UserError, match="another export is writing"):
        export(source, folder)
    os.close(descriptor)
    with pytest.raises(UserError, match="is not empty"):
        export(source, folder.parent)
    with Pipeline(stack, start=False) as other, pytest.raises(UserError, match="is an archive of"):
        export(other, folder)


def test_it_outlives_the_log_and_the_database_and_a_processor_goes_on(stack, tmp_path):
    parts = [EVENTS[n * len(EVENTS) // 4 : (n + 1) * len(EVENTS) // 4] for n in range(4)]
    with Pipeline(stack, start=False) as live, fresh_database(stack) as new_url:
        log, folder = Log(live), tmp_path / "archive"
        publish(log.kafka, parts[0])
        log.append(b"not an event")
        live.processor.start()
        for part in parts[1:3]:
            caught_up(live)
            head = live.cli("export", folder, check=True).stdout.split()[-1]
            log.expire()
            publish(log.kafka, part)
        caught_up(live)
        live.processor.stop()
        assert audit(live)[0].unchecked
        summary, differences = audit(live, open_archive(folder))
        assert (differences, summary.unchecked) == ([], {})

        lost_url, live.database_url = live.database_url, new_url
        live.env["RUNWAKE_DATABASE_URL"] = new_url
        live.cli("replay", "--from-file", folder, "--head", head, check=True)
        assert contents(new_url) == contents(lost_url)
        heir = live.add("processor")
        heir.start()
        publish(log.kafka, parts[3])
        caught_up(live)
        report = json.loads(live.cli("audit", "--from-file", folder, "-o", "json").stdout)
    assert (report["verdict"], report["events"], report["unchecked"]) == ("equal", len(EVENTS), {})
    assert report["unreadable_count"] == 1


@pytest.mark.parametrize("loss", ["expired", "recreated"])
def test_it_tells_once_that_the_log_has_moved_past_it_and_keeps_the_rest(stack, tmp_path, loss):
    with Pipeline(stack, start=False) as pipeline:
        log, folder = Log(pipeline), tmp_path / "archive"
        publish(log.kafka, EVENTS[:100])
        export(pipeline, folder)
        publish(log.kafka, EVENTS[100:200])
        log.expire() if loss == "expired" else log.recreate()
        publish(log.kafka, EVENTS[200:400])
        done = pipeline.cli("export", folder)
        assert (done.returncode, loss in done.stderr) == (1, True)
        assert export(pipeline, folder).added == ()
        assert "hole before" in run_cli("export", folder, "--verify").stdout

        without_kafka = {"RUNWAKE_DATABASE_URL": pipeline.database_url}
        replayed = run_cli("replay", "--from-file", folder, env=without_kafka)
        assert "Replayed 300 events" in replayed.stdout
        assert "events are missing" in replayed.stderr
        assert pipeline.query("SELECT FROM dead_letters WHERE cause LIKE $1", f"%{loss}%")
        summary, differences = audit(pipeline, open_archive(folder))
    assert differences == []
    assert summary.unchecked
