"""What a watcher is told, checked before anything starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka

NAMESPACE_LIMIT = 200


def check_cluster_name(cluster: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", cluster):
        raise UserError(
            f"the cluster name {cluster!r} must be up to 63 letters, digits, '.', '_' and '-'"
        )


def check_namespace(namespace: str) -> None:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        raise UserError(f"{namespace!r} is not the name of a namespace")


def lease_home(chosen: str | None, own: str, watched: Sequence[str]) -> str:
    """An account in `default` that watches only some namespaces likely has rights only there."""
    return chosen or (min(watched) if own == "default" and watched else own)


@dataclass(frozen=True, kw_only=True)
class WatcherSettings:
    kafka: Kafka
    cluster: str
    listen: str
    kubeconfig: Path | None = None
    context: str | None = None
    namespaces: Sequence[str] = ()
    selector: str | None = None
    mappings: Sequence[Path] = ()
    termination_messages: bool = True
    leader_election: bool = True
    lease_namespace: str | None = None

    def __post_init__(self) -> None:
        check_cluster_name(self.cluster)
        if len(self.namespaces) > NAMESPACE_LIMIT:
            raise UserError(f"give at most {NAMESPACE_LIMIT} namespaces, or none to watch all")
        for namespace in (*self.namespaces, self.lease_namespace or "default"):
            check_namespace(namespace)
