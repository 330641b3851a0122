"""The cluster is chosen as kubectl chooses it, once. Stand-ins for servers note what they get."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from runwake.local.control_plane import KUBERNETES
from runwake_runtime.errors import UserError
from runwake_runtime.kubernetes import client as module
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from tests.support.programs import run
from tests.support.services import run_cli


@pytest.fixture
async def servers():
    """Two servers that refuse every token. `seen` holds the server and token of each request."""
    seen = []

    def refusing(name):
        async def refuse(request):
            seen.append((name, request.headers.get("Authorization", "").removeprefix("Bearer ")))
            return web.Response(status=401)

        return RawTestServer(refuse)

    async with refusing("staging") as staging, refusing("prod") as prod:
        urls = {"staging": str(staging.make_url("")), "prod": str(prod.make_url(""))}
        yield SimpleNamespace(**urls, seen=seen)


def write(path, name, server, *, current=True, user=None, cluster=None):
    """One context, cluster and user, all of one name. The token is the file's name."""
    context = {"cluster": name, "user": name, "namespace": path.name}
    config = {
        "current-context": name if current else "",
        "contexts": [{"name": name, "context": context}],
        "clusters": [{"name": name, "cluster": {"server": server} | (cluster or {})}],
        "users": [{"name": name, "user": user or {"token": path.name}}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(config))
    return path


def kubectl_config(*arguments):
    return run(KUBERNETES.program("kubectl"), "config", *arguments, env=dict(os.environ)).stdout


@pytest.fixture
def use(tmp_path, monkeypatch, servers):
    """Sets KUBECONFIG to some of these files."""
    write(tmp_path / "staging", "staging", servers.staging)
    write(tmp_path / "prod", "prod", servers.prod)
    write(tmp_path / "undecided", "staging", servers.staging, current=False)
    write(tmp_path / "namesake", "staging", servers.prod)
    (tmp_path / "empty").touch()
    (tmp_path / "bare").write_text("clusters: null\ncontexts: null\nusers: null\n")
    monkeypatch.chdir(tmp_path)
    return lambda files: monkeypatch.setenv("KUBECONFIG", files)


async def ask(kubernetes):
    """After the refusal, the next request reads the kubeconfig again."""
    with pytest.raises(RefusedError):
        await kubernetes.call("GET", "/version")


@pytest.mark.parametrize(
    "files",
    [
        "staging:prod",
        "prod:staging",
        "undecided:prod",
        "prod:undecided",
        "undecided:namesake",
        "namesake:staging",
        "missing::empty:bare:staging:empty:prod",
    ],
)
async def test_several_files_give_what_kubectl_makes_of_them(servers, use, files):
    use(files)
    view = json.loads(kubectl_config("view", "--minify", "--raw", "--output=json"))
    async with Kubernetes() as kubernetes:
        await ask(kubernetes)

    [(server, token)] = servers.seen
    assert getattr(servers, server) == view["clusters"][0]["cluster"]["server"]
    assert token == view["users"][0]["user"]["token"]
    assert kubernetes.own_namespace == view["contexts"][0]["context"]["namespace"]


async def test_a_relative_path_belongs_to_the_file_that_holds_it(stack, use, tmp_path):
    real = json.loads(stack.kubeconfig.read_text())
    cluster, token = real["clusters"][0]["cluster"], real["users"][0]["user"]["token"]
    paths = {"tokenFile": "token", "client-certificate": "tls.crt", "client-key": "tls.key"}
    first = write(tmp_path / "a/config", "real", "unused", user=paths)
    first.write_text(json.dumps(json.loads(first.read_text()) | {"clusters": []}))
    (tmp_path / "a/token").write_text(token)
    pair = ["-out", "a/tls.crt", "-keyout", "a/tls.key", "-nodes", "-subj", "/CN=nobody"]
    run(KUBERNETES.program("openssl"), "req", "-x509", "-newkey", "ed25519", *pair)
    write(tmp_path / "b/config", "real", cluster["server"], cluster={"certificate-authority": "ca"})
    (tmp_path / "b/ca").write_text(Path(cluster["certificate-authority"]).read_text())
    use("a/config:b/config")

    async with Kubernetes() as kubernetes:
        assert b"kube-system" in await kubernetes.call("GET", "/api/v1/namespaces/kube-system")


@pytest.mark.parametrize(
    ("edit", "token"),
    [
        (["use-context", "prod"], "rotated"),
        (["set-context", "staging", "--cluster=prod", "--user=prod", "--namespace=x"], "rotated"),
        (["delete-context", "staging"], "rotated"),
        # The new token may be the other server's, so it is not taken either.
        (["set-cluster", "staging", "--server={prod}"], "staging"),
        (["delete-cluster", "staging"], "staging"),
        (["set-credentials", "staging", "--auth-provider=oidc"], "staging"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else value,
)
async def test_an_edit_renews_credentials_and_never_moves_the_process(servers, use, edit, token):
    use("staging:prod")
    async with Kubernetes() as kubernetes:
        await ask(kubernetes)
        kubectl_config("set-credentials", "staging", "--token=rotated")
        kubectl_config(*(word.format(prod=servers.prod) for word in edit))
        await ask(kubernetes)

    assert servers.seen == [("staging", "staging"), ("staging", token)]
    assert kubernetes.own_namespace == "staging"


async def test_an_auth_provider_is_refused_before_a_token_is_sent(servers, tmp_path):
    secrets = {"client-id": "me", "client-secret": "hunter2", "refresh-token": "hunter2"}
    provider = {"name": "oidc", "config": secrets | {"idp-issuer-url": servers.prod}}
    path = write(tmp_path / "config", "sso", servers.staging, user={"auth-provider": provider})

    with pytest.raises(
        UserError, match=r"user sso\b.*auth-provider oidc.*; .*exec plugin"
    ) as error:
        async with Kubernetes(path):
            pass
    assert servers.seen == []
    assert "hunter2" not in str(error.value)


async def test_in_a_pod_a_kubeconfig_or_a_context_comes_before_the_account(
    servers, tmp_path, monkeypatch
):
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setattr(module, "POD_NAMESPACE_FILE", tmp_path / "namespace")
    monkeypatch.setattr(module, "load_incluster_config", lambda to: setattr(to, "host", "pod"))
    (tmp_path / "namespace").write_text("own")

    async with Kubernetes() as kubernetes:
        assert (kubernetes.server, kubernetes.own_namespace) == ("Kubernetes at pod", "own")
        write(tmp_path / ".kube/config", "staging", servers.staging)
    async with kubernetes:
        assert kubernetes.server == "Kubernetes at pod"
    async with Kubernetes() as kubernetes:
        assert kubernetes.server == f"Kubernetes at {servers.staging}"

    (tmp_path / ".kube/config").unlink()
    with pytest.raises(UserError, match="no such file"):
        async with Kubernetes(context="prod"):
            pass


def test_up_chooses_the_context_before_it_starts_anything(tmp_path):
    path = write(tmp_path / "config", "staging", "https://127.0.0.1:1")
    flags = [f"--dir={tmp_path}", f"--kubeconfig={path}", "--context=stagign"]

    [line] = run_cli("up", *flags).stderr.splitlines()
    assert "no context named stagign" in line
    assert list(tmp_path.glob("*/*.log")) == []
