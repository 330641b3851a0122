"""Chooses a cluster as kubectl does, once. Reading again renews credentials and nothing else."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import yaml

from runwake_runtime.errors import UserError
from runwake_runtime.logs import log

DEFAULT = "~/.kube/config"
SET_IT = "set KUBECONFIG or --kubeconfig"
FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

Fields = dict[str, Any]


class _Named(msgspec.Struct):
    """An item of any of the three lists. YAML may read a name as a number."""

    name: str | int
    cluster: Fields | None = None
    user: Fields | None = None
    context: Fields | None = None


class _File(msgspec.Struct, rename="kebab"):
    current_context: str | int | None = None
    clusters: list[_Named] | None = None
    users: list[_Named] | None = None
    contexts: list[_Named] | None = None


@dataclass
class _Merged:
    """The first file to set the current context, or to use a name, wins."""

    current_context: str = ""
    clusters: dict[str, Fields] = field(default_factory=dict)
    users: dict[str, Fields] = field(default_factory=dict)
    contexts: dict[str, Fields] = field(default_factory=dict)

    def add(self, file: _File, folder: Path) -> None:
        self.current_context = self.current_context or str(file.current_context or "")
        for each in file.clusters or ():
            self.clusters.setdefault(str(each.name), _anchored(each.cluster or {}, folder))
        for each in file.users or ():
            self.users.setdefault(str(each.name), _anchored(each.user or {}, folder))
        for each in file.contexts or ():
            self.contexts.setdefault(str(each.name), each.context or {})


@dataclass(frozen=True)
class Choice:
    context: str
    namespace: str
    cluster_name: str
    user_name: str
    cluster: Fields = field(repr=False)
    user: Fields = field(repr=False)

    def as_config(self) -> Fields:
        """A kubeconfig that holds this choice alone."""
        return {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": self.cluster}],
            "users": [{"name": "it", "user": self.user}],
        }


class Kubeconfig:
    """The given file, else the files in $KUBECONFIG, else ~/.kube/config."""

    def __init__(self, path: Path | None = None, context: str | None = None) -> None:
        self._source = str(path or os.environ.get("KUBECONFIG", ""))
        self._files = [str(path)] if path else (self._source or DEFAULT).split(os.pathsep)
        self._context = context
        self._choice: Choice | None = None
        self._in_cluster = False

    def __str__(self) -> str:
        return f"the kubeconfig {self._source or DEFAULT}"

    def read(self) -> Choice | None:
        """None stands for the pod's own account. Only the first reading can fail."""
        if self._choice:
            try:
                self._choice = self._renewed(self._choice)
            except UserError as error:
                log.warning("keeping the cluster and credentials read earlier", cause=str(error))
        elif self._in_cluster or self._leaves_it_to_the_pod():
            self._in_cluster = True
        else:
            self._choice = self._choose()
        return self._choice

    def _leaves_it_to_the_pod(self) -> bool:
        if self._source or self._context or "KUBERNETES_SERVICE_HOST" not in os.environ:
            return False
        return not (os.access(_at_home(DEFAULT), os.R_OK) and self._merged().current_context)

    def _choose(self) -> Choice:
        merged = self._merged()
        name = self._context or merged.current_context
        if name not in merged.contexts:
            lack = f"no context named {name}" if name else "no current context"
            raise self._refusal(f"it has {lack}", "name one from `kubectl config get-contexts`")
        namespace, cluster, user = (
            str(merged.contexts[name].get(key) or "") for key in ("namespace", "cluster", "user")
        )
        return self._filled(Choice(name, namespace or "default", cluster, user, {}, {}), merged)

    def _renewed(self, before: Choice) -> Choice:
        now = self._filled(before, self._merged())
        # Its credentials may then be another cluster's too, so they are not taken either.
        if now.cluster["server"] != before.cluster["server"]:
            cause = f"the cluster {now.cluster_name} now has another server"
            raise self._refusal(cause, "restart runwake to go there")
        if before.user and not now.user:
            raise self._refusal(f"the user {now.user_name} is gone", "put it back")
        return now

    def _filled(self, choice: Choice, merged: _Merged) -> Choice:
        cluster = merged.clusters.get(choice.cluster_name, {})
        user = merged.users.get(choice.user_name, {})
        if not cluster.get("server"):
            raise self._refusal(f"it has no server for the context {choice.context}", SET_IT)
        # The client library would send its refresh token to an unverified issuer, and lose the
        # one that comes back, which also ends kubectl's login.
        if provider := user.get("auth-provider"):
            kind = provider.get("name") if isinstance(provider, dict) else ""
            raise self._refusal(
                f"the user {choice.user_name} has the auth-provider {kind}, which is not supported",
                "use an exec plugin instead, such as kubelogin or gke-gcloud-auth-plugin",
            )
        return replace(choice, cluster=cluster, user=user)

    def _merged(self) -> _Merged:
        merged, found = _Merged(), False
        for path in map(_at_home, filter(None, self._files)):
            try:
                file = msgspec.convert(yaml.safe_load(path.read_text()) or {}, _File)
            except FileNotFoundError:
                continue
            except (OSError, ValueError, yaml.YAMLError) as error:
                # A YAML error goes on to quote the file, credentials included.
                cause = str(error).partition("\n")[0]
                raise self._refusal(f"{path.name} can't be read ({cause})", SET_IT) from None
            merged.add(file, path.absolute().parent)
            found = True
        if not found:
            raise self._refusal("there is no such file", SET_IT)
        return merged

    def _refusal(self, cause: str, way_out: str) -> UserError:
        return UserError(f"can't use {self}: {cause}; {way_out}")


def _at_home(path: str) -> Path:
    # Path.expanduser raises for an account that has no home, as in some containers.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _anchored(entry: Fields, folder: Path) -> Fields:
    """A relative path starts at the folder of the file that holds it."""
    paths: Fields = {key: str(folder / str(entry[key])) for key in FILE_KEYS if entry.get(key)}
    plugin = entry.get("exec")
    # A bare command is looked up in PATH.
    if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
        paths["exec"] = plugin | {"command": str(folder / str(plugin["command"]))}
    return entry | paths
