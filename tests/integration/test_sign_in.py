"""One sign-in for two real clusters, with the chart's settings, oauth2-proxy and a browser."""

import json
import re
import shlex
from contextlib import ExitStack
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import jwt
import pytest
import yaml
from playwright.async_api import expect

from runwake.local.certificates import certificate
from runwake.local.client import KubeClient, KubeError
from runwake.local.control_plane import ApiServer, Etcd
from runwake.local.services import running
from runwake_processor.api.auth.id_tokens import user_of
from runwake_processor.api.auth.settings import OidcSettings
from runwake_schemas import Coverage, CoverageEvent, Run, RunEvent, source_of
from tests.support.access import GUARDED, RBAC, account
from tests.support.api import api_client, listening
from tests.support.browser import chromium
from tests.support.chart import ROOT, Container, pods_of, render
from tests.support.identity import CLIENT, Key, Provider, SignInProxy
from tests.support.log import Log
from tests.support.proxy import Proxy
from tests.support.recorded_log import caught_up, publish
from tests.support.services import Pipeline, run_cli
from tests.support.stack import fresh_namespace, unique_name
from tests.support.waiting import TIMEOUT, eventually

# The first test may have to install the proxy and the browser.
pytestmark = pytest.mark.timeout(900)

HOW_TO = (ROOT / "docs" / "how-to" / "sign-in.md").read_text()
NAMING = {
    "username_claim": "email",
    "username_prefix": "oidc:",
    "groups_claim": "groups",
    "groups_prefix": "oidc:",
}
ANN = {"email": "ann@example.com", "email_verified": True, "groups": ["ml"]}
BOB = {"email": "bob@example.com", "email_verified": True, "groups": ["data"]}


def event(kind, cluster, name, data, namespace=None):
    return kind(
        specversion="1.0",
        id=unique_name(),
        source=source_of(cluster),
        subject=name,
        time=datetime.now(UTC),
        action="ADDED",
        cluster=cluster,
        epoch=1,
        revision="1",
        namespace=namespace or "",
        name=name,
        data=data,
    )


def run_in(cluster, namespace, name):
    run = Run(engine="argo", kind="Workflow", state="running", created_at=datetime.now(UTC))
    return event(RunEvent, cluster, name, run, namespace)


def let_list_pods(kube, namespace, kind, name):
    named = {"metadata": {"name": unique_name()}}
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
    kube.create(f"{RBAC}/namespaces/{namespace}/roles", named | {"rules": [rule]})
    binding = {
        "roleRef": {"kind": "Role", **named["metadata"]},
        "subjects": [{"kind": kind, "name": name}],
    }
    kube.create(f"{RBAC}/namespaces/{namespace}/rolebindings", named | binding)


def reviewers_token(kube):
    """Of the account that the chart makes for a processor elsewhere."""
    values = {"image": {"repository": "runwake"}, "cluster": "west", "reviewer": {"enabled": True}}
    values |= {"kafka": {"bootstrapServers": "kafka:9092"}, "processor": {"enabled": False}}
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    for each in render(values, "default"):
        if "reviewer" in each["metadata"]["name"] and (kind := each["kind"]) != "Secret":
            kube.create(accounts if kind == "ServiceAccount" else f"{RBAC}/{kind.lower()}s", each)
    return kube.create(f"{accounts}/runwake-reviewer/token", {"spec": {}})["status"]["token"]


def settings_from_the_how_to(pipeline, issuer, servers, stored):
    """The page's values, with addresses on loopback, where no pod's account reaches `east`."""
    values = yaml.safe_load(re.search(r"```yaml\n(.*?)```", HOW_TO, re.DOTALL)[1])
    values |= {
        "image": {"repository": "runwake"},
        "watcher": {"enabled": False},
        "kafka": {"bootstrapServers": "unused:9092"},
        "database": {"url": {"secret": "database"}},
    }
    auth = values["processor"]["auth"]
    auth["kubernetes"] = False
    auth["oidc"] |= {"issuerUrl": issuer, "ca": {"secret": "provider"}}
    auth["otherClusters"] = {
        name: {"server": server, "token": {"secret": name}, "ca": {"secret": name}}
        for name, server in servers.items()
    }
    objects = render(values)
    stored |= {each["metadata"]["name"]: each["data"] for each in objects if "data" in each}
    stored["database"] = {"url": pipeline.database_url}
    return Container(pods_of(objects)["processor"], pipeline.directory / "pod", stored).env


@pytest.fixture(scope="module")
def company(stack, kube, tmp_path_factory):
    """The group ml may list its namespace in both clusters, and data its own in the east alone."""
    home = tmp_path_factory.mktemp("company")
    authority = certificate(home, "authority")
    with ExitStack() as held:
        provider = held.enter_context(Provider(certificate(home, "provider", authority)))
        oidc = NAMING | {"issuer_url": provider.url, "client_id": CLIENT, "ca_file": authority.file}
        flags = [f"--oidc-{name.replace('_', '-')}={value}" for name, value in oidc.items()]
        etcd = Etcd(home / "etcd")
        west = ApiServer(home / "west", etcd.url, flags)
        held.enter_context(running(etcd, west))
        way_west = held.enter_context(Proxy(west.port))
        pipeline = held.enter_context(Pipeline(stack, start=False))
        ml, data = pipeline.namespace, held.enter_context(fresh_namespace(stack))
        for namespace in (ml, data):
            west.client.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
        let_list_pods(kube, ml, "Group", "oidc:ml")
        let_list_pods(kube, data, "Group", "oidc:data")
        let_list_pods(west.client, ml, "Group", "oidc:ml")
        let_list_pods(west.client, data, "User", "oidc:cat@example.com")

        config = json.loads(stack.kubeconfig.read_text())
        east = config["clusters"][0]["cluster"]
        stored = {
            "provider": {"ca.crt": authority.file.read_text()},
            "east": {
                "token": config["users"][0]["user"]["token"],
                "ca.crt": (home / east["certificate-authority"]).read_text(),
            },
            "west": {"token": reviewers_token(west.client), "ca.crt": west.certificate.read_text()},
        }
        servers = {"east": east["server"], "west": f"https://{way_west.address}"}
        settings = settings_from_the_how_to(pipeline, provider.url, servers, stored)
        pipeline.processor.env = settings | pipeline.env | {"KUBECONFIG": settings["KUBECONFIG"]}
        events = []
        for cluster in servers:
            events.append(
                event(CoverageEvent, cluster, cluster, Coverage(partitions=6, watches=()))
            )
            events += [
                run_in(cluster, ml, f"{cluster}-ml"),
                run_in(cluster, data, f"{cluster}-data"),
            ]
        publish(Log(pipeline).kafka, events)
        pipeline.processor.start()
        caught_up(pipeline)

        def get(token, path="/runs", **params):
            with api_client(pipeline.processor, token) as client:
                return client.get(path, params=params)

        yield SimpleNamespace(
            provider=provider,
            authority=authority,
            west=west,
            way_west=way_west,
            pipeline=pipeline,
            ml=ml,
            data=data,
            get=get,
        )


def names(answer):
    assert answer.status_code == 200, answer.text
    return {run["name"] for run in answer.json()["items"] if "later" not in run["name"]}


@pytest.mark.parametrize(
    ("claims", "seen"),
    [
        (ANN, {"east-ml", "west-ml"}),
        (BOB, {"east-data"}),
        (BOB | {"groups": ["data", "ml"]}, {"east-data", "east-ml", "west-ml"}),
        ({"email": "cat@example.com"}, {"west-data"}),
        (ANN | {"groups": ["system:masters"]}, set()),
    ],
)
def test_each_cluster_decides_what_one_token_shows(company, claims, seen):
    token = company.provider.token(**claims)
    assert names(company.get(token)) == seen
    assert company.get(token, "/runs/west-ml").status_code == (200 if "west-ml" in seen else 404)


def test_a_user_is_who_the_api_server_itself_takes_them_for(company, tmp_path):
    claims = ANN | {"groups": ["ml", "Team A"]}
    token = company.provider.token(**claims)
    kube = KubeClient(company.west.write_kubeconfig(tmp_path / "kubeconfig", token=token))

    def reviewed():
        try:
            return kube.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        except KubeError:  # It has not read the provider's keys yet.
            return None

    theirs = eventually(reviewed)["status"]["userInfo"]
    ours = user_of(claims, OidcSettings(**NAMING))
    assert (ours.username, list(ours.groups)) == (theirs["username"], theirs["groups"])


def test_expired_foreign_and_unsigned_tokens_are_refused_with_the_cause(company):
    provider = company.provider
    refused = {
        provider.token(**ANN, exp=1): "has expired",
        provider.token(**ANN, iss="https://elsewhere.example"): "another issuer",
        provider.token(**ANN, aud="another"): "another client",
        provider.token(Key(), **ANN): "not signed by a key",
        provider.token(**ANN | {"email_verified": False}): "not verified",
        jwt.encode(provider.claims(**ANN), None, "none"): "not signed with",
        jwt.encode(provider.claims(**ANN), "a shared secret" * 3, "HS256"): "not signed with",
    }
    for token, said in refused.items():
        answer = company.get(token)
        assert answer.status_code == 401 and said in answer.json()["detail"]
        assert token not in company.pipeline.processor.output()


def test_no_header_stands_for_a_token(company):
    claimed = {"User": "oidc:ann@example.com", "Email": "ann@example.com", "Groups": "oidc:ml"}
    stems = ("X-Forwarded-", "X-Auth-Request-", "X-Remote-")
    headers = {stem + name: value for stem in stems for name, value in claimed.items()}
    with api_client(company.pipeline.processor) as client:
        for path in GUARDED:
            assert client.get(path.format(uid="east-ml"), headers=headers).status_code == 401


def test_a_clusters_own_token_still_shows_that_cluster_alone(company, kube):
    token = account(kube, company.ml).token
    eventually(lambda: names(company.get(f"east/{token}")) == {"east-ml"})
    assert company.get(f"west/{token}").status_code == 401
    assert "CLUSTER/TOKEN" in company.get(token).json()["detail"]


def test_the_command_line_sends_an_id_token(company):
    env = {"RUNWAKE_API_URL": company.pipeline.api_url}
    env["RUNWAKE_API_TOKEN"] = company.provider.token(**ANN)
    listed = run_cli("runs", "list", env=env).stdout
    assert set(re.findall(r"(?:east|west)-(?:ml|data)", listed)) == {"east-ml", "west-ml"}


def test_a_stream_holds_both_clusters_changes_and_no_other_groups(company):
    pipeline = company.pipeline
    with (
        api_client(pipeline.processor, company.provider.token(**ANN)) as client,
        listening(client) as stream,
    ):
        seen = []
        for cluster in ("east", "west"):
            publish(Log(pipeline).kafka, [run_in(cluster, company.data, f"later-not-{cluster}")])
            caught_up(pipeline)
            publish(Log(pipeline).kafka, [run_in(cluster, company.ml, f"later-{cluster}")])
            seen += stream.until(lambda change: True)
    assert [change.data["run_uid"] for change in seen] == ["later-east", "later-west"]


def test_the_providers_outage_is_told_as_one(company):
    provider = company.provider
    assert names(company.get(provider.token(**ANN)))
    provider.keys.insert(0, Key())
    new = provider.token(provider.keys[0], **BOB)
    provider.down = True
    try:
        answer = company.get(new)
        assert answer.status_code == 503 and "identity provider" in answer.json()["detail"]
        assert names(company.get(provider.token(**BOB))) == {"east-data"}
    finally:
        provider.down = False
    assert names(company.get(new)) == {"east-data"}


def test_a_cluster_that_cannot_be_asked_is_left_out_and_named(company):
    token = company.provider.token(**ANN | {"email": "not-asked-yet@example.com"})
    company.way_west.cut(refuse=True)
    try:
        answer = company.get(token)
        assert names(answer) == {"east-ml"}
        [west] = (seen for seen in answer.json()["observations"] if seen["cluster"] == "west")
        assert west["stale"] and "left out" in west["problem"]
        assert company.get(token, cluster="west").status_code == 503
        assert "unless it is in west" in company.get(token, "/runs/west-ml").json()["detail"]
    finally:
        company.way_west.restore()
    eventually(lambda: names(company.get(token)) == {"east-ml", "west-ml"})


@pytest.fixture(scope="module")
def proxy(company, tmp_path_factory):
    flags = re.search(r"```sh\noauth2-proxy(.*?)```", HOW_TO, re.DOTALL)[1]
    flags = [flag for flag in shlex.split(flags) if re.match(r"--(?!upstream|oidc-issuer)", flag)]
    flags.append(f"--provider-ca-file={company.authority.file}")
    home = tmp_path_factory.mktemp("proxy")
    with SignInProxy(home, company.provider.url, company.pipeline.api_url, flags) as started:
        yield started


def test_the_proxy_passes_on_the_command_lines_token(company, proxy):
    headers = {"Authorization": f"Bearer {company.provider.token(**BOB, aud='kubernetes')}"}
    answer = httpx.get(f"{proxy.url}/api/v1/runs", headers=headers, trust_env=False, timeout=60)
    assert names(answer) == {"east-data"}


async def test_behind_the_proxy_the_page_asks_for_nothing_and_outlives_its_session(company, proxy):
    patiently = {"timeout": TIMEOUT * 1000}
    async with chromium() as browser:

        async def visit(person):
            company.provider.person = person
            page = await browser.new_page(ignore_https_errors=True)
            await page.goto(f"{proxy.url}/?engine=argo", wait_until="commit", **patiently)
            return page

        page = await visit(ANN)
        await expect(page.locator("main")).to_contain_text("west-ml", **patiently)

        # Another person, so that the page shows that it went to the provider again.
        company.provider.person = BOB
        await page.context.clear_cookies()
        publish(Log(company.pipeline).kafka, [run_in("east", company.ml, "later-news")])
        await expect(page.locator("main")).to_contain_text("east-data", **patiently)
        assert urlsplit(page.url).query == "engine=argo"

        # A token that the proxy takes and the processor refuses.
        page = await visit(BOB | {"groups": [7]})
        await expect(page.locator("main")).to_contain_text("list of names", **patiently)
        await expect(page.get_by_label("Token")).to_have_count(0)
