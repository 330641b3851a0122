"""Runs a kubeconfig's exec plugin as kubectl does: its prompts are seen, and it never outlives us.

The client library's own runner hides stderr, gives no cluster, and leaves a slow plugin running.
"""

import asyncio
import base64
import os
import signal
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec

from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.entries import Cluster, Fields, Plugin

UNATTENDED_SECONDS, ATTENDED_SECONDS = 60, 600
CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
STDIN = 0


class Credential(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def __post_init__(self) -> None:
        self.token = self.token.strip()
        if bool(self.client_certificate_data) != bool(self.client_key_data):
            raise ValueError("clientCertificateData and clientKeyData need each other")
        if not (self.token or self.client_key_data) or not self.token.isprintable():
            raise ValueError("it holds neither a token of one line nor a certificate")

    @property
    def has_expired(self) -> bool:
        expiry = self.expiration_timestamp
        return expiry is not None and expiry <= datetime.now(UTC)

    def as_user(self) -> Fields:
        fields = {
            "token": self.token,
            "client-certificate-data": base64.b64encode(self.client_certificate_data.encode()),
            "client-key-data": base64.b64encode(self.client_key_data.encode()),
        }
        return {name: value for name, value in fields.items() if value}


class _Answer(msgspec.Struct, rename="camel"):
    api_version: str
    status: Credential


async def ask_plugin(plugin: Plugin, cluster: Cluster) -> Credential:
    name = f"the exec plugin {plugin.command}"
    attended = plugin.interactive_mode != "Never" and os.isatty(STDIN)
    if plugin.interactive_mode == "Always" and not attended:
        raise OutageError(name, "its interactiveMode is Always; run this in a terminal")
    spec: Fields = {"interactive": attended}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    try:
        status, output = await _run(plugin, msgspec.json.encode(request).decode(), attended)
    except TimeoutError:
        cause = "it gave no answer in time, and was stopped; log in with kubectl first"
        raise OutageError(name, cause) from None
    except OSError as error:
        hint = "".join(filter(str.isprintable, " ".join(plugin.install_hint.split())))
        raise OutageError(name, f"{error.strerror}; {hint or 'install it'}") from None
    if status:
        raise OutageError(name, f"it exited with status {status}; its own message is above")
    try:
        answer = msgspec.json.decode(output, type=_Answer)
    except ValueError as error:
        raise OutageError(name, f"it printed no ExecCredential ({error}); update it") from None
    if answer.api_version != plugin.api_version:
        raise OutageError(
            name, f"it answered in {answer.api_version!r}; set its apiVersion to that"
        )
    return answer.status


async def _run(plugin: Plugin, request: str, attended: bool) -> tuple[int | None, bytes]:
    variables = {each.name: each.value for each in plugin.env}
    process = await asyncio.create_subprocess_exec(
        plugin.command,
        *plugin.args,
        env=os.environ | variables | {"KUBERNETES_EXEC_INFO": request},
        stdin=None if attended else asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        # Its children can then be stopped with it, but it could not ask on the terminal.
        start_new_session=not attended,
    )
    try:
        async with asyncio.timeout(ATTENDED_SECONDS if attended else UNATTENDED_SECONDS):
            output, _ = await process.communicate()
    except BaseException:
        with suppress(ProcessLookupError):
            (os.kill if attended else os.killpg)(process.pid, signal.SIGKILL)
        with suppress(TimeoutError):  # A child of its own may still hold the pipe.
            await asyncio.wait_for(process.wait(), 1)
        raise
    return process.returncode, output


def _cluster_info(cluster: Cluster) -> Fields:
    info: Fields = msgspec.to_builtins(cluster)
    if file := info.pop("certificate-authority", None):
        info["certificate-authority-data"] = Path(file).read_bytes()
    for each in info.pop("extensions", ()):
        if each.get("name") == CLUSTER_EXTENSION:
            info["config"] = each.get("extension")
    return info
