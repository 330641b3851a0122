"""Each field of a kubeconfig makes runwake whoever kubectl is, or is refused by name."""

import asyncio
import base64
import json
import os
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
import pytest
import uvloop
import yaml

from runwake.local.certificates import certificate
from runwake.local.control_plane import KUBERNETES
from runwake_runtime.errors import UserError
from runwake_runtime.kubernetes import plugins
from runwake_runtime.kubernetes.client import Kubernetes
from tests.support.access import account
from tests.support.programs import run
from tests.support.waiting import eventually_async

WHO = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
V1 = "client.authentication.k8s.io/v1"
PLUGIN = f"""#!{sys.executable}
import json, os, pathlib, sys
here = pathlib.Path(__file__).parent
(here / "asked").write_text(os.environ["KUBERNETES_EXEC_INFO"])
exec(os.environ["THEN"])
status = json.loads((here / "status").read_text())
print(json.dumps({{"apiVersion": "{V1}", "kind": "ExecCredential", "status": status}}))
"""


class Config:
    """A kubeconfig for the real API server, with a `token` file and a `login` plugin beside it."""

    def __init__(self, stack, folder):
        real = json.loads(stack.kubeconfig.read_text())
        self.cluster, self.token = real["clusters"][0]["cluster"], real["users"][0]["user"]["token"]
        self.folder, self.path = folder, folder / "config"
        (folder / "token").write_text(f"{self.token}\n")
        (folder / "login").write_text(PLUGIN)
        (folder / "login").chmod(0o700)
        self.answer(token=self.token)

    def answer(self, **status):
        (self.folder / "status").write_text(json.dumps(status))

    def write(self, user=None, cluster=None):
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": self.cluster | (cluster or {})}],
            "users": [{"name": "it", "user": {"tokenFile": "token"} | (user or {})}],
        }
        self.path.write_text(yaml.safe_dump(content))
        return content

    def kubectls_user(self):
        flags = [f"--kubeconfig={self.path}", f"--cache-dir={self.folder}", "--output=json"]
        done = run(KUBERNETES.program("kubectl"), "auth", "whoami", *flags)
        return json.loads(done.stdout)["status"]["userInfo"]

    async def user(self):
        async with Kubernetes(self.path) as kubernetes:
            return await who(kubernetes)


async def who(kubernetes):
    answer = await kubernetes.call("POST", WHO, body={"kind": "SelfSubjectReview"})
    return json.loads(answer)["status"]["userInfo"]


def plugin(then="pass", **fields):
    own = {"apiVersion": V1, "command": "./login", "interactiveMode": "Never", "args": None}
    return {"tokenFile": None, "exec": own | {"env": [{"name": "THEN", "value": then}]} | fields}


@pytest.fixture
def config(stack, tmp_path):
    return Config(stack, tmp_path)


ALICE = {"as": "alice", "as-uid": "7", "as-groups": ["a", "b"]}


@pytest.mark.parametrize(
    ("user", "cluster", "name"),
    [
        ({}, {}, "admin"),
        ({"token": "stale"}, {}, "admin"),
        ({"client-key-data": "", "as-user-extra": {}}, {"disable-compression": True}, "admin"),
        (ALICE | {"as-user-extra": {"example.com/team": ["red", "blue"]}}, {}, "alice"),
        ({}, {"certificate-authority": None, "insecure-skip-tls-verify": True}, "admin"),
        ({}, {"tls-server-name": "kubernetes.default"}, "admin"),
        (plugin(), {}, "admin"),
        (plugin() | ALICE, {}, "alice"),
        (plugin("sys.exit(1)") | {"tokenFile": "token"}, {}, "admin"),
    ],
)
async def test_it_is_whoever_kubectl_is(config, user, cluster, name):
    config.write(user, cluster)
    found = await config.user()
    assert (found, found["username"]) == (config.kubectls_user(), name)


@pytest.mark.parametrize(
    "save",
    [
        lambda content: yaml.safe_dump(content).replace("\n", "\r\n").encode("utf-16"),
        lambda content: yaml.safe_dump(content).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda content: f"\n---\n{yaml.safe_dump(content)}---\n".encode(),
        lambda content: json.dumps(content, indent="\t").encode(),
    ],
    ids=["utf-16", "bom", "document marks", "json with tabs"],
)
async def test_it_reads_however_it_was_saved(config, save):
    config.path.write_bytes(save(config.write()))
    assert (await config.user())["username"] == "admin"


@pytest.mark.parametrize(
    ("save", "said"),
    [
        (lambda text: text.encode("utf-16-le"), "not UTF-8 text, nor UTF-16 with a byte"),
        (lambda text: f"# José\n{text}".encode("cp1252"), "not UTF-8 text"),
        (lambda text: text.replace("    server", "\tserver").encode(), "line 5 has a tab"),
        (lambda text: text.replace("user: it", "user: me").encode(), "no user named me"),
        (lambda text: f"{text}- name: it\n".encode(), "two entries of one list are named it"),
        (lambda text: b"", "no current context"),
    ],
)
async def test_a_damaged_file_is_refused_with_the_cause(config, save, said):
    config.write()
    config.path.write_bytes(save(config.path.read_text()))
    with pytest.raises(UserError, match=said):
        await config.user()


@pytest.mark.parametrize(
    ("user", "cluster", "said"),
    [
        ({"as-group": ["a"]}, {}, "user it, .*unknown field `as-group`"),
        ({}, {"tls-servername": "x"}, "cluster it, .*unknown field `tls-servername`"),
        ({}, {"insecure-skip-tls-verify": "false"}, "`bool`.*insecure-skip-tls-verify"),
        ({}, {"insecure-skip-tls-verify": True}, "skip-tls-verify and certificate-auth"),
        ({}, {"certificate-authority": "token"}, "certificate-authority, .* must be PEM"),
        ({}, {"certificate-authority": "nowhere"}, "does not exist.*nowhere"),
        ({}, {"tls-server-name": "other.invalid"}, "not valid for 'other.invalid'"),
        ({}, {"server": "127.0.0.1:1"}, "server must look like"),
        ({}, {"server": "https://me:hunter2@127.0.0.1:1"}, "server must look like"),
        ({}, {"proxy-url": "ftp://me:hunter2@127.0.0.1:1"}, "proxy-url must be"),
        ({}, {"proxy-url": "socks5://127.0.0.1:1", "tls-server-name": "x"}, "tls-server-name is"),
        ({"as-groups": ["a"]}, {}, "need `as`"),
        ({"as": "a\r\nX: hunter2"}, {}, "one line"),
        ({"client-certificate": "token"}, {}, "client-certificate and client-key need each other"),
        ({"username": "me", "password": "hunter2"}, {}, "tokenFile and username exclude"),
        ({"tokenFile": "nowhere"}, {}, "tokenFile .*nowhere: No such file"),
        (plugin(apiVersion="v0"), {}, "exec.apiVersion"),
        (plugin(command="./absent", installHint="brew it"), {}, "absent: No such file.*brew it"),
        (plugin("sys.exit(3)"), {}, "login: it exited with status 3"),
        (plugin("print('hunter2')"), {}, "printed no ExecCredential"),
        (plugin(apiVersion=f"{V1}beta1"), {}, "set its apiVersion"),
        (plugin(interactiveMode="Always"), {}, "interactiveMode is Always"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(config, user, cluster, said):
    config.write(user, cluster)
    with pytest.raises(UserError, match=said) as refused:
        await config.user()
    assert "hunter2" not in str(refused.value) and config.token not in str(refused.value)


async def test_a_plugin_is_told_of_the_cluster_what_kubectl_tells_it(config):
    extension = {"name": plugins.CLUSTER_EXTENSION, "extension": {"audience": "a"}}
    config.write(plugin(provideClusterInfo=True), {"extensions": [extension]})
    asked = config.folder / "asked"
    config.kubectls_user()
    by_kubectl = json.loads(asked.read_text())
    asked.unlink()

    await config.user()
    assert json.loads(asked.read_text()) == by_kubectl
    authority = base64.b64decode(by_kubectl["spec"]["cluster"]["certificate-authority-data"])
    assert authority == Path(config.cluster["certificate-authority"]).read_bytes()


async def test_a_plugins_certificate_is_used_beside_its_token(config):
    own = certificate(config.folder, "me")
    pair = {"clientCertificateData": own.file.read_text(), "clientKeyData": own.key.read_text()}
    config.write(plugin())
    config.answer(token=config.token, **pair)
    assert (await config.user())["username"] == "admin"

    stranger = certificate(config.folder, "stranger").key.read_text()
    config.answer(token=config.token, **pair | {"clientKeyData": stranger})
    with pytest.raises(UserError, match="the last two a pair"):
        await config.user()


async def test_a_plugin_is_asked_again_only_once_its_token_has_expired(config, kube, namespace):
    config.write(plugin())
    config.answer(token=config.token, expirationTimestamp="2001-01-01T00:00:00Z")
    other = account(kube, namespace)
    async with Kubernetes(config.path) as kubernetes:
        config.answer(token=other.token, expirationTimestamp="2999-01-01T00:00:00Z")
        assert (await who(kubernetes))["username"].endswith(other.name)
        config.answer(token=config.token)
        assert (await who(kubernetes))["username"].endswith(other.name)


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


async def test_a_waiting_plugins_prompt_is_seen_and_it_ends_with_its_children(config, capfd):
    then = (
        "import subprocess; child = subprocess.Popen(['sleep', '600']); "
        "print('Open this page', file=sys.stderr, flush=True); "
        "(here / 'pids').write_text(f'{os.getpid()} {child.pid}'); child.wait()"
    )
    config.write(plugin(then))
    asking, noted = asyncio.create_task(config.user()), config.folder / "pids"
    pids = await eventually_async(lambda: noted.exists() and noted.read_text().split())
    assert "Open this page" in capfd.readouterr().err

    asking.cancel()
    await eventually_async(lambda: not any(is_running(int(pid)) for pid in pids))


async def test_a_plugin_that_never_answers_is_named(config, monkeypatch):
    monkeypatch.setattr(plugins, "UNATTENDED_SECONDS", 0)
    config.write(plugin("import time; time.sleep(600)"))
    with pytest.raises(UserError, match="login: it gave no answer in time, and was stopped"):
        await config.user()


async def socks_greeting(reader, writer):
    await reader.readexactly((await reader.readexactly(2))[1])
    writer.write(b"\5\2")
    user = await reader.readexactly((await reader.readexactly(2))[1])
    password = await reader.readexactly((await reader.readexactly(1))[0])
    if (user, password) != (b"me", b"hunter2"):
        return writer.write(b"\1\1")
    writer.write(b"\1\0")
    await reader.readexactly(10)
    writer.write(b"\5\0\0\1" + bytes(6))
    return True


async def http_greeting(reader, writer):
    allowed = base64.b64encode(b"me:hunter2") in await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n" if allowed else b"HTTP/1.1 407 No\r\n\r\n")
    return allowed


@asynccontextmanager
async def proxy(greeting, target_port):
    """Carries whoever gives its password to one port, whatever they ask for."""
    carried = []

    async def pump(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def serve(reader, writer):
        if await greeting(reader, writer):
            carried.append(True)
            answers, onward = await asyncio.open_connection("127.0.0.1", target_port)
            await asyncio.gather(pump(reader, onward), pump(answers, writer))
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1")
    try:
        yield server.sockets[0].getsockname()[1], carried
    finally:
        server.close()


@pytest.mark.parametrize("loop", [asyncio, uvloop], ids=lambda each: each.__name__)
@pytest.mark.parametrize(
    ("scheme", "greeting"), [("socks5", socks_greeting), ("http", http_greeting)]
)
def test_it_goes_through_the_proxy_and_still_verifies_the_server(config, scheme, greeting, loop):
    async def through_it():
        async with proxy(greeting, int(config.cluster["server"].rpartition(":")[2])) as (
            port,
            seen,
        ):
            url = f"{scheme}://me:hunter2@127.0.0.1:{port}"
            config.write(plugin() | ALICE, {"proxy-url": url})
            assert (await config.user())["groups"][:2] == ["a", "b"]
            assert seen

            stranger = os.fspath(certificate(config.folder, "stranger").file)
            for wrong, said in (
                ({"proxy-url": url, "certificate-authority": stranger}, "CERTIFICATE_VERIFY"),
                ({"proxy-url": url.replace("hunter2", "hunter22")}, "407|authentication fail"),
            ):
                config.write({}, wrong)
                with pytest.raises(UserError, match=said) as refused:
                    await config.user()
                assert "hunter2" not in str(refused.value)

    loop.run(through_it())
