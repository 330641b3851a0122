"""Heartbeats stay out of the log, and `runwake churn` names them with only a kubeconfig."""

import asyncio
import json

import pytest

from runwake.simulation import ArgoRun, JobRun, KubeflowV1Run, Schedule
from runwake_schemas import ScheduleEvent
from tests.support.findings import recorded
from tests.support.log import Log
from tests.support.services import Pipeline, run_cli
from tests.support.waiting import eventually_async

SCHEDULES = "scheduledworkflows.kubeflow.org"
HEARTBEAT = {"status.conditions[].lastHeartbeatTime", "status.conditions[].lastTransitionTime"}


async def churn(kubeconfig, *args, meanwhile=None):
    """Run the command with no other setting, doing `meanwhile` once a second until it ends."""
    env = {"KUBECONFIG": str(kubeconfig)}
    command = asyncio.create_task(asyncio.to_thread(run_cli, "churn", *args, env=env))
    while not command.done():
        if meanwhile:
            await meanwhile()
        await asyncio.wait([command], timeout=1)
    return command.result()


def report_of(result):
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    return report, {kind["resource"]: kind for kind in report["kinds"]}


def limited_kubeconfig(stack, kube, namespace, path, *rules):
    """An account with these (resource, verbs) in its own namespace, and nothing else."""
    accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
    rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}"
    name = {"metadata": {"name": "reader"}}
    granted = [{"apiGroups": ["*"], "resources": [each], "verbs": verbs} for each, verbs in rules]
    subject = {"kind": "ServiceAccount", "name": "reader"}
    kube.create(accounts, name)
    kube.create(f"{rbac}/roles", name | {"rules": granted})
    binding = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [subject]}
    kube.create(f"{rbac}/rolebindings", name | binding)
    config = json.loads(stack.kubeconfig.read_text())
    token = kube.create(f"{accounts}/reader/token", {"spec": {}})["status"]["token"]
    config["users"][0]["user"] = {"token": token}
    config["contexts"][0]["context"]["namespace"] = namespace
    path.write_text(json.dumps(config))
    return path


async def test_heartbeats_send_no_event_and_top_the_churn_report(stack, cluster):
    with Pipeline(stack) as pipeline:
        namespace = pipeline.namespace
        schedules = [
            await Schedule.scheduled_workflow(cluster, namespace, f"hourly-{n}", padding=300_000)
            for n in range(50)
        ]
        beats = 0

        async def restamp():
            nonlocal beats
            await asyncio.gather(*(schedule.heartbeat() for schedule in schedules))
            beats += len(schedules)

        args = ["--duration", "8s", "-n", namespace, "-o", "json"]
        result = await churn(stack.kubeconfig, *args, meanwhile=restamp)
        await schedules[7].switch(False)
        await recorded(pipeline, "schedules", "NOT enabled")
        assert len(Log(pipeline).events(ScheduleEvent)) == 51

        def unchanged():
            counts = pipeline.metrics("watcher")
            name = "runwake_watcher_unchanged_updates_total"
            return counts(name, resource=SCHEDULES, namespace=namespace)

        await eventually_async(lambda: unchanged() == beats)

    report, _ = report_of(result)
    top = report["kinds"][0]
    assert (top["kind"], top["objects"], top["unchanged_share"]) == ("ScheduledWorkflow", 50, 1)
    assert 50 * 300_000 < top["stored_bytes"] < 50 * 310_000
    assert 50 <= top["writes"] <= beats
    # Each kind is watched from its own list on: for at least the duration, and at most `seconds`.
    watched = top["writes"] * top["stored_bytes"] / 50 * 3600 / top["rewritten_bytes_per_hour"]
    assert 0.99 * 8 <= watched <= 1.01 * report["seconds"] + 0.05
    assert top["fields"] == dict.fromkeys(HEARTBEAT, top["writes"])
    [writer] = {each["manager"] for each in schedules[0].object["metadata"]["managedFields"]}
    assert top["managers"] == {writer: top["writes"]}
    assert {each["name"] for each in report["objects"]} == {each.name for each in schedules}
    assert all(set(each["fields"]) == HEARTBEAT for each in report["objects"])
    assert [each["namespace"] for each in report["namespaces"]] == [namespace]
    assert "2.4.0" in report["remedies"][0]["remedy"]
    assert "xxx" not in result.stdout


async def test_finished_runs_that_nothing_will_delete_are_counted(stack, cluster, namespace):
    hour = {"spec": {"ttlStrategy": {"secondsAfterSuccess": 3600}}}
    owner = await Schedule.cron_workflow(cluster, namespace, "nightly")
    await ArgoRun.create(cluster, namespace, "unfinished")
    for engine, name, ok, options in [
        (ArgoRun, "stays", True, {}),
        (ArgoRun, "failed-so-stays", False, {"patch": hour}),
        (ArgoRun, "expires", True, {"patch": hour}),
        (ArgoRun, "pruned", True, {"owner": owner}),
        (KubeflowV1Run, "collected", True, {}),
        (JobRun, "job-stays", True, {}),
        (JobRun, "job-expires", True, {"patch": {"spec": {"ttlSecondsAfterFinished": 3600}}}),
    ]:
        run = await engine.create(cluster, namespace, name, **options)
        await run.play("main", ok)
        await run.end()
    args = ["--duration", "1", "-n", namespace]
    report, kinds = report_of(await churn(stack.kubeconfig, *args, "-o", "json"))
    assert kinds["workflows.argoproj.io"]["finished_without_ttl"] == 2
    assert kinds["jobs.batch"]["finished_without_ttl"] == 1
    assert (len(report["remedies"]), report["unread"]) == (2, [])
    table = (await churn(stack.kubeconfig, *args)).stdout
    assert all(words in table for words in ("NO TTL", "failed-so-stays", "ttlStrategy"))


async def test_partial_rights_give_a_partial_report_that_says_what_it_lacks(
    stack, kube, cluster, namespace, tmp_path
):
    rules = [("workflows", ["list", "watch"]), ("pods", ["list"])]
    kubeconfig = limited_kubeconfig(stack, kube, namespace, tmp_path / "kubeconfig", *rules)
    run = await ArgoRun.create(cluster, namespace, "run")
    await run.start("main")
    steps = iter(range(1000))

    async def add_a_task():
        await run.set_node(f"secret-{next(steps)}", "Running", templateName="main")

    result = await churn(kubeconfig, "--duration", "3s", "-o", "json", meanwhile=add_a_task)
    report, kinds = report_of(result)
    assert set(kinds) == {"workflows.argoproj.io", "pods"}
    assert kinds["workflows.argoproj.io"]["unchanged_share"] == 0
    assert "status.nodes.*" in kinds["workflows.argoproj.io"]["fields"]
    assert "secret" not in result.stdout
    unread = {(each["resource"], each["namespace"]): each["cause"] for each in report["unread"]}
    assert "watch" in unread["pods", namespace]
    assert "list" in unread["jobs.batch", namespace]
    assert not any("tekton" in resource for resource, _ in unread)
    assert "pods in" in result.stderr

    refused = await churn(kubeconfig, "-n", "default")
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
    assert "may list no" in refused.stderr


@pytest.mark.parametrize(
    ("args", "cause"),
    [(["--duration", "soon"], "--duration"), (["-n", "a/b"], "namespace"), ([], "kubeconfig")],
)
async def test_a_wrong_setting_is_one_line(tmp_path, args, cause):
    result = await churn(tmp_path / "none", *args)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr
