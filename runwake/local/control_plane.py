"""The real Kubernetes control plane, on loopback, with no kubelet: no container ever runs."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Any, ClassVar

from runwake.local.client import KubeClient, KubeError, answers
from runwake.local.files import kept_secret, write_private
from runwake.local.install import CondaTools
from runwake.local.manifests import NODE
from runwake.local.ports import LOOPBACK, kept_port
from runwake.local.process import POLL_SECONDS, Command
from runwake.local.server import START_SECONDS, Server

KUBERNETES = CondaTools(
    "kubernetes",
    ("kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16", "openssl=3.6.5"),
)

_CONTROLLERS = (
    "cronjob-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolumeclaim-protection-controller",
    "ttl-after-finished-controller",
)


class _Component(Server):
    """`flags` come last on the command line, so they override the defaults."""

    tools = (KUBERNETES,)

    def __init__(self, directory: Path, flags: Sequence[str] = ()) -> None:
        super().__init__(directory)
        self.flags = list(flags)

    def _command(self, defaults: Mapping[str, object]) -> Command:
        flags = [f"--{key}={value}" for key, value in defaults.items()]
        program = KUBERNETES.program(self.name)
        # Collecting garbage less often saves a sixth of their CPU, for about 100 MB.
        return Command([program, *flags, *self.flags], env={"GOGC": "300"}, cwd=self.directory)


class Etcd(_Component):
    name = "etcd"

    def __init__(self, directory: Path, flags: Sequence[str] = ()) -> None:
        super().__init__(directory, flags)
        self.port = kept_port(self.directory / "port")
        self.url = f"http://{LOOPBACK}:{self.port}"
        self._peer_url = f"http://{LOOPBACK}:{kept_port(self.directory / 'peer-port')}"

    def is_ready(self) -> bool:
        return answers(f"{self.url}/health")

    def _prepare(self) -> Command:
        return self._command(
            {
                "data-dir": "data",
                "listen-client-urls": self.url,
                "advertise-client-urls": self.url,
                "listen-peer-urls": self._peer_url,
                "initial-advertise-peer-urls": self._peer_url,
                "initial-cluster": f"default={self._peer_url}",
                "quota-backend-bytes": 8 * 2**30,
            }
        )


class ApiServer(_Component):
    name = "kube-apiserver"

    def __init__(self, directory: Path, etcd_url: str, flags: Sequence[str] = ()) -> None:
        super().__init__(directory, flags)
        self.etcd_url = etcd_url
        self.port = kept_port(self.directory / "port")
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.token = kept_secret(self.directory / "token")
        # The server makes this itself, and it includes the authority that signed it.
        self.certificate = self.directory / "apiserver.crt"
        self.kubeconfig = self.write_kubeconfig(self.directory / "kubeconfig")

    @cached_property
    def client(self) -> KubeClient:
        return KubeClient(self.kubeconfig)

    def is_ready(self) -> bool:
        with suppress(OSError, HTTPException):
            # /readyz can pass before the first namespaces are made.
            for path in ("/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"):
                self.client.get(path)
            return True
        return False

    def write_kubeconfig(self, path: Path, *, token: str = "", url: str = "") -> Path:
        """A kubeconfig for the administrator, or with another token, or through a proxy's URL."""
        name = "runwake-local"
        cluster = {"server": url or self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token or self.token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
        write_private(path, json.dumps(config, indent=2))
        return path

    def define(self, *definitions: Mapping[str, Any]) -> None:
        """Install custom resource definitions, and wait until their kinds are served."""
        collection = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        paths = [f"{collection}/{definition['metadata']['name']}" for definition in definitions]
        for path, definition in zip(paths, definitions, strict=True):
            self.client.apply(path, definition)
        deadline = time.monotonic() + START_SECONDS
        while paths := [path for path in paths if not _is_established(self.client.get(path))]:
            if time.monotonic() > deadline:
                raise self.failure(f"did not establish {paths[0]}")
            time.sleep(POLL_SECONDS)

    def add_node(self) -> None:
        try:
            self.client.create("/api/v1/nodes", NODE)
        except KubeError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    def _prepare(self) -> Command:
        write_private(self.directory / "tokens.csv", f"{self.token},admin,admin,system:masters\n")
        key = self.directory / "service-accounts.key"
        if not key.exists():
            draft = key.with_suffix(".draft")
            self._run_to_end(Command([KUBERNETES.program("openssl"), "genrsa", "-out", draft]))
            draft.rename(key)
        return self._command(
            {
                "etcd-servers": self.etcd_url,
                "cert-dir": self.directory,
                "secure-port": self.port,
                "bind-address": LOOPBACK,
                "advertise-address": LOOPBACK,
                "endpoint-reconciler-type": "none",
                "token-auth-file": "tokens.csv",
                "authorization-mode": "RBAC",
                "service-account-key-file": key,
                "service-account-signing-key-file": key,
                "service-account-issuer": "https://kubernetes.default.svc",
                "service-cluster-ip-range": "10.96.0.0/16",
                # No controller here makes default service accounts or lifts a new node's taint.
                "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
                # This etcd can't serve streaming lists. Refused, a controller lists in pages.
                "feature-gates": "WatchList=false",
                # Otherwise an open watch holds up a stop for a minute.
                "shutdown-watch-termination-grace-period": "1s",
                "shutdown-send-retry-after": "true",
            }
        )


class _ApiClient(_Component):
    """Has no port to ask, and catches up on whatever happened before it was ready."""

    defaults: ClassVar[Mapping[str, object]] = {}
    ready_line: ClassVar[str]

    def __init__(self, directory: Path, kubeconfig: Path, flags: Sequence[str] = ()) -> None:
        super().__init__(directory, flags)
        self.kubeconfig = kubeconfig

    def is_ready(self) -> bool:
        return self.ready_line in self.output()

    def _prepare(self) -> Command:
        alone = {"kubeconfig": self.kubeconfig, "leader-elect": "false", "secure-port": 0}
        return self._command({**alone, "kube-api-qps": 300, "kube-api-burst": 300, **self.defaults})


class ControllerManager(_ApiClient):
    name = "kube-controller-manager"
    defaults: ClassVar = {"controllers": ",".join(_CONTROLLERS)}
    ready_line = "Proceeding to collect garbage"


class Scheduler(_ApiClient):
    name = "kube-scheduler"
    ready_line = "Starting Kubernetes Scheduler"


def _is_established(definition: Mapping[str, Any]) -> bool:
    conditions = definition.get("status", {}).get("conditions") or ()
    return any(each["type"] == "Established" and each["status"] == "True" for each in conditions)
