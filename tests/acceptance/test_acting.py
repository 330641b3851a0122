"""What the guard and the reconciler do reaches the log, and so shows on the run."""

import asyncio

import pytest
from playwright.async_api import expect

from runwake.guard.deletions import TTL_CONTROLLER
from runwake.local import KubeError, Service
from runwake.local.guard import Guard
from runwake.simulation import ArgoRun, JobRun, KubeflowV1Run, Schedule, VolcanoRun
from tests.support.api import view_once
from tests.support.browser import chromium
from tests.support.fake_kubeflow import FakeKubeflow
from tests.support.guarding import as_user, guard_settings, guarding
from tests.support.log import Log
from tests.support.services import Pipeline
from tests.support.stack import fresh_namespace
from tests.support.waiting import eventually, eventually_async

GUARDS = "volcano-repeats,deletions"
ARGO = "/apis/argoproj.io/v1alpha1/namespaces"


@pytest.fixture(scope="module")
def doomed(stack):
    """A second namespace, for the test that deletes one."""
    with fresh_namespace(stack) as name:
        yield name


@pytest.fixture(scope="module")
def site(stack, kube, doomed):
    with Pipeline(stack, watcher_args=["-n", doomed]) as site:
        env = site.env | guard_settings(stack, site.namespace, GUARDS, site.directory / "account")
        with guarding(kube, site.namespace, Guard(site.directory / "guard", env, GUARDS)):
            yield site


def kinds(site, run):
    return [act["kind"] for act in site.get(f"/api/v1/runs/{run.uid}")["acts"]]


async def running(site, cluster, engine, name, namespace=None, **options):
    run = await engine.create(cluster, namespace or site.namespace, name, **options)
    await run.start("main")
    view_once(site, run.uid, state="running")
    return run


async def test_a_stand_in_is_no_repeat_and_hides_no_later_restart(site, stack, cluster):
    run = await VolcanoRun.create(cluster, site.namespace, "sweep", ["short", "long"])
    await run.start("long")
    await run.play("short")
    stand_in = await run.repeat("short")
    await stand_in.wait_until(lambda pod: pod["status"]["phase"] == "Succeeded")
    eventually(lambda: sorted(kinds(site, run)) == ["deletion", "repeat_prevented"])
    await run.restart()
    for task in run.tasks:
        await run.play(task)
    await run.end()
    view_once(site, run.uid, state="succeeded")
    tasks = site.get(f"/api/v1/runs/{run.uid}/tasks")["items"]
    assert [(task["state"], task["repeats"]) for task in tasks] == [("succeeded", 0)] * 2
    assert len(site.query("SELECT FROM attempts WHERE is_retry AND run_uid = $1", run.uid)) == 2
    assert not site.get("/api/v1/findings", run=run.uid)["items"]
    assert "volcano-repeats: kept the work" in site.cli("runs", "show", run.uid).stdout
    async with chromium() as browser:
        page = await browser.new_page()
        await page.goto(f"{site.api_url}/?run={run.uid}")
        await expect(page.get_by_label("Acts")).to_contain_text("kept the work", timeout=60_000)


async def test_the_deleter_is_whoever_really_deleted_the_run(site, stack, cluster):
    run = await running(site, cluster, ArgoRun, "contested")
    path = f"{ARGO}/{site.namespace}/workflows/contested"
    as_user(stack, "trying").delete(path, dryRun=["All"])
    with pytest.raises(KubeError):
        as_user(stack, "refused").delete(path, preconditions={"uid": "another"})
    await cluster.patch(run.object, {"metadata": {"finalizers": ["example.com/hold"]}})
    as_user(stack, "first").delete(
        f"{ARGO}/{site.namespace}/workflows?fieldSelector=metadata.name%3Dcontested"
    )
    as_user(stack, "second").delete(path)
    await cluster.patch(run.object, {"metadata": {"finalizers": None}})
    view = view_once(site, run.uid, state="terminated", deleted_by="first")
    assert "deleted by first" in view["cause"]["summary"]
    assert [act["user"] for act in view["acts"] if "Workflow" in act["message"]] == ["first"]
    assert site.get("/api/v1/runs", name="contested")["items"][0]["deleted_by"] == "first"


async def test_a_dependent_goes_back_to_whoever_deleted_its_owner(site, stack, cluster):
    schedule = await Schedule.cron_workflow(cluster, site.namespace, "nightly")
    child = await running(site, cluster, ArgoRun, "child", owner=schedule)
    grandchild = await running(site, cluster, JobRun, "grandchild", owner=child)
    as_user(stack, "tidy").delete(f"{ARGO}/{site.namespace}/cronworkflows/nightly")
    for run in (child, grandchild):
        view = view_once(site, run.uid, state="terminated", deleted_by="tidy")
        assert "deleted by tidy" in view["cause"]["summary"]


async def test_a_run_goes_back_to_whoever_deleted_its_namespace(site, stack, kube, cluster, doomed):
    run = await ArgoRun.create(cluster, doomed, "tenant")
    view_once(site, run.uid, deleted_by=None)
    with guarding(kube, doomed, Guard(site.directory / "other", site.env, "deletions")):
        as_user(stack, "landlord").delete(f"/api/v1/namespaces/{doomed}")
        view = view_once(site, run.uid, state="terminated", deleted_by="landlord")
    assert "namespace" in view["cause"]["summary"]


async def test_an_expired_run_was_removed_by_its_ttl(site, stack, cluster):
    run = await running(site, cluster, JobRun, "expired")
    await run.finish("main")
    await run.end()
    as_user(stack, TTL_CONTROLLER).delete(
        f"/apis/batch/v1/namespaces/{site.namespace}/jobs/expired"
    )
    view = view_once(site, run.uid, state="succeeded", deleted_by=TTL_CONTROLLER)
    assert "removed by its TTL" in view["cause"]["summary"]


async def test_a_run_that_lost_its_pod_names_who_took_it(site, stack, cluster):
    run = await running(site, cluster, ArgoRun, "robbed")
    pod = run.pods["main"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
    as_user(stack, "drainer").create(
        f"/api/v1/namespaces/{site.namespace}/pods/{pod.name}/eviction", eviction
    )
    await pod.shut_down()
    await run.finish("main", ok=False)
    await run.end()

    def summary():
        return view_once(site, run.uid, state="failed", deleted_by=None)["cause"]["summary"]

    eventually(lambda: "evicted by drainer" in summary())


async def test_kubeflow_learns_how_each_run_really_ended(site, cluster):
    async def submit(name, ok=None):
        run = await running(site, cluster, KubeflowV1Run, name)
        if ok is not None:
            await run.finish("main", ok)
            await run.end()
            view_once(site, run.uid, state="succeeded" if ok else "failed")
        # Too young for a sweep, had the log not shown the deletion.
        created_at = run.object["metadata"]["creationTimestamp"]
        kubeflow.add(site.namespace, run.run_id, created_at=created_at, name=name, uid=run.uid)
        return run

    async def reach(*pairs):
        wanted = [state for _, state in pairs]
        await eventually_async(lambda: kubeflow.states(*(run.run_id for run, _ in pairs)) == wanted)

    async with FakeKubeflow().serving() as kubeflow:
        earlier, retried = await submit("earlier", ok=True), await submit("retried", ok=False)
        history = kubeflow.runs[retried.run_id]["state_history"]
        history.append({"update_time": "2999-01-01T00:00:00Z", "state": "FAILED"})
        for run in (earlier, retried):
            await run.delete()
            eventually(lambda run=run: view_once(site, run.uid)["deleted_at"])
        args = ["kubeflow", "--url", kubeflow.url, "--interval", "1h"]
        reconciler = Service("reconcile", site.directory / "reconciler", site.env, args)
        site.services.append(reconciler)
        await asyncio.to_thread(reconciler.start)
        await reach((earlier, "SUCCEEDED"), (retried, "CANCELED"))

        deleted, failed = await submit("deleted"), await submit("failed", ok=False)
        alive, unlucky = await submit("alive"), await submit("unlucky")
        await deleted.delete()
        await failed.delete()
        await reach((deleted, "CANCELED"), (failed, "FAILED"))

        kubeflow.faults = {"POST": 503}
        await unlucky.delete()
        await eventually_async(
            lambda: site.metrics(reconciler)("runwake_reconciler_failures_total")
        )
        kubeflow.faults = {}
        await reach((unlucky, "CANCELED"), (alive, "RUNNING"))

        vanished = await submit("vanished")
        site.watcher.stop()
        await vanished.delete()
        Log(site).delete_topic("watcher-state")
        site.watcher.start()
        await reach((vanished, "CANCELED"))
        reconciler.stop()
    assert len(kubeflow.reports) == 6
    eventually(lambda: "run_canceled" in kinds(site, deleted))
    assert "outcome_reported" in kinds(site, earlier)


def test_a_replay_gives_the_same_acts(site):
    assert site.query("SELECT FROM acts")
    done = site.cli("audit")
    assert done.returncode == 0, done.stdout + done.stderr
