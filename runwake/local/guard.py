"""`runwake guard` on loopback, with webhooks that the local API server calls for one namespace."""

import secrets
import ssl
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

import tenacity
import yaml

from runwake.local.certificates import certificate
from runwake.local.client import KubeClient, KubeError
from runwake.local.server import START_SECONDS
from runwake.local.services import Service, runwake_command

ADMISSION = "/apis/admissionregistration.k8s.io/v1"


class Guard(Service):
    def __init__(
        self, directory: Path, env: Mapping[str, str], guards: str, args: Sequence[str] = ()
    ) -> None:
        super().__init__("guard", directory, env)
        self.guards, self.url = guards, self.url.replace("http:", "https:")
        self.authority = certificate(self.directory, "authority")
        self.own = certificate(self.directory, "guard", self.authority)
        tls = [f"--tls-cert-file={self.own.file}", f"--tls-key-file={self.own.key}"]
        self.args = [f"--enable={guards}", *tls, *args]
        self.trust = ssl.create_default_context(cafile=self.authority.file)
        # Python 3.13 would ask for extensions that these certificates lack.
        self.trust.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def read(self, path: str) -> str:
        opener = build_opener(ProxyHandler({}), HTTPSHandler(context=self.trust))
        with opener.open(self.url + path, timeout=5) as response:
            return str(response.read().decode())

    def is_ready(self) -> bool:
        try:
            return bool(self.read("/readyz"))
        except (OSError, HTTPException):
            return False

    def configurations(self, namespace: str) -> list[dict[str, Any]]:
        flags = [f"--enable={self.guards}", f"--url={self.url}", f"--ca-file={self.authority.file}"]
        flags += [f"--namespace={namespace}", f"--name=a-guard-{namespace}"]
        printed = subprocess.check_output(runwake_command("guard", "manifests", *flags))
        return list(yaml.safe_load_all(printed))


@contextmanager
def registered(
    kube: KubeClient, configurations: Sequence[dict[str, Any]], namespace: str
) -> Iterator[None]:
    """The API server takes a moment to start calling webhooks, and this waits for it."""
    with ExitStack() as removals:
        for each in configurations:
            if each["webhooks"]:
                path = f"{ADMISSION}/{each['kind'].lower()}s/{each['metadata']['name']}"
                probe = secrets.token_hex(8)
                webhooks = [*each["webhooks"], _failing_hook(each["webhooks"][0], probe)]
                kube.apply(path, each | {"webhooks": webhooks})
                removals.callback(kube.delete, path)
                _wait_until_called(kube, namespace, probe)
        yield


def _failing_hook(model: dict[str, Any], probe: str) -> dict[str, Any]:
    """It refuses only a ConfigMap with one random label, which shows that the others are in use."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    return model | {
        "name": f"{probe}.probe.runwake.io",
        "clientConfig": model["clientConfig"] | {"url": f"{model['clientConfig']['url']}/nothing"},
        "failurePolicy": "Fail",
        "rules": [rule | {"operations": ["CREATE"]}],
        "objectSelector": {"matchLabels": {"probe": probe}},
        "matchConditions": [],
    }


@tenacity.retry(
    retry=tenacity.retry_if_result(lambda called: not called),
    wait=tenacity.wait_fixed(0.02),
    stop=tenacity.stop_after_delay(START_SECONDS),
)
def _wait_until_called(kube: KubeClient, namespace: str, probe: str) -> bool:
    body = {"metadata": {"name": "probe", "labels": {"probe": probe}}}
    try:
        kube.create(f"/api/v1/namespaces/{namespace}/configmaps?dryRun=All", body)
    except KubeError as error:
        if probe not in str(error):
            raise
        return True
    return False
