"""The watcher catches up by itself, whatever the API server or the network does."""

import itertools
import json
import shutil
import sys

import pytest

from runwake.local import Stack
from runwake.simulation import ArgoRun, Cluster
from runwake.simulation.objects.meta import is_deleting
from runwake_schemas import RunEvent, TaskEvent
from tests.support.log import Log
from tests.support.meddler import Meddler
from tests.support.proxy import Proxy
from tests.support.record import Recorded
from tests.support.services import Pipeline
from tests.support.stack import replace_etcd_data
from tests.support.waiting import eventually, eventually_async
from tests.support.workflows import Workflows


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("own")) as stack:
        yield stack


def by_way_of(own, url, tmp_path, start=True, **user):
    path = own.apiserver.write_kubeconfig(tmp_path / "kubeconfig", url=url)
    if user:
        config = json.loads(path.read_text())
        config["users"][0]["user"] = user
        path.write_text(json.dumps(config))
    return Pipeline(own, env={"KUBECONFIG": str(path)}, start=start)


def restart_api_server(own):
    """Afterwards it refuses every earlier resourceVersion."""
    own.apiserver.kill()
    own.apiserver.start()


def test_an_expired_checkpoint_is_a_gap_in_which_deletions_are_inferred(own, tmp_path):
    with (
        Proxy(own.apiserver.port) as proxy,
        by_way_of(own, f"https://{proxy.address}", tmp_path) as pipeline,
    ):
        workflows = Workflows(pipeline)
        workflows.create("a", "b", "c")
        workflows.expect(a="running", b="running", c="running")
        proxy.cut(refuse=True)
        eventually(lambda: not pipeline.watcher.is_ready())
        workflows.finish("a")
        workflows.delete("b")
        workflows.create("d")
        restart_api_server(own)
        proxy.restore()
        workflows.expect(a="succeeded/completed", b="terminated/vanished", c="running", d="running")
        assert eventually(workflows.gaps) == {"checkpoint_expired"}
        events = Log(pipeline).events(RunEvent, TaskEvent)
        assert [event.action for event in events if event.name == "c"] == ["ADDED"] * 2
        eventually(pipeline.watcher.is_ready)


async def test_a_workflow_deleted_while_the_watcher_was_stopped_has_vanished(own):
    with Pipeline(own) as pipeline:
        async with Cluster.connect(own.kubeconfig) as cluster:
            run = await ArgoRun.create(cluster, pipeline.namespace, "a", ["done", "left", "right"])
            record = Recorded(pipeline, run)
            await run.play("done")
            pods = [await run.start("left"), await run.start("right")]
            await record.reaches("running", done="succeeded", left="running", right="running")
            pipeline.watcher.stop()
            await run.delete()
            # One pod goes too, and the other is still there to be listed.
            await pods[0].shut_down(143)
            await pods[1].wait_until(is_deleting)
            await pods[1].kill(143)
        restart_api_server(own)
        pipeline.watcher.start()
        vanished = "terminated/vanished"
        await record.attempts("left", vanished)
        await record.reaches(vanished, done="succeeded", left=vanished, right=vanished)
        await eventually_async(lambda: record.view()["gaps"])
        assert "failed" not in record.states("left") + record.states("right")


def test_a_half_open_connection_is_given_up_and_counted(own, tmp_path):
    with (
        Proxy(own.apiserver.port) as proxy,
        by_way_of(own, f"https://{proxy.address}", tmp_path, start=False) as pipeline,
    ):
        workflows = Workflows(pipeline)
        pipeline.start()
        proxy.stall(new=False)
        workflows.create("unheard")
        workflows.expect(unheard="running", timeout=60)
        assert pipeline.metrics("watcher")("runwake_watcher_stalls_total") >= 1


def test_an_expired_page_restarts_the_list_and_a_429_is_waited_out(own, tmp_path):
    with Meddler(own.kubeconfig) as front, by_way_of(own, front.url, tmp_path, False) as pipeline:
        workflows, names = Workflows(pipeline), [f"w{number}" for number in range(45)]
        workflows.create(*names)
        refusals = {"continue=": [410], "watch=true": [429, 429]}

        def intercept(path, headers):
            due = [codes for word, codes in refusals.items() if word in path and codes]
            return due[0].pop() if due and "/workflows?" in path else None

        front.intercept = intercept
        pipeline.start()
        workflows.finish("w0")
        workflows.expect(**dict.fromkeys(names, "running") | {"w0": "succeeded/completed"})
        requests = [request for request in front.seen if "/workflows?" in request[1]]
        assert [code for _, _, code in requests if code] == [410, 429, 429]
        for (at, _, code), (next_at, _, _) in itertools.pairwise(requests):
            assert code != 429 or next_at - at >= Meddler.RETRY_AFTER
        assert workflows.gaps() == set()


@pytest.mark.parametrize("source", ["tokenFile", "exec"])
def test_rotated_credentials_are_picked_up(own, tmp_path, source):
    token = tmp_path / "token"
    token.write_text("first")
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    script = (
        f"import json; print(json.dumps({credential} | "
        f"{{'status': {{'token': open({str(token)!r}).read()}}}}))"
    )
    plugin = {"apiVersion": credential["apiVersion"], "command": sys.executable}
    user = {"tokenFile": str(token), "exec": plugin | {"args": ["-c", script]}}
    with Meddler(own.kubeconfig) as front, Proxy(int(front.url.rpartition(":")[2])) as proxy:
        front.intercept = lambda _, headers: (
            None if headers["Authorization"] == f"Bearer {token.read_text()}" else 401
        )
        url = f"http://{proxy.address}"
        with by_way_of(own, url, tmp_path, **{source: user[source]}) as pipeline:
            token.write_text("second")
            eventually(lambda: any(code == 401 for _, _, code in front.seen))
            proxy.cut()
            Workflows(pipeline).create("later")
            Workflows(pipeline).expect(later="running")
            assert "second" not in pipeline.watcher.output()


def test_a_cluster_restored_from_a_backup_is_followed_in_a_new_epoch(own, tmp_path):
    with Pipeline(own) as pipeline:
        workflows = Workflows(pipeline)
        workflows.create("old")
        workflows.expect(old="running")
        pipeline.watcher.stop()
        replace_etcd_data(own, lambda data: shutil.copytree(data, tmp_path / "backup"))
        for number in range(200):
            workflows.patch("old", {"metadata": {"labels": {"edit": str(number)}}})
        workflows.create("new")
        pipeline.watcher.start()
        workflows.expect(old="running", new="running")

        def restore(data):
            shutil.rmtree(data)
            shutil.copytree(tmp_path / "backup", data)

        replace_etcd_data(own, restore)
        workflows.finish("old")
        workflows.expect(old="succeeded/completed", new="terminated/vanished")
        eventually(lambda: "revision_went_back" in workflows.gaps())


def test_another_cluster_at_the_same_address_terminates_nothing(own):
    """Comes last, as it leaves the module's cluster empty."""
    with Pipeline(own) as pipeline:
        workflows = Workflows(pipeline)
        workflows.create("former")
        workflows.expect(former="running")
        replace_etcd_data(own, shutil.rmtree)
        workflows.expect(former="untracked/cluster_replaced")
        eventually(lambda: pipeline.query("SELECT 1 FROM gaps WHERE reason = 'cluster_replaced'"))
        assert workflows.history("former") == ["running", "untracked"]
