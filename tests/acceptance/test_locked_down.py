"""Two clusters share one log and database, installed from the chart with no right to spare.

Kafka takes only SASL_SSL and has exactly the printed ACLs. PostgreSQL is behind PgBouncer, with
verified TLS and two plain roles. Each service runs its container's arguments and environment,
as its own service account.
"""

import asyncio
import json
import secrets
from collections import defaultdict
from contextlib import ExitStack, aclosing
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import Request

import pytest

import runwake
from runwake.local import ApiServer, Etcd, KubeClient, KubeError, Service
from runwake.local.client import read_url
from runwake.local.manifests import ENGINE_DEFINITIONS
from runwake.local.services import running
from runwake.simulation import ArgoRun, Cluster
from tests.support.chart import CHART, Container, helm, kubeconfig_of, pods_of, render
from tests.support.secured import SecuredKafka, SecuredPostgres, topics_plan
from tests.support.services import run_cli
from tests.support.stack import fresh_namespace
from tests.support.waiting import eventually

PREFIX, SCHEMA = "platform.runwake", "wake"
TOKEN = secrets.token_hex(24)
OUTCOMES = {"east": "succeeded", "west": "failed"}


def values_for(broker, cluster, namespace):
    """`east` has both services and watches one namespace; `west` has a watcher of all."""

    def login(role):
        return {"username": f"runwake-{role}", "password": {"secret": "kafka"}}

    east = cluster == "east"
    return {
        "image": {"repository": "runwake"},
        "cluster": cluster,
        "kafka": {
            "bootstrapServers": broker.sasl,
            "topicPrefix": PREFIX,
            "saslMechanism": "SCRAM-SHA-512",
            "ca": {"secret": "kafka"},
        },
        "database": {
            "url": {"secret": "app"},
            "password": {"secret": "app"},
            "ca": {"secret": "app"},
            "schema": SCHEMA,
            "migration": {"url": {"secret": "owner"}, "grantTo": "app"},
        },
        "watcher": {"namespaces": [namespace] if east else [], "kafka": login("watcher")},
        "processor": {
            "enabled": east,
            "retention": "90d",
            "kafka": login("processor"),
            "auth": {"token": {"secret": "api"}, "kubernetes": True},
        },
    }


def secrets_for(broker, postgres):
    # Without their options, so that the chart's own settings are what turns verification on.
    app, owner = postgres.url("app", password=False), postgres.url("owner")
    return {
        "kafka": {"password": broker.password, "ca.crt": broker.authority.file.read_text()},
        "app": {
            "url": app.partition("?")[0],
            "password": postgres.passwords["app"],
            "ca.crt": postgres.authority.file.read_text(),
        },
        "owner": {"url": owner.partition("?")[0]},
        "api": {"token": TOKEN},
    }


async def play(kubeconfig, namespace, succeed):
    async with Cluster.connect(kubeconfig) as cluster:
        run = await ArgoRun.create(cluster, namespace, "nightly", ["extract", "load"])
        await run.play("extract", True)
        await run.play("load", succeed)
        await run.end()
        return run.uid


@pytest.fixture(scope="module")
def site(stack, tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    with ExitStack() as held:
        namespace = held.enter_context(fresh_namespace(stack))
        broker, etcd = SecuredKafka(home / "kafka"), Etcd(home / "etcd")
        west = ApiServer(home / "west", etcd.url)
        held.enter_context(running(broker, etcd, west))
        postgres = held.enter_context(SecuredPostgres(home).running())
        broker.carry_out(topics_plan(PREFIX, "--cluster=east", "--cluster=west"))
        west.define(*ENGINE_DEFINITIONS)
        west.client.create("/api/v1/namespaces", {"metadata": {"name": namespace}})

        clusters, containers = {"east": stack.kubeconfig, "west": west.kubeconfig}, {}
        for cluster, kubeconfig in clusters.items():
            values = values_for(broker, cluster, namespace)
            target = ["--kubeconfig", kubeconfig, "--namespace", namespace]
            # No kubelet would run the migration's Job, so its container is run below.
            helm("install", "runwake", CHART, "--no-hooks", *target, values=values)
            held.callback(helm, "uninstall", "runwake", "--no-hooks", *target)
            for name, pod in pods_of(render(values, namespace)).items():
                container = Container(pod, home / cluster / name, secrets_for(broker, postgres))
                if container.spec["automountServiceAccountToken"]:
                    account = container.spec["serviceAccountName"]
                    own = container.home / "kubeconfig"
                    kubeconfig_of(KubeClient(kubeconfig), kubeconfig, namespace, account, own)
                    container.env["KUBECONFIG"] = str(own)
                containers[cluster, name] = container

        migration = containers.pop(("east", "migrate"))
        migrated = run_cli(*migration.args, env=migration.env)
        assert migrated.returncode == 0, migrated.stderr
        services = {key: container.service() for key, container in containers.items()}
        held.enter_context(running(*services.values()))
        uids = {
            cluster: asyncio.run(play(kubeconfig, namespace, OUTCOMES[cluster] == "succeeded"))
            for cluster, kubeconfig in clusters.items()
        }
        site = SimpleNamespace(
            namespace=namespace,
            broker=broker,
            postgres=postgres,
            containers=containers,
            services=services,
            uids=uids,
        )
        eventually(lambda: {run["cluster"]: run["state"] for run in runs(site)} == OUTCOMES)
        yield site


def get(site, path, token=TOKEN):
    url = f"{site.services['east', 'processor'].url}/api/v1{path}"
    return json.loads(read_url(Request(url, headers={"Authorization": f"Bearer {token}"})))["items"]


def runs(site, token=TOKEN):
    return get(site, "/runs", token)


def login(site, role):
    return site.broker.login(role) | {"RUNWAKE_TOPIC_PREFIX": PREFIX}


def test_runs_of_the_same_name_in_two_clusters_do_not_mix(site):
    assert {run["cluster"]: run["uid"] for run in runs(site)} == site.uids
    for cluster, uid in site.uids.items():
        tasks = get(site, f"/runs/{uid}/tasks")
        assert {task["name"]: (task["state"], len(task["attempts"])) for task in tasks} == {
            "extract": ("succeeded", 1),
            "load": (OUTCOMES[cluster], 1),
        }


async def test_a_reader_gets_each_runs_outcome_from_the_changes_topic(site, monkeypatch):
    for name, value in login(site, "reader").items():
        monkeypatch.setenv(name, value)
    outcomes = {}
    async with asyncio.timeout(60), aclosing(aiter(runwake.changes(group="billing"))) as changes:
        async for change in changes:
            if change.subject == "run" and change.final:
                outcomes[change.cluster] = change.state
            if len(outcomes) == len(OUTCOMES):
                break
    assert outcomes == OUTCOMES


def test_an_audit_as_a_reader_behind_the_pooler_finds_no_difference(site):
    database = ["--database-url", site.postgres.url("app"), "--database-schema", SCHEMA]
    done = run_cli("audit", "-ojson", *database, env=login(site, "reader"))
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["runs"] == 2


def test_a_notifier_records_what_it_could_not_deliver(site, tmp_path):
    # Nothing listens at this address.
    env = login(site, "notifier") | {"RUNWAKE_NOTIFY_URL": f"http://{site.broker.nowhere}/hook"}
    flags = ["--start=beginning", "--give-up-after=0", "--subject=run", "--state=failed"]
    notifier = Service("notify", tmp_path, env, flags)
    notifier.launch()
    try:
        listed = eventually(lambda: run_cli("notify", "--list-undelivered", env=env).stdout)
    finally:
        notifier.stop()
    assert json.loads(listed)["change"]["run_uid"] == site.uids["west"]


def test_the_api_takes_a_tenants_own_token_and_shows_only_that_cluster(site):
    config = json.loads((site.containers["east", "watcher"].home / "kubeconfig").read_text())
    assert [run["cluster"] for run in runs(site, config["users"][0]["user"]["token"])] == ["east"]
    with pytest.raises(HTTPError, match="401"):
        runs(site, "not-a-token-of-anybody")


def test_every_probe_answers_and_no_service_has_met_a_refusal(site):
    for key, service in site.services.items():
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            read_url(service.url + site.containers[key].container[probe]["httpGet"]["path"])
        output = service.output()
        for word in ("ACL", "permission denied", "forbidden", "no leader election", "statement"):
            assert word not in output
        for secret in (site.broker.password, TOKEN, *site.postgres.passwords.values()):
            assert secret not in output


def test_the_watchers_account_can_change_no_workload_and_read_no_secret(site):
    own = KubeClient(site.containers["west", "watcher"].home / "kubeconfig")
    workflow = f"/apis/argoproj.io/v1alpha1/namespaces/{site.namespace}/workflows/nightly"
    assert own.get(workflow)["metadata"]["uid"] == site.uids["west"]
    for method, path in (("DELETE", f"{workflow}?dryRun=All"), ("GET", "/api/v1/secrets")):
        with pytest.raises(KubeError, match="403"):
            own.request(method, path)


def doctor(site, cluster, role, **changes):
    done = run_cli("doctor", role, "-ojson", env=site.containers[cluster, role].env | changes)
    checks = defaultdict(list)
    for check in json.loads(done.stdout):
        checks[check["verdict"]].append(f"{check['finding']}; {check['fix']}")
    return done.returncode, checks["failed"], checks["warning"]


def test_the_doctor_is_content_in_each_container(site):
    assert doctor(site, "west", "watcher") == (0, [], [])
    assert doctor(site, "east", "processor") == (0, [], [])


def test_the_doctor_gives_a_fix_for_each_right_that_a_wider_watcher_would_lack(site):
    wider = {"RUNWAKE_NAMESPACES": f"{site.namespace},default", "RUNWAKE_CLUSTER": "north"}
    status, [reading, publishing], [events, identity] = doctor(site, "east", "watcher", **wider)
    assert status == 1
    assert "a Role in default that allows get,list,watch on pods," in reading
    assert f"{PREFIX}.watcher.north" in publishing and "runwake topics plan" in publishing
    assert "allows list,watch on events" in events
    assert "kube-system" in identity


def test_the_doctor_notices_a_processor_that_may_not_review_tokens(site):
    watchers = site.containers["east", "watcher"].env["KUBECONFIG"]
    status, [failure], _ = doctor(site, "east", "processor", KUBECONFIG=watchers)
    assert status == 1 and "allows create on tokenreviews" in failure
