"""A sweep closes Kubeflow's runs only on proof. Kubeflow is a fake, and the API server is real."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from runwake.simulation import KubeflowV1Run
from runwake.simulation.objects import kubeflow as objects
from tests.support.chart import kubeconfig_of
from tests.support.fake_kubeflow import FakeKubeflow, stored_manifest
from tests.support.guarding import chart_account
from tests.support.services import run_cli
from tests.support.stack import unique_name


@pytest.fixture
async def kubeflow():
    async with FakeKubeflow().serving() as fake:
        yield fake


@pytest.fixture
def sweep(stack, kubeflow):
    def once(*args, kubeconfig=stack.kubeconfig):
        command = ["reconcile", "kubeflow", "--url", kubeflow.url, "--once", *args]
        return asyncio.to_thread(run_cli, *command, env={"KUBECONFIG": str(kubeconfig)})

    return once


def workflow_of(cluster, namespace, run_id):
    patch = objects.identity(run_id, "a run")
    return KubeflowV1Run.create(cluster, namespace, unique_name(), patch=patch)


async def test_a_sweep_closes_what_has_no_workflow_and_nothing_else(
    kubeflow, sweep, cluster, namespace
):
    zombies = [kubeflow.add(namespace) for _ in range(4)]
    unreported = kubeflow.add(namespace, stored=False)
    kubeflow.runs[zombies[1]]["state"] = "CANCELING"
    kubeflow.manifests[zombies[1]]["spec"]["activeDeadlineSeconds"] = 0
    kubeflow.manifests[zombies[2]]["metadata"]["labels"][objects.PERSISTED] = "true"
    alive, just_in_time, finished = (kubeflow.add(namespace) for _ in range(3))
    young = kubeflow.add(namespace, created_at=datetime.now(UTC).isoformat())
    kubeflow.runs[finished]["state"] = "SUCCEEDED"
    await workflow_of(cluster, namespace, alive)
    relabelled = await workflow_of(cluster, namespace, "another")
    unlabelled = kubeflow.add(namespace, name=relabelled.name, uid=relabelled.uid)

    trial = await sweep("--dry-run")
    assert (trial.stdout.split(",")[0], kubeflow.reports) == ("6 would be closed", [])
    assert all(run_id in trial.stderr for run_id in zombies)

    async def retry(run_id):
        if run_id == just_in_time:
            await workflow_of(cluster, namespace, run_id)

    kubeflow.before_manifest = retry
    done = await sweep()
    assert (done.returncode, done.stdout) == (0, "5 closed, 0 failed, 0 over the cap\n"), (
        done.stderr
    )
    assert set(kubeflow.states(*zombies, unreported)) == {"CANCELED"}
    assert set(kubeflow.states(alive, just_in_time, young, unlabelled)) == {"RUNNING"}
    assert [each["status"]["phase"] for each in kubeflow.reports] == ["Canceled"] * 5
    before, after = stored_manifest(), kubeflow.manifests[zombies[0]]
    assert after["spec"] == before["spec"] and after["status"]["finishedAt"]
    for name, node in before["status"]["nodes"].items():
        closed = after["status"]["nodes"][name]
        assert closed["finishedAt"] and closed.keys() >= node.keys()
        assert closed == node if node["phase"] == "Succeeded" else closed["phase"] == "Failed"


async def test_a_sweep_stops_at_its_cap(kubeflow, sweep, namespace):
    zombies = [kubeflow.add(namespace) for _ in range(53)]
    done = await sweep()
    assert done.stdout == "50 closed, 0 failed, 3 over the cap\n"
    assert kubeflow.states(*zombies).count("RUNNING") == 3 and "--max-per-sweep" in done.stderr


async def test_an_error_or_a_missing_right_is_no_proof(
    stack, kube, kubeflow, sweep, namespace, tmp_path
):
    unreadable, damaged = kubeflow.add(namespace), kubeflow.add(namespace)
    kube.create(f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": "nobody"}})
    nobody = kubeconfig_of(kube, stack.kubeconfig, namespace, "nobody", tmp_path / "kubeconfig")
    done = await sweep(kubeconfig=nobody)
    assert done.returncode == 2 and "403" in done.stderr
    kubeflow.faults = {f"v1beta1/runs/{unreadable}": 500}
    kubeflow.manifests[damaged] = {"no": "workflow"}
    done = await sweep()
    assert (done.returncode, done.stdout.split(",")[1], kubeflow.reports) == (1, " 2 failed", [])


async def test_a_report_counts_only_once_it_has_been_read_back(kubeflow, sweep, namespace):
    for _ in range(3):
        kubeflow.add(namespace)
    kubeflow.keeps_its_state = True
    done = await sweep("--max-per-sweep", "2")
    assert (len(kubeflow.reports), done.stdout) == (2, "0 closed, 2 failed, 1 over the cap\n")
    assert done.returncode == 1 and "shows RUNNING, not CANCELED" in done.stderr


async def test_multi_user_mode_takes_a_token_and_goes_by_namespace(
    stack, kubeflow, sweep, namespace, tmp_path
):
    kubeflow.token = "s3cr3t"
    ours, theirs = kubeflow.add(namespace), kubeflow.add("default")
    account = chart_account(stack, namespace, "reconciler", tmp_path / "kubeconfig", url="http://x")
    refused = await sweep("-n", namespace, kubeconfig=account)
    assert refused.returncode == 2 and "--token-file" in refused.stderr
    (tmp_path / "token").write_text("\ufeffs3cr3t\r\n")
    token = ["--token-file", tmp_path / "token"]
    doctor = ["doctor", "reconciler", "--url", kubeflow.url, "-n", namespace, "-ojson", *token]
    checked = await asyncio.to_thread(run_cli, *doctor, env={"KUBECONFIG": str(account)})
    verdicts = [
        each["verdict"] for each in json.loads(checked.stdout) if each["area"] == "Kubeflow"
    ]
    assert verdicts == ["ok", "warning", "ok"]
    await sweep("-n", namespace, *token, kubeconfig=account)
    assert kubeflow.states(ours, theirs) == ["CANCELED", "RUNNING"]
    kubeflow.faults = {"namespace=kube-system": 403}
    done = await sweep(*token)
    assert kubeflow.states(theirs) == ["CANCELED"] and "s3cr3t" not in done.stderr
