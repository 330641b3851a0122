"""Chooses a cluster as kubectl does, once. Reading again renews credentials and nothing else."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec
import yaml

from runwake_runtime.errors import UserError
from runwake_runtime.kubernetes.entries import Cluster, Fields, User, read_entry
from runwake_runtime.logs import log
from runwake_runtime.yaml_faults import yaml_fault

DEFAULT = "~/.kube/config"
SET_IT = "set KUBECONFIG or --kubeconfig"
FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

T = TypeVar("T")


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

    def __post_init__(self) -> None:
        for entries in (self.clusters, self.users, self.contexts):
            names = [each.name for each in entries or ()]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"two entries of one list are named {repeated[0]}")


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
    cluster: Cluster = field(repr=False)
    user: User = field(repr=False)

    def headers(self) -> list[tuple[str, str]]:
        plain = [("Accept-Encoding", "identity")] if self.cluster.disable_compression else []
        return self.user.impersonation() + plain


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
        return self._filled(merged, name, namespace or "default", cluster, user)

    def _renewed(self, before: Choice) -> Choice:
        now = self._filled(
            self._merged(), before.context, before.namespace, before.cluster_name, before.user_name
        )
        # Its credentials may then be another cluster's too, so they are not taken either.
        if now.cluster.server != before.cluster.server:
            cause = f"the cluster {now.cluster_name} now has another server"
            raise self._refusal(cause, "restart runwake to go there")
        if before.user != User() and now.user == User():
            raise self._refusal(f"the user {now.user_name} is gone", "put it back")
        return now

    def _filled(
        self, merged: _Merged, context: str, namespace: str, cluster_name: str, user_name: str
    ) -> Choice:
        if not merged.clusters.get(cluster_name, {}).get("server"):
            cause = f"it has no server for the context {context}, whose cluster is {cluster_name!r}"
            raise self._refusal(cause, SET_IT)
        if user_name and user_name not in merged.users:
            raise self._refusal(
                f"it has no user named {user_name}", f"correct the context {context}"
            )
        cluster = self._entry(Cluster, cluster_name, merged.clusters[cluster_name])
        user = self._entry(User, user_name, merged.users.get(user_name, {}))
        if cluster.is_exposed and (user.has_credentials or user.exec):
            cause = f"the credentials of the user {user_name} would go unencrypted to its server"
            raise self._refusal(cause, "use https://")
        return Choice(context, namespace, cluster_name, user_name, cluster, user)

    def _entry(self, kind: type[T], name: str, fields: Fields) -> T:
        try:
            return read_entry(fields, kind)
        except ValueError as error:
            cause, way_out = f"in the {kind.__name__.lower()} {name}, {error}", "correct that entry"
            if fields.get("auth-provider"):
                way_out = "use an exec plugin instead, such as kubelogin or gke-gcloud-auth-plugin"
            raise self._refusal(cause, way_out) from None

    def _merged(self) -> _Merged:
        merged, found = _Merged(), False
        for path in map(_at_home, filter(None, self._files)):
            try:
                content = path.read_bytes()
                # Like kubectl's reader, this one takes UTF-16, and JSON that has tabs.
                document = next(yaml.load_all(content, yaml.CSafeLoader), None)
                file = msgspec.convert(document or {}, _File)
            except FileNotFoundError:
                continue
            except yaml.YAMLError as error:
                raise self._refusal(yaml_fault(path.name, content, error), "correct it") from None
            except (OSError, ValueError) as error:
                cause = f"{path.name} can't be read ({getattr(error, 'strerror', error)})"
                raise self._refusal(cause, f"correct it, or {SET_IT}") from None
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
