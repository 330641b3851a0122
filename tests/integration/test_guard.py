"""On the real API server and with the chart's rights, each guard acts only where it should."""

import asyncio
import base64
import copy
import json
import ssl
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web

from runwake.guard.kubeflow_steps import CACHE_DISABLED, CACHE_ENABLED, CACHE_KEY
from runwake.guard.stand_ins import as_stand_in
from runwake.local import KubeError
from runwake.local.guard import Guard, registered
from runwake.local.ports import free_port
from runwake.simulation import Schedule, VolcanoRun, create_claim
from runwake.simulation.objects import volcano
from runwake.simulation.objects.meta import CLAIM, controller_reference, merged
from runwake_watcher.engines.volcano import STAND_IN
from tests.support.fake_kubeflow import STEPS
from tests.support.guarding import as_user, guard_settings, guarding, logged
from tests.support.services import Metrics, run_cli
from tests.support.stack import fresh_namespace, unique_name
from tests.support.waiting import eventually, eventually_async

GUARDS = "volcano-repeats,kubeflow-cache,schedule-heartbeats"
VOLCANO = "system:serviceaccount:volcano-system:volcano-controllers"
VERSION = "volcano.sh/job-version"
FAILED_OPEN = "left a request as it was"
REUSED = "pipelines.kubeflow.org/reused_from_cache"


@pytest.fixture(scope="module")
def site(stack, kube, tmp_path_factory):
    home = tmp_path_factory.mktemp("guards")
    with fresh_namespace(stack) as namespace:
        env = guard_settings(stack, namespace, GUARDS, home / "kubeconfig")
        first, second = (Guard(home / name, env, GUARDS) for name in ("first", "second"))
        pods = f"/api/v1/namespaces/{namespace}/pods"
        with guarding(kube, namespace, first, second):
            yield SimpleNamespace(
                namespace=namespace, pods=pods, first=first, second=second, env=env
            )
            # Otherwise a guard that is broken would pass for one that rightly does nothing.
            assert not logged(first, event=FAILED_OPEN) + logged(second, event=FAILED_OPEN)


async def half_done(cluster, namespace):
    """A Volcano job whose task `short` has succeeded."""
    run = await VolcanoRun.create(cluster, namespace, unique_name(), ["short", "long"])
    await run.start("long")
    await run.play("short")
    return run


async def is_replaced_by_a_stand_in(run, task="short"):
    pod = await run.cluster.create(volcano.pod(run.object, task))
    return STAND_IN in pod["metadata"]["annotations"]


def evict(kube, pods, name, **options):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    return kube.create(f"{pods}/{name}/eviction", body | {"deleteOptions": options})


async def test_a_succeeded_task_does_not_run_again_however_often_its_pod_goes(site, kube, cluster):
    run = await half_done(cluster, site.namespace)
    name = run.pods["short"].name
    last = kube.delete(f"{site.pods}/{name}")
    assert last["metadata"]["annotations"][VERSION] == "-1"
    for _ in range(2):
        assert await is_replaced_by_a_stand_in(run)
        eventually(lambda: kube.get(f"{site.pods}/{name}")["status"]["phase"] == "Succeeded")
        spec = kube.get(f"{site.pods}/{name}")["spec"]
        assert spec["schedulingGates"] and "nodeName" not in spec
        assert spec["containers"][0]["resources"]["requests"] == {"cpu": "0", "memory": "0"}
        evict(kube, site.pods, name)
    told = {"kind": "repeat_prevented", "name": name}
    eventually(lambda: len(logged(site.first, **told) + logged(site.second, **told)) == 2)


@pytest.mark.parametrize("counter", ["version", "retryCount"])
async def test_a_restart_after_the_deletion_runs(site, kube, cluster, counter):
    run = await half_done(cluster, site.namespace)
    kube.delete(f"{site.pods}/{run.pods['short'].name}")
    await run.apply(lambda job: volcano.raised(job, counter))
    assert not await is_replaced_by_a_stand_in(run)


async def test_another_tasks_earlier_restart_is_no_reason_to_run(site, kube, cluster):
    run = await half_done(cluster, site.namespace)
    await run.apply(lambda job: volcano.raised(job, "retryCount"))
    kube.delete(f"{site.pods}/{run.pods['short'].name}")
    assert await is_replaced_by_a_stand_in(run)


@pytest.mark.parametrize(
    "case", ["unfinished", "failed", "marked", "by Volcano", "scaled down", "aborted", "new job"]
)
async def test_the_work_runs_when_it_is_wanted_or_in_doubt(site, stack, kube, cluster, case):
    run = await half_done(cluster, site.namespace)
    task = "long" if case in ("unfinished", "failed") else "short"
    path = f"{site.pods}/{run.pods[task].name}"
    if case == "failed":
        await run.finish("long", ok=False)
    elif case == "marked":
        kube.patch(path, volcano.OUT_OF_SYNC)
    elif case == "scaled down":
        await cluster.patch(run.object, {"spec": {"tasks": [{"name": "short", "replicas": 0}]}})
    elif case == "aborted":
        await run.suspend()
    (as_user(stack, VOLCANO) if case == "by Volcano" else kube).delete(path, gracePeriodSeconds=0)
    if case == "new job":
        await run.delete()
        run.object = await cluster.create(volcano.job(site.namespace, run.name, ["short"]))
        run.object["status"] = {}
    assert not await is_replaced_by_a_stand_in(run, task)


async def test_a_dry_run_leaves_no_trace_and_uses_up_no_note(site, kube, cluster):
    run = await half_done(cluster, site.namespace)
    name, leases = (
        run.pods["short"].name,
        f"/apis/coordination.k8s.io/v1/namespaces/{site.namespace}/leases",
    )
    before = kube.get(f"{site.pods}/{name}"), kube.get(leases)["items"]
    kube.delete(f"{site.pods}/{name}", dryRun=["All"])
    evict(kube, site.pods, name, dryRun=["All"])
    assert (kube.get(f"{site.pods}/{name}"), kube.get(leases)["items"]) == before
    # Nor does the guard's own write make a deletion fail that insists on a version.
    version = before[0]["metadata"]["resourceVersion"]
    kube.delete(f"{site.pods}/{name}", preconditions={"resourceVersion": version})
    trial = kube.create(f"{site.pods}?dryRun=All", volcano.pod(run.object, "short"))
    assert "schedulingGates" not in trial["spec"]
    assert await is_replaced_by_a_stand_in(run)


async def test_a_refused_stand_in_is_not_offered_twice(site, kube, cluster):
    run = await half_done(cluster, site.namespace)
    kube.delete(f"{site.pods}/{run.pods['short'].name}")
    with pytest.raises(KubeError):
        kube.create(
            site.pods, merged(volcano.pod(run.object, "short"), {"spec": {"dnsPolicy": "?"}})
        )
    assert not await is_replaced_by_a_stand_in(run)


async def test_only_a_pure_heartbeat_is_kept_out_of_etcd(site, cluster):
    schedule = await Schedule.scheduled_workflow(cluster, site.namespace, "hourly", 1_200_000)
    stored = await cluster.get(schedule.object)
    await schedule.heartbeat()
    # Another manager, replacing the whole object, as Kubeflow's controller does.
    path = f"/apis/kubeflow.org/v1beta1/namespaces/{site.namespace}/scheduledworkflows/hourly"
    await cluster.request("PUT", path, schedule.object, {"fieldManager": "controller"})
    assert await cluster.get(schedule.object) == stored
    dropped = Metrics(site.second.read("/metrics"))("runwake_acts_total", kind="heartbeat_dropped")
    assert dropped == 2
    for news in ({"status": {"trigger": {"lastIndex": 1}}}, {"metadata": {"labels": {"a": "b"}}}):
        await schedule.heartbeat()
        await cluster.patch(schedule.object, merged({"status": schedule.object["status"]}, news))
        assert (await cluster.get(schedule.object))["status"]["conditions"] == schedule.object[
            "status"
        ]["conditions"]
    await schedule.switch(enabled=False)
    assert (await cluster.get(schedule.object))["status"]["conditions"][0]["type"] == "Disabled"


class RecordedRun:
    """A real Kubeflow Workflow and its pods, created anew with a claim of the given name."""

    CLAIMS = ("v1-volume-st2kn-scratch", "named-scratch", r"\"scratch\"")

    def __init__(self, cluster, namespace, version, claim):
        text = json.dumps(STEPS[version])
        for old in self.CLAIMS:
            text = text.replace(old, rf"\"{claim}\"" if '"' in old else claim)
        self.cluster, self.namespace, self.recorded = cluster, namespace, json.loads(text)

    async def submit(self):
        self.workflow = await self.cluster.create(self._fresh("workflow"))
        return self

    async def step(self, name):
        pod = self._fresh(name)
        pod["metadata"]["ownerReferences"] = [controller_reference(self.workflow)]
        pod["metadata"]["annotations"].pop(CACHE_KEY, None)
        pod["spec"]["schedulerName"] = "simulated"
        return await self.cluster.create(pod)

    async def may_be_cached(self, name):
        pod = await self.step(name)
        args = pod["spec"]["containers"][-1].get("args", ())
        return (
            CACHE_DISABLED not in args and pod["metadata"]["labels"].get(CACHE_ENABLED) != "false"
        )

    def _fresh(self, name):
        obj = copy.deepcopy(self.recorded[name])
        kept = {key: obj["metadata"].get(key, {}) for key in ("labels", "annotations")}
        return obj | {"metadata": kept | {"name": unique_name(), "namespace": self.namespace}}


@asynccontextmanager
async def v1_cache(site, kube, served):
    """Stands in for Kubeflow's cache webhook: it serves `served.hit` for any step, if it is set."""

    async def mutate(posted):
        request = (await posted.json())["request"]
        marks = request["object"]["metadata"]
        marks["annotations"][CACHE_KEY] = "key"
        if served.hit:
            outputs = "workflows.argoproj.io/outputs"
            marks["annotations"][outputs] = served.hit["metadata"]["annotations"][outputs]
            marks["labels"][REUSED] = "true"
        patch = json.dumps([{"op": "add", "path": "/metadata", "value": marks}]).encode()
        answer = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.json_response(
            review | {"response": answer | {"patch": base64.b64encode(patch).decode()}}
        )

    app, port, tls = web.Application(), free_port(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    app.router.add_post("/mutate", mutate)
    tls.load_cert_chain(site.first.own.file, site.first.own.key)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
    configuration = site.first.configurations(site.namespace)[0]
    [hook] = (each for each in configuration["webhooks"] if each["name"].startswith("v1."))
    hook["clientConfig"]["url"] = f"https://127.0.0.1:{port}/mutate"
    configuration["webhooks"] = [hook | {"matchConditions": [], "sideEffects": "None"}]
    configuration["metadata"]["name"] = f"cache-webhook-{site.namespace}"
    registration = registered(kube, [configuration], site.namespace)
    await asyncio.to_thread(registration.__enter__)
    try:
        yield
    finally:
        registration.__exit__(None, None, None)
        await runner.cleanup()


@pytest.mark.parametrize("version", STEPS)
async def test_the_cache_is_off_from_a_gone_claim_until_a_run_has_filled_it(
    site, kube, cluster, version
):
    claim = unique_name("claim")

    def submit():
        return RecordedRun(cluster, site.namespace, version, claim).submit()

    await create_claim(cluster, site.namespace, claim)
    healthy, stale = await submit(), await submit()
    async with v1_cache(site, kube, SimpleNamespace(hit=healthy.recorded.get("hit"))):
        assert await healthy.may_be_cached("claim") and await healthy.may_be_cached("later")
        assert await cluster.get(healthy.workflow) == healthy.workflow

        await cluster.delete(CLAIM.named(site.namespace, claim))
        await cluster.wait_gone(CLAIM.named(site.namespace, claim))
        assert not await stale.may_be_cached("claim")
        await create_claim(cluster, site.namespace, claim)
        assert not await stale.may_be_cached("later")
        assert REUSED not in (await stale.step("later"))["metadata"]["labels"]
        assert await healthy.may_be_cached("later")
        # The engine now makes its later pods so by itself, even if the guard dies.
        off = CACHE_DISABLED if "v2" in version else f'"{CACHE_ENABLED}": "false"'
        assert off in json.dumps((await cluster.get(stale.workflow))["spec"]["templates"])

        too_soon = await submit()
        assert await too_soon.may_be_cached("claim") and not await too_soon.may_be_cached("later")
        await cluster.patch(too_soon.workflow, {"status": {"phase": "Succeeded"}})
        afterwards = await submit()
        assert await afterwards.may_be_cached("claim") and await afterwards.may_be_cached("later")


async def test_a_v1_step_that_the_cache_does_not_hold_is_left_to_fill_it(site, kube, cluster):
    run = await RecordedRun(cluster, site.namespace, "v1", unique_name()).submit()
    async with v1_cache(site, kube, SimpleNamespace(hit=None)):
        assert await run.may_be_cached("claim") and await run.may_be_cached("later")


async def test_a_claim_step_stays_as_it_is_if_the_rest_of_its_run_cannot_follow(site, cluster):
    run = await RecordedRun(cluster, site.namespace, "v2", unique_name()).submit()
    await cluster.delete(run.workflow)
    assert await run.may_be_cached("claim")


def test_the_doctor_finds_the_charts_rights_enough_and_names_what_another_guard_lacks(site):
    def failures(guards):
        checks = json.loads(
            run_cli("doctor", "guard", "--enable", guards, "-ojson", env=site.env).stdout
        )
        return [each["finding"] for each in checks if each["area"] == "Guards" and each["fix"]]

    assert failures(GUARDS) == []
    assert f"may not get jobs.batch in {site.namespace}" in failures("deletions")


async def test_in_a_dry_run_it_only_tells(stack, kube, cluster, namespace, tmp_path):
    env = {"KUBECONFIG": str(stack.kubeconfig), "RUNWAKE_LEASE_NAMESPACE": namespace}
    guard = Guard(tmp_path, env, GUARDS, ["--dry-run", "-n", namespace])
    with guarding(kube, namespace, guard):
        run = await half_done(cluster, namespace)
        last = kube.delete(f"/api/v1/namespaces/{namespace}/pods/{run.pods['short'].name}")
        assert last["metadata"]["annotations"][VERSION] == "0"
        assert not await is_replaced_by_a_stand_in(run)
        stale = await RecordedRun(cluster, namespace, "v2", "absent").submit()
        assert await stale.may_be_cached("claim")
        assert await cluster.get(stale.workflow) == stale.workflow
        schedule = await Schedule.scheduled_workflow(cluster, namespace, "hourly")
        await schedule.heartbeat()
        assert (await cluster.get(schedule.object))["status"] == schedule.object["status"]
        assert not kube.get(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")["items"]
        told = [line["event"] for line in logged(guard) if "actor" in line]
        assert len(told) == 3 and all("would" in line for line in told)


async def test_a_dead_guard_blocks_nothing_and_its_successor_goes_on(
    stack, kube, cluster, namespace, tmp_path
):
    env = {"KUBECONFIG": str(stack.kubeconfig), "RUNWAKE_LEASE_NAMESPACE": namespace}
    guard = Guard(tmp_path, env, f"{GUARDS},deletions", ["-n", namespace])
    pods = f"/api/v1/namespaces/{namespace}/pods"
    with guarding(kube, namespace, guard):
        noted = await half_done(cluster, namespace)
        kube.delete(f"{pods}/{noted.pods['short'].name}")
        guard.kill()

        run = await half_done(cluster, namespace)
        evict(kube, pods, run.pods["short"].name)
        assert not await is_replaced_by_a_stand_in(run)
        await run.delete()
        assert await (await RecordedRun(cluster, namespace, "v2", "absent").submit()).may_be_cached(
            "claim"
        )
        await (await Schedule.scheduled_workflow(cluster, namespace, "hourly")).heartbeat()

        guard.start()
        assert await is_replaced_by_a_stand_in(noted)
        guard.stop()
        assert kube.get(f"{pods}/{noted.pods['short'].name}")["status"]["phase"] == "Succeeded"

        # A guard that was killed left this one, and the next no longer has volcano-repeats.
        held = volcano.pod(noted.object, "short/1")
        marks = {step["path"]: step.get("value") for step in as_stand_in(held)}
        gate = {"nodeName": None, "schedulingGates": marks["/spec/schedulingGates"]}
        held = await cluster.create(
            merged(held, {"metadata": {"labels": marks["/metadata/labels"]}, "spec": gate})
        )
        guard.args[0] = "--enable=schedule-heartbeats"
        guard.start()

        async def is_finished():
            return (await cluster.get(held))["status"]["phase"] == "Succeeded"

        await eventually_async(is_finished)
