"""The processor skips nothing and doubles nothing, whatever happens to Kafka or PostgreSQL."""

import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from runwake.local import Stack
from runwake.local.services import child_environment
from tests.support.log import Log
from tests.support.services import Pipeline
from tests.support.stack import query
from tests.support.waiting import eventually
from tests.support.workflows import Workflows

DONE = "succeeded/completed"


def test_an_unreadable_record_is_kept_with_its_cause_and_blocks_nothing(stack):
    with Pipeline(stack) as pipeline:
        for partition in range(6):
            Log(pipeline).append(b"{not json", b'{"type":"io.runwake.v1.run"}', partition=partition)
        Workflows(pipeline).create("after")
        Workflows(pipeline).expect(after="running")
        eventually(lambda: len(pipeline.query("SELECT 1 FROM dead_letters")) == 12)
        listed = pipeline.cli("dead-letters").stdout
        assert "malformed" in listed
        assert "missing required field" in listed


def test_a_refused_statement_is_a_bug_and_neither_an_outage_nor_a_bad_record(stack):
    with Pipeline(stack) as pipeline:
        pipeline.query("ALTER TABLE runs ADD CONSTRAINT refuse CHECK (name <> 'refused')")
        Workflows(pipeline).create("refused")
        eventually(
            lambda: pipeline.metrics("processor")("runwake_bugs_total", part="ingestion") > 1
        )
        assert not pipeline.processor.is_ready()
        assert "violates check constraint" in pipeline.processor.output()
        assert "Traceback" in pipeline.processor.output()
        assert "waiting out an outage" not in pipeline.processor.output()
        pipeline.query("ALTER TABLE runs DROP CONSTRAINT refuse")
        Workflows(pipeline).expect(refused="running")
        assert pipeline.query("SELECT 1 FROM dead_letters") == []


def test_a_replica_whose_ingestion_has_failed_leaves_the_feed_to_others(stack):
    with Pipeline(stack) as pipeline:
        Workflows(pipeline).create("sent")
        eventually(lambda: pipeline.query("SELECT 1 FROM relayed WHERE next_offset > 0"))
        pipeline.query("ALTER TABLE offsets RENAME last_digest TO misplaced")
        eventually(lambda: pipeline.metrics("processor")("runwake_bugs_total") > 1)
        # A relay that still ran would take these for new, and move its marks.
        pipeline.query("UPDATE outbox SET next_offset = next_offset + 1000")
        eventually(lambda: pipeline.metrics("processor")("runwake_bugs_total") > 5)
        assert pipeline.query("SELECT 1 FROM relayed WHERE next_offset > 1000") == []


def test_the_processor_ends_when_its_http_thread_has_died(stack):
    breaking = "import uvicorn, runwake.cli as c; uvicorn.Server.run = lambda *_: 1 / 0; c.main()"
    with Pipeline(stack, start=False) as pipeline:
        command = [sys.executable, "-c", breaking, "processor", "--listen", "127.0.0.1:0"]
        env = child_environment(pipeline.env)
        ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        assert ended.returncode == 1
        assert "the HTTP server has stopped" in ended.stderr


def test_replicas_may_join_and_leave_under_load(stack):
    with Pipeline(stack) as pipeline:
        workflows, names = Workflows(pipeline), []
        first, second, third = (
            pipeline.processor,
            pipeline.add("processor"),
            pipeline.add("processor"),
        )
        for change in (second.launch, third.launch, first.kill, second.stop, first.launch):
            change()
            batch = [f"w{len(names) + number}" for number in range(30)]
            names += batch
            workflows.create(*batch)
            for name in batch:
                workflows.finish(name)
            workflows.expect(**dict.fromkeys(names, DONE))
        assert pipeline.query("SELECT count(*) FROM history")[0]["count"] == 4 * len(names)


def test_a_database_restored_from_a_backup_catches_up_by_itself(stack):
    with Pipeline(stack) as pipeline:
        workflows, name = Workflows(pipeline), urlsplit(pipeline.database_url).path[1:]
        workflows.create("early")
        workflows.expect(early="running")
        pipeline.processor.stop()
        query(stack.database_url, f"CREATE DATABASE {name}_backup TEMPLATE {name}")
        pipeline.processor.start()
        workflows.finish("early")
        workflows.create("late")
        workflows.expect(early=DONE, late="running")
        query(stack.database_url, f"DROP DATABASE {name} WITH (FORCE)")
        query(stack.database_url, f"ALTER DATABASE {name}_backup RENAME TO {name}")
        workflows.expect(early=DONE, late="running")
        assert workflows.history("early") == ["running", "succeeded"]


def last_words(processor):
    processor.launch()
    eventually(lambda: not processor.running)
    assert processor.exit_code == 2
    assert "Traceback" not in processor.output()
    return processor.output().splitlines()[-1]


def test_events_that_expired_unread_stop_it_with_the_way_out(stack):
    with Pipeline(stack) as pipeline:
        workflows, log = Workflows(pipeline), Log(pipeline)
        pipeline.processor.stop()
        workflows.create("lost")
        eventually(lambda: any(event.name == "lost" for event in log.events()))
        log.expire()
        words = last_words(pipeline.processor)
        assert "expired before they were read" in words
        assert "--accept-log-loss" in words
        pipeline.processor.args.append("--accept-log-loss")
        pipeline.processor.start()
        workflows.create("next")
        workflows.expect(next="running")
        assert pipeline.query("SELECT 1 FROM dead_letters WHERE cause LIKE '%expired%'")


def test_events_that_expired_after_they_were_read_are_no_loss(stack):
    with Pipeline(stack) as pipeline:
        workflows, log = Workflows(pipeline), Log(pipeline)
        workflows.create("read")
        workflows.expect(read="running")
        pipeline.watcher.stop()
        stored = "SELECT sum(next_offset) AS total FROM offsets"
        eventually(lambda: pipeline.query(stored)[0]["total"] == log.end())
        pipeline.processor.stop()
        log.expire()
        pipeline.start()
        workflows.finish("read")
        workflows.expect(read=DONE)


def test_a_recreated_topic_stops_it_even_once_it_has_outgrown_the_old_one(stack):
    with Pipeline(stack) as pipeline:
        workflows, log = Workflows(pipeline), Log(pipeline)
        workflows.create("kept", "gone")
        workflows.expect(kept="running", gone="running")
        pipeline.watcher.stop()
        pipeline.processor.stop()
        log.delete_topic("events")
        workflows.delete("gone")
        pipeline.watcher.start()
        for partition in range(6):
            log.append(*[b'{"type":"io.runwake.v1.filler"}'] * 20, partition=partition)
        assert "recreated" in last_words(pipeline.processor)
        pipeline.processor.args.append("--accept-log-loss")
        pipeline.processor.start()
        workflows.finish("kept")
        workflows.expect(kept=DONE, gone="terminated/vanished")


@pytest.fixture(scope="module")
def own(tmp_path_factory, stack):
    """Its own Kafka and PostgreSQL, beside the shared API server."""
    with Stack(tmp_path_factory.mktemp("own"), kubernetes=False) as servers:
        servers.env["KUBECONFIG"] = str(stack.kubeconfig)
        yield servers


@pytest.mark.parametrize("server", ["kafka", "postgres"])
def test_an_outage_is_waited_out_without_being_ready(own, server):
    with Pipeline(own) as pipeline:
        workflows = Workflows(pipeline)
        workflows.create("before")
        workflows.expect(before="running")
        getattr(own, server).stop()
        workflows.finish("before")
        workflows.create("during")
        eventually(lambda: not pipeline.processor.is_ready())
        if server == "kafka":
            eventually(lambda: not pipeline.watcher.is_ready())
        getattr(own, server).start()
        workflows.expect(before=DONE, during="running", timeout=120)
        eventually(pipeline.processor.is_ready)
        assert "Traceback" not in pipeline.processor.output() + pipeline.watcher.output()
