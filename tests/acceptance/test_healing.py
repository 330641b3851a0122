"""After any loss the record comes to agree with the cluster, and until then it says so."""

import shutil

import pytest

from runwake.local import Stack
from runwake.simulation import JobRun
from runwake_schemas import PodEvent, RunEvent
from tests.support.api import play
from tests.support.claims import Claims
from tests.support.log import Log
from tests.support.record import Recorded
from tests.support.recorded_log import caught_up, contents
from tests.support.services import Pipeline
from tests.support.stack import replace_etcd_data
from tests.support.waiting import eventually
from tests.support.workflows import Workflows

DONE, VANISHED = "succeeded/completed", "terminated/vanished"


def lose_all_topics(pipeline):
    pipeline.watcher.stop()
    pipeline.processor.stop()
    for topic in ("events", "watcher-state", "changes"):
        Log(pipeline).delete_topic(topic)
    pipeline.processor.args.append("--accept-log-loss")


def start_on_an_empty_database(pipeline):
    pipeline.processor.stop()
    pipeline.query("DROP SCHEMA public CASCADE")
    pipeline.processor.start()


def is_stale(pipeline):
    [cluster] = pipeline.get("/api/v1/clusters")["items"]
    return cluster["stale"]


def restart_with(pipeline, *args):
    pipeline.watcher.stop()
    pipeline.watcher.args = ["--namespace", pipeline.namespace, *args]
    pipeline.watcher.start()


def news(pipeline):
    """The runs whose outcome would be posted."""
    rows = pipeline.query(
        "SELECT name FROM history JOIN runs ON uid = run_uid "
        "WHERE subject = 'run' AND final AND NOT backfill"
    )
    return {row["name"] for row in rows}


def test_what_went_while_every_topic_was_lost_has_vanished(stack):
    with Pipeline(stack) as pipeline:
        workflows, claims = Workflows(pipeline), Claims(pipeline)
        workflows.create("goes", "stays", "fails")
        claims.create("goes", "stays")
        workflows.expect(goes="running", stays="running", fails="running")
        eventually(lambda: claims.answer("goes") == claims.answer("stays") == "exists")
        lose_all_topics(pipeline)
        workflows.delete("goes")
        workflows.finish("fails", "Failed")
        claims.delete("goes")

        pipeline.processor.start()
        assert is_stale(pipeline)
        assert claims.answer("goes") == "unknown"

        pipeline.watcher.launch()
        claims.expect(goes="gone", stays="exists")
        workflows.expect(goes=VANISHED, stays="running", fails="failed/error")
        assert workflows.gaps() == {"log_lost", "memory_lost"}
        assert workflows.history("stays") == ["running"]
        assert news(pipeline) == {"goes", "fails"}
        assert not is_stale(pipeline)


def test_a_cluster_can_be_retired_after_every_topic_was_lost(stack):
    with Pipeline(stack) as pipeline:
        workflows = Workflows(pipeline)
        workflows.create("live")
        workflows.expect(live="running")
        lose_all_topics(pipeline)
        pipeline.processor.start()
        assert "--force" in pipeline.cli("clusters", "retire", pipeline.cluster).stderr
        assert pipeline.cli("clusters", "retire", pipeline.cluster, "--force").returncode == 0
        workflows.expect(live="untracked/cluster_retired")


def test_what_may_still_exist_is_never_taken_for_gone_after_a_loss(stack, namespace):
    async def orphan_a_pod(cluster):
        run = await JobRun.create(cluster, pipeline.namespace, "orphaning", ["main"])
        await run.start("main")
        await Recorded(pipeline, run).reaches("running", orphaning="running")
        lose_all_topics(pipeline)
        await run.delete(propagation="Orphan")
        return run

    with Pipeline(stack, watcher_args=["--namespace", namespace]) as pipeline:
        workflows, elsewhere = Workflows(pipeline), Workflows(pipeline, namespace)
        workflows.create("relabelled", "deleted", labels={"team": "a"})
        elsewhere.create("elsewhere")
        workflows.expect(relabelled="running", deleted="running", elsewhere="running")
        play(stack, orphan_a_pod)
        jobs = f"/apis/batch/v1/namespaces/{pipeline.namespace}/jobs"
        eventually(lambda: not pipeline.kube.get(jobs)["items"])
        workflows.patch("relabelled", {"metadata": {"labels": {"team": "b"}}})
        workflows.delete("deleted")
        pipeline.processor.start()
        restart_with(pipeline, "--selector", "team=a")
        workflows.expect(
            relabelled="untracked/left_selector",
            elsewhere="untracked/out_of_scope",
            deleted=VANISHED,
            orphaning=VANISHED,
        )
        assert pipeline.query("SELECT state, deleted_at FROM pods") == [
            {"state": "untracked", "deleted_at": None}
        ]


@pytest.mark.parametrize("loss", ["recreated", "recreated and outgrown", "expired"])
def test_an_empty_database_learns_every_live_object_from_a_log_that_lost_them(stack, loss):
    with Pipeline(stack) as pipeline:
        workflows, claims, log = Workflows(pipeline), Claims(pipeline), Log(pipeline)
        workflows.create("live", "done")
        workflows.finish("done", "Failed")
        claims.create("kept")
        workflows.expect(live="running", done="failed/error")
        eventually(lambda: claims.answer("kept") == "exists")
        pipeline.processor.stop()
        pipeline.watcher.pause()
        if loss == "expired":
            log.expire()
        else:
            log.recreate(filler=200 if "outgrown" in loss else 0)
        start_on_an_empty_database(pipeline)
        pipeline.watcher.resume()
        if "outgrown" not in loss:
            claims.expect(kept="exists")
        workflows.expect(live="running", done="failed/error", timeout=120)
        assert len(pipeline.query("SELECT 1 FROM tasks")) == 2
        eventually(lambda: claims.answer("kept") == "exists")


def test_a_renewed_statement_changes_no_row_and_wakes_nobody(stack):
    async def scene(cluster):
        run = await JobRun.create(cluster, pipeline.namespace, "job", ["main"])
        await run.start("main")
        await Recorded(pipeline, run).reaches("running", job="running")

    with Pipeline(stack) as pipeline:
        workflows, log = Workflows(pipeline), Log(pipeline)
        play(stack, scene)
        workflows.create("live", "done")
        workflows.finish("done")
        workflows.expect(job="running", live="running", done=DONE)
        caught_up(pipeline)
        rows = contents(pipeline.database_url)
        log.expire(pipeline.query("SELECT partition, next_offset FROM offsets"))
        eventually(lambda: len(log.events(RunEvent, PodEvent)) == 4)
        caught_up(pipeline)
        assert contents(pipeline.database_url) == rows
        assert pipeline.query("SELECT * FROM gaps") == []
        [history] = pipeline.query("SELECT count(*) FROM history")
        assert len(log.records("changes")) == history["count"]
        eventually(lambda: not is_stale(pipeline))


def test_a_run_that_was_deleted_outside_a_narrowed_selector_has_vanished(stack):
    with Pipeline(stack) as pipeline:
        workflows, left = Workflows(pipeline), "untracked/left_selector"
        workflows.create("goes", "stays", labels={"team": "b"})
        workflows.expect(goes="running", stays="running")
        restart_with(pipeline, "--selector", "team=a")
        workflows.expect(goes=left, stays=left)
        workflows.delete("goes")
        restart_with(pipeline, "--selector", "team in (a,b)")
        workflows.expect(goes=VANISHED, stays="running")


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("own")) as stack:
        yield stack


def revision_of(kube):
    return int(kube.get("/api/v1/configmaps?limit=1")["metadata"]["resourceVersion"])


def write_past(pipeline, revision):
    path = f"/api/v1/namespaces/{pipeline.namespace}/configmaps"
    while revision_of(pipeline.kube) <= revision + 20:
        pipeline.kube.create(path, {"metadata": {"generateName": "filler-"}})


@pytest.mark.parametrize("last_seen", ["after the backup", "before the backup"])
def test_a_restore_of_etcd_is_noticed_even_once_other_writes_have_passed_the_checkpoint(
    own, tmp_path, last_seen
):
    def restore(data):
        shutil.rmtree(data)
        shutil.copytree(tmp_path / "backup", data)

    with Pipeline(own) as pipeline:
        workflows, wanted = Workflows(pipeline), {"old": "running", "dropped": "running"}
        workflows.create(*wanted)
        workflows.expect(**wanted)
        pipeline.watcher.stop()
        replace_etcd_data(own, lambda data: shutil.copytree(data, tmp_path / "backup"))
        write_past(pipeline, revision_of(pipeline.kube) + 50)
        pipeline.watcher.start()
        eventually(workflows.gaps)
        if last_seen == "after the backup":
            workflows.create("new")
            workflows.finish("old")
            workflows.expect(old=DONE, dropped="running", new="running")
            wanted["new"] = VANISHED
        pipeline.watcher.stop()
        checkpoint = revision_of(pipeline.kube)
        caught_up(pipeline)
        pipeline.query("DELETE FROM gaps")

        replace_etcd_data(own, restore)
        workflows.delete("dropped")
        write_past(pipeline, checkpoint)
        pipeline.watcher.start()
        workflows.expect(**wanted | {"dropped": VANISHED})
        assert eventually(workflows.gaps) == {"history_rewritten"}


def test_a_cluster_that_comes_back_under_its_name_settles_its_runs(stack, own):
    def watch(cluster):
        pipeline.watcher.stop()
        pipeline.watcher.env["KUBECONFIG"] = str(cluster.kubeconfig)
        pipeline.watcher.start()

    with Pipeline(stack) as pipeline:
        here, there = Workflows(pipeline), Workflows(pipeline, kube=own.apiserver.client)
        own.apiserver.client.create(
            "/api/v1/namespaces", {"metadata": {"name": pipeline.namespace}}
        )
        there.create("old", "live")
        there.finish("old", "Failed")
        here.create("goes", "stays")
        here.expect(goes="running", stays="running")
        replaced = "untracked/cluster_replaced"
        watch(own)
        here.expect(goes=replaced, stays=replaced, old="failed/error", live="running")
        here.delete("goes")
        watch(stack)
        here.expect(goes=VANISHED, stays="running", old="failed/error", live=replaced)
        assert news(pipeline) == {"goes"}

        # With no memory either, the watcher can't know that it was somewhere else before.
        lose_all_topics(pipeline)
        pipeline.processor.start()
        watch(own)
        here.expect(goes=VANISHED, stays=replaced, old="failed/error", live="running")
