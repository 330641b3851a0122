"""Causes that need real controllers, Events or watches, as the API and the commands show them."""

import json

import pytest
import yaml

from runwake.local import custom_resource_definition
from runwake.simulation.objects.meta import controller_reference
from tests.support.api import view_once
from tests.support.log import Log
from tests.support.plots import oom, restarted, running, waiting
from tests.support.services import Pipeline
from tests.support.stack import fresh_namespace, unique_name
from tests.support.waiting import eventually

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
POD_SPEC = {"restartPolicy": "Never", "containers": [{"name": "c", "image": "etl"}]}


def create_job(site, name, owner=None, namespace=None, **spec):
    metadata = {"name": name, "ownerReferences": [controller_reference(owner)] if owner else []}
    body = {"metadata": metadata, "spec": {"template": {"spec": POD_SPEC}} | spec}
    return site.kube.create(f"/apis/batch/v1/namespaces/{namespace or site.namespace}/jobs", body)


def cause_once(site, run, reason):
    def check():
        cause = site.get(f"/api/v1/runs/{run['metadata']['uid']}")["cause"]
        assert cause["reason"] == reason
        return cause

    return eventually(check)


@pytest.fixture(scope="module")
def site(stack, kube, tmp_path_factory):
    """Watches all namespaces. A Sweep runs its pods in a Pool, as a RayJob does in a RayCluster."""
    group, file = f"{unique_name('nested')}.example.com", tmp_path_factory.mktemp("m") / "m.yaml"
    sweep, pool = (
        {"apiVersion": f"{group}/v1", "kind": kind, "plural": f"{kind.lower()}s"}
        for kind in ("Sweep", "Pool")
    )
    for each in (sweep, pool):
        kube.create(DEFINITIONS, custom_resource_definition(*each.values()))
        eventually(lambda each=each: kube.get(f"/apis/{group}/v1/{each['plural']}"))
    mapping = {"engine": "sweep", "resource": sweep, "phase": "status.phase"}
    mapping |= {"states": {"Running": "running", "Failed": "failed"}}
    file.write_text(
        yaml.safe_dump(mapping | {"pods": {"through": [pool], "otherwise": "unclaimed"}})
    )
    with Pipeline(stack, start=False) as pipeline:
        pipeline.watcher.args = ["--mapping", str(file)]
        pipeline.start()
        pipeline.api_version = f"{group}/v1"
        yield pipeline
    for each in (sweep, pool):
        kube.delete(f"{DEFINITIONS}/{each['plural']}.{group}")


def test_the_job_controllers_refusal_is_the_cause_and_a_finding_until_a_pod_is_made(site, stack):
    with fresh_namespace(stack) as namespace:

        def enforce(level):
            labels = {"pod-security.kubernetes.io/enforce": level}
            site.kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}})

        enforce("restricted")
        job = create_job(site, "refused", namespace=namespace)
        assert "allowPrivilegeEscalation" in cause_once(site, job, "pod_security")["message"]
        [stuck] = eventually(
            lambda: site.get("/api/v1/findings", namespace=namespace, kind="stuck")["items"]
        )
        assert stuck["evidence"]["cause"] == "pod_security"

        enforce("privileged")
        eventually(lambda: site.get(f"/api/v1/runs/{job['metadata']['uid']}")["refusal"] is None)


def test_a_warning_that_repeats_is_published_once_even_across_a_restart(site):
    job = create_job(site, "mounting", parallelism=0)
    pods, events = (f"/api/v1/namespaces/{site.namespace}/{each}" for each in ("pods", "events"))
    # No run's controller adopts this pod, as it has none of the Job's labels.
    metadata = {"name": "mounting", "ownerReferences": [controller_reference(job)]}
    pod = site.kube.create(pods, {"metadata": metadata, "spec": POD_SPEC | {"nodeName": "n1"}})
    involved = {"kind": "Pod", "uid": pod["metadata"]["uid"], "namespace": site.namespace}

    def warn(name, reason):
        body = {"metadata": {"name": name}, "type": "Warning", "involvedObject": involved}
        site.kube.create(events, body | {"reason": reason, "message": f"try {name}"})

    warn("first", "FailedMount")
    assert cause_once(site, job, "mount")["message"] == "try first"
    for count in range(20):
        site.kube.patch(f"{events}/first", {"count": count})
    warn("again", "FailedMount")
    site.watcher.stop()
    site.start()
    warn("other", "FailedCreatePodSandBox")
    cause_once(site, job, "sandbox")

    logged = [json.loads(each.value) for each in Log(site).records("events")]
    warnings = [e for e in logged if (e["type"][-7:], e["subject"]) == ("warning", involved["uid"])]
    assert [each["data"]["cause"] for each in warnings] == ["mount", "sandbox"]


def test_a_run_that_goes_with_its_namespace_says_so(site, stack):
    with fresh_namespace(stack) as namespace:
        job = create_job(site, "doomed", namespace=namespace)
        view_once(site, job["metadata"]["uid"], state="running")
    assert f"together with its namespace {namespace}" in cause_once(site, job, "deleted")["summary"]


def test_a_pod_behind_a_link_explains_the_top_run_which_is_what_its_name_means(site):
    place = f"/apis/{site.api_version}/namespaces/{site.namespace}"
    pods = f"/api/v1/namespaces/{site.namespace}/pods"

    def body(kind, name, owner=None):
        owners = [controller_reference(owner)] if owner else []
        metadata = {"name": name, "ownerReferences": owners}
        return {"apiVersion": site.api_version, "kind": kind, "metadata": metadata}

    sweep = site.kube.create(
        f"{place}/sweeps", body("Sweep", "tune") | {"status": {"phase": "Running"}}
    )
    pool = site.kube.create(f"{place}/pools", body("Pool", "tune-pool", sweep))
    submitter = create_job(site, "tune", sweep, suspend=True)
    spec = POD_SPEC | {"nodeName": "n1", "restartPolicy": "Always"}
    site.kube.create(pods, {"metadata": body("Pod", "worker", pool)["metadata"], "spec": spec})

    def report(container):
        filled = container | {"image": "etl", "imageID": "", "ready": False}
        site.kube.patch(f"{pods}/worker/status", {"status": {"containerStatuses": [filled]}})

    report(waiting("c", "ImagePullBackOff") | {"restartCount": 0})
    assert cause_once(site, sweep, "image_pull")["pod"] == "worker"
    crash = oom("c", 0)
    crash["state"]["terminated"] |= {"finishedAt": sweep["metadata"]["creationTimestamp"]}
    report(restarted(running("c"), 1, crash))
    site.kube.patch(f"{place}/sweeps/tune", {"status": {"phase": "Failed"}})
    view_once(site, sweep["metadata"]["uid"], state="failed")
    view_once(site, submitter["metadata"]["uid"], state="suspended")

    def listed(*options):
        rows = site.cli("runs", "list", "-n", site.namespace, *options).stdout.splitlines()
        return [row.split()[2] for row in rows if row.split()[1] == "tune"]

    eventually(lambda: listed("--cause", "out_of_memory") == ["sweep"])
    assert (listed(), sorted(listed("--nested"))) == (["sweep"], ["job", "sweep"])
    counts = [
        site.get("/api/v1/counts", name="tune", **top)["total"] for top in ({}, {"top": "true"})
    ]
    assert counts == [2, 1]
    shown = site.cli("runs", "show", f"{site.namespace}/tune").stdout
    assert (
        "tune: failed" in shown and "Pod worker ran out of memory" in shown and "Job tune" in shown
    )
