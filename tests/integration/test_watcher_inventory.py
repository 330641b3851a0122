"""The watcher goes on from what Kafka holds, whichever replica it is and whatever was lost."""

import time

from runwake_schemas import RunEvent, TaskEvent
from tests.support.log import Log
from tests.support.services import Pipeline
from tests.support.waiting import eventually
from tests.support.workflows import Workflows


def leads(pipeline, watcher):
    return pipeline.metrics(watcher)("runwake_watcher_leader") == 1


def test_a_restart_resumes_from_the_checkpoint_and_repeats_nothing(stack):
    with Pipeline(stack) as pipeline:
        workflows = Workflows(pipeline)
        workflows.create("unchanged", "deleted")
        workflows.expect(unchanged="running", deleted="running")
        pipeline.watcher.kill()
        workflows.delete("deleted")
        workflows.create("brief")
        workflows.delete("brief")
        pipeline.watcher.start()
        gone = "terminated/deleted"
        workflows.expect(unchanged="running", deleted=gone, brief=gone)
        events = Log(pipeline).events(RunEvent, TaskEvent)
        assert [event.action for event in events if event.name == "unchanged"] == ["ADDED"] * 2
        assert workflows.gaps() == set()


def test_a_lost_state_topic_is_rebuilt_from_the_log(stack):
    with Pipeline(stack) as pipeline:
        workflows, log = Workflows(pipeline), Log(pipeline)
        workflows.create("stays", "goes")
        workflows.expect(stays="running", goes="running")
        pipeline.watcher.stop()
        log.delete_topic("watcher-state")
        log.grow(11)
        workflows.delete("goes")
        pipeline.watcher.start()
        workflows.finish("stays")
        workflows.expect(stays="succeeded/completed", goes="terminated/vanished")
        assert eventually(workflows.gaps) == {"memory_lost"}
        assert workflows.history("stays") == ["running", "succeeded"]
        records = log.records()
        assert len({(r.key, r.partition) for r in records}) == len({r.key for r in records})


def test_a_state_topic_that_is_deleted_under_a_running_watcher_loses_nothing(stack):
    with Pipeline(stack) as pipeline:
        workflows = Workflows(pipeline)
        workflows.create("before")
        workflows.expect(before="running")
        Log(pipeline).delete_topic("watcher-state")
        workflows.delete("before")
        workflows.create("after")
        eventually(lambda: workflows.states().get("after") == "running", timeout=120)
        eventually(lambda: workflows.states()["before"].startswith("terminated/"))


def test_a_standby_takes_over_within_the_stated_times(stack):
    """The bounds are those of the Lease, and not a measure of speed."""
    with Pipeline(stack) as pipeline:
        workflows, first, second = Workflows(pipeline), pipeline.watcher, pipeline.add("watcher")
        second.start()
        assert (leads(pipeline, first), leads(pipeline, second)) == (True, False)
        for leader, standby, end, bound in [
            (first, second, "stop", 3),
            (second, first, "kill", 20),
        ]:
            getattr(leader, end)()
            ended_at = time.monotonic()
            workflows.create(f"after-{end}")
            eventually(lambda: leads(pipeline, standby))  # noqa: B023
            assert time.monotonic() - ended_at < bound
            leader.start()
        workflows.expect(**{"after-stop": "running", "after-kill": "running"})


def test_a_frozen_leader_is_fenced_and_stands_by_when_it_wakes(stack):
    with Pipeline(stack) as pipeline:
        workflows, first, second = Workflows(pipeline), pipeline.watcher, pipeline.add("watcher")
        second.start()
        first.pause()
        workflows.create("one")
        workflows.finish("one")
        workflows.expect(one="succeeded/completed")
        first.resume()
        eventually(lambda: "standing by" in first.output())
        workflows.create("two")
        workflows.expect(one="succeeded/completed", two="running")
        ids = [event.id for event in Log(pipeline).events()]
        assert len(ids) == len(set(ids))
        assert leads(pipeline, second)


def test_a_retired_cluster_is_untracked_through_the_log(stack):
    with Pipeline(stack) as pipeline:
        workflows = Workflows(pipeline)
        workflows.create("live", "done")
        workflows.finish("done")
        workflows.expect(live="running", done="succeeded/completed")
        pipeline.watcher.stop()
        assert "no watcher has reported" in pipeline.cli("clusters", "retire", "typo").stderr
        assert pipeline.cli("clusters", "retire", pipeline.cluster).returncode == 0
        workflows.expect(live="untracked/cluster_retired", done="succeeded/completed")
        eventually(lambda: pipeline.query("SELECT 1 FROM clusters WHERE retired"))
        pipeline.watcher.start()
        workflows.expect(live="running", done="succeeded/completed")
        eventually(lambda: pipeline.query("SELECT 1 FROM clusters WHERE NOT retired"))
