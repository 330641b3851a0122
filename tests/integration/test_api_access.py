"""Who may read what, with tokens and rights from the real API server."""

import json
import re
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from runwake.local.services import running
from runwake.simulation import ArgoRun, Schedule, create_claim
from tests.support.access import GUARDED, ROUTES, account
from tests.support.api import api_client, listening, play
from tests.support.declared import taken_by
from tests.support.proxy import Proxy
from tests.support.services import Pipeline, run_cli
from tests.support.stack import fresh_namespace
from tests.support.waiting import eventually

OPERATOR = "an-operators-long-token"
SECRET = "classified"


def populate(stack, namespace, name):
    """A schedule, a claim, and a run that is blocked on a claim that is missing."""

    async def scene(cluster):
        schedule = await Schedule.cron_workflow(cluster, namespace, f"{name}-schedule")
        await create_claim(cluster, namespace, f"{name}-claim")
        run = await ArgoRun.create(cluster, namespace, name, [f"{name}-task"], owner=schedule)
        pod = await run.launch(f"{name}-task", claims=[f"{name}-gone"], placement="manual")
        await pod.unschedulable(f'persistentvolumeclaim "{name}-gone" not found')
        return run.uid

    return play(stack, scene)


@pytest.fixture(scope="module")
def shared(stack, kube):
    """Two namespaces in one record, and a second cluster with the tenant's namespace too."""
    with (
        fresh_namespace(stack) as other,
        Pipeline(stack, watcher_args=["--namespace", other], start=False) as pipeline,
    ):
        pipeline.processor.args += ["--auth-kubernetes", pipeline.cluster]
        pipeline.processor.env["RUNWAKE_API_TOKEN"] = OPERATOR
        pipeline.start()
        own, foreign = populate(stack, pipeline.namespace, "own"), populate(stack, other, SECRET)
        eventually(
            lambda: pipeline.query(
                "SELECT WHERE (SELECT count(blocked_cause) FROM tasks) = 2 AND EXISTS "
                "(SELECT FROM clusters) AND (SELECT count(*) FROM volumes) = 2 "
                "AND (SELECT count(*) FROM schedules) = 2"
            )
        )
        twin = json.dumps({"cluster": f"{SECRET}-cluster", "name": f"{SECRET}-cluster"})
        for table, row in (("runs", "name = 'own'"), ("clusters", "true")):
            copy = f"SELECT (jsonb_populate_record({table}, $1)).* FROM {table} WHERE {row}"
            pipeline.query(f"INSERT INTO {table} {copy}", twin)
        pipeline.query("INSERT INTO dead_letters VALUES (0, 0, $1, 0, '')", SECRET)
        uids = pipeline.query(
            "SELECT uid FROM volumes WHERE namespace = $1 "
            "UNION SELECT uid FROM schedules WHERE namespace = $1",
            other,
        )
        token = account(kube, pipeline.namespace).token
        with (
            api_client(pipeline.processor, token) as tenant,
            api_client(pipeline.processor, OPERATOR) as operator,
        ):
            yield SimpleNamespace(
                pipeline=pipeline,
                other=other,
                own=own,
                foreign_uids=[foreign, *(row["uid"] for row in uids)],
                token=token,
                tenant=tenant,
                operator=operator,
            )


@contextmanager
def replica(pipeline, *args, **env):
    service = pipeline.add("processor", *args)
    service.env |= env
    with running(service):
        yield service


# Two have tests of their own, and /time reads nothing.
@pytest.mark.parametrize("path", sorted({*GUARDED} - {"/changes", "/findings/kinds", "/time"}))
def test_a_tenant_sees_nothing_of_another_namespace_or_cluster(shared, path):
    assert set(re.findall(r"{(\w+)}", path)) <= {"uid"}, "teach this test the new parameter"
    aimed = {"cluster": shared.pipeline.cluster, "namespace": shared.other}
    queries = [{}, aimed, aimed | {"name": f"{SECRET}-claim"}, {"cluster": f"{SECRET}-cluster"}]
    telling = 0
    for uid in [shared.own, *shared.foreign_uids] if "{uid}" in path else [""]:
        for params in taken_by(path, queries):
            answer = shared.tenant.get(path.format(uid=uid), params=params)
            # An answer may repeat what the request itself said.
            said = f"{uid} {params}"
            marks = [SECRET, shared.other, *shared.foreign_uids]
            assert not [mark for mark in marks if mark in answer.text and mark not in said]
            assert answer.status_code < 500
            if uid in shared.foreign_uids:
                assert answer.status_code == 404
            elif params and answer.is_success and not uid:
                assert not answer.json().get("total")
                assert path == "/clusters" or not answer.json().get("items")
            full = shared.operator.get(path.format(uid=uid), params=params)
            telling += full.is_success and full.text != answer.text
    assert telling, "the operator sees no more than the tenant, so this route proves nothing"


def test_a_tenant_learns_nothing_of_the_findings_of_anothers_run(shared):
    foreign = shared.foreign_uids[0]

    def marked(caller):
        asked = {"runs": f"{shared.own},{foreign}"}
        return set(caller.get("/findings/kinds", params=asked).json()["kinds"])

    eventually(lambda: marked(shared.operator) == {shared.own, foreign})
    assert marked(shared.tenant) == {shared.own}


def test_a_tenant_sees_their_own(shared):
    assert [run["uid"] for run in shared.tenant.get("/runs").json()["items"]] == [shared.own]
    assert shared.tenant.get("/counts").json()["total"] == 1
    assert shared.operator.get("/counts").json()["total"] == 3
    assert shared.tenant.get(f"/runs/{shared.own}").json()["schedule"]["name"] == "own-schedule"
    assert shared.tenant.get("/dead-letters").status_code == 403


def test_a_tenants_stream_holds_only_their_changes_and_ends_with_their_account(shared, kube):
    pipeline = shared.pipeline
    tenant = account(kube, pipeline.namespace)
    with api_client(pipeline.processor, tenant.token) as client, listening(client, "v1") as stream:
        kube.delete(tenant.path)
        assert {event.data["run_uid"] for event in stream} == {shared.own}
        assert client.get("/runs").status_code == 401


def test_a_cluster_administrator_sees_only_that_cluster(shared, stack):
    token = json.loads(stack.kubeconfig.read_text())["users"][0]["user"]["token"]
    with api_client(shared.pipeline.processor, token) as client:
        assert client.get("/counts").json()["total"] == 2
        assert client.get("/dead-letters").status_code == 403


@pytest.mark.parametrize("token", [None, "not-the-operators-token"])
def test_a_stranger_gets_only_public_routes_which_name_no_run(shared, token):
    with api_client(shared.pipeline.processor, token) as client:
        for path, public in ROUTES.items():
            answer = client.get(shared.pipeline.api_url + re.sub(r"{\w+}", "x", path))
            assert (answer.status_code == 401) is not public, path
            assert SECRET not in answer.text


def test_the_command_line_sends_its_token_and_no_log_holds_one(shared, tmp_path):
    file = tmp_path / "token"
    file.write_text(f"\ufeff{shared.token}\r\n")
    env = {"RUNWAKE_API_URL": shared.pipeline.api_url}
    listed = run_cli("runs", "list", "-A", env=env | {"RUNWAKE_API_TOKEN_FILE": str(file)})

    assert [line.split()[1] for line in listed.stdout.splitlines()] == ["NAME", "own"]
    assert "set RUNWAKE_API_TOKEN" in run_cli("runs", "list", env=env).stderr
    log = shared.pipeline.processor.output()
    assert shared.token not in log
    assert OPERATOR not in log


def test_a_token_goes_only_to_the_cluster_that_it_names(shared, stack, kube, tmp_path):
    pipeline, config = shared.pipeline, json.loads(stack.kubeconfig.read_text())
    (cluster,), (context,) = config["clusters"], config["contexts"]
    token = account(kube, pipeline.namespace, ["runwake"]).token
    with Proxy(urlsplit(cluster["cluster"]["server"]).port) as proxy:
        server = {**cluster["cluster"], "server": f"https://{proxy.address}"}
        config["clusters"].append({"name": "b", "cluster": server})
        config["contexts"].append({"name": "b", "context": context["context"] | {"cluster": "b"}})
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        proxy.cut(refuse=True)
        flags = [f"--auth-kubernetes={pipeline.cluster},down=b", "--auth-audience=runwake"]
        with replica(pipeline, *flags, KUBECONFIG=str(tmp_path / "kubeconfig")) as service:

            def ask(credential):
                with api_client(service, credential) as client:
                    return client.get("/counts")

            assert ask(f"{pipeline.cluster}/{token}").json()["total"] == 1
            assert "CLUSTER/TOKEN" in ask(token).json()["detail"]
            assert ask(f"{pipeline.cluster}/{shared.token}").status_code == 401
            assert ask(f"down/{token}").status_code == 503
            assert token not in service.output()


def test_a_token_file_can_be_rotated(shared, tmp_path):
    file = tmp_path / "token"
    file.write_text(OPERATOR)
    with (
        replica(shared.pipeline, RUNWAKE_API_TOKEN_FILE=str(file)) as service,
        api_client(service, OPERATOR) as client,
    ):
        assert client.get("/runs", headers={"Host": "runwake.example"}).status_code == 200
        file.write_text(OPERATOR[::-1])
        assert client.get("/runs").status_code == 401
        file.unlink()
        assert client.get("/runs").status_code == 503
