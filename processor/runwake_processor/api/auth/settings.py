"""How callers prove who they are. A setting that would be unsafe stops the start."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runwake_runtime.errors import UserError
from runwake_runtime.secret import Secret

SHORTEST_TOKEN = 16


@dataclass(frozen=True, kw_only=True)
class AccessSettings:
    """`clusters` holds NAME or NAME=CONTEXT for each cluster that reviews its own tokens."""

    token: Secret | None = None
    clusters: Sequence[str] = ()
    kubeconfig: Path | None = None
    resource: str = "pods"
    audience: str | None = None

    def __post_init__(self) -> None:
        if self.token and len(self.token.read().strip()) < SHORTEST_TOKEN:
            raise UserError(
                f"{self.token.setting} needs at least {SHORTEST_TOKEN} characters; "
                "make a token with `openssl rand -hex 24`"
            )
        contexts = self.contexts()
        if "" in contexts or not len(self.clusters) == len(contexts) == len({*contexts.values()}):
            raise UserError(
                "--auth-kubernetes takes each cluster once, as NAME or NAME=CONTEXT, "
                "and no two clusters may share a context"
            )

    @property
    def authenticates(self) -> bool:
        return bool(self.token or self.clusters)

    def contexts(self) -> dict[str, str | None]:
        """None stands for the pod's own account, or else the kubeconfig's current context."""
        pairs = (cluster.partition("=") for cluster in self.clusters)
        return {name: context or None for name, _, context in pairs}
