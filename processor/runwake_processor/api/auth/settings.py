"""How callers prove who they are. A setting that would be unsafe stops the start."""

import ipaddress
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.secret import Secret

SHORTEST_TOKEN = 16


@dataclass(frozen=True, kw_only=True)
class OidcSettings:
    """kube-apiserver's --oidc-* options, with their defaults."""

    issuer_url: str = ""
    client_ids: Sequence[str] = ()
    ca_file: Path | None = None
    username_claim: str = "sub"
    username_prefix: str | None = None
    groups_claim: str | None = None
    groups_prefix: str = ""
    required_claims: Sequence[str] = ()

    def __post_init__(self) -> None:
        url = self.issuer_url
        if url and not (is_protected(url) and re.fullmatch(r"[^\s?#]+", url)):
            raise UserError("--oidc-issuer-url must look like https://host/path")
        required = self.required()
        if not all((*required, *required.values())) or len(required) < len(self.required_claims):
            raise UserError("--oidc-required-claim takes each claim once, as CLAIM=VALUE")
        if self.ca_file:
            self.trust()

    def trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except ssl.SSLError:
            raise OutageError("--oidc-ca-file", "it holds no PEM certificate in UTF-8") from None
        except OSError as error:
            raise OutageError("--oidc-ca-file", error.strerror or error) from None

    def required(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in self.required_claims)
        return {claim: value for claim, _, value in pairs}

    def prefix_of_users(self) -> str:
        if self.username_prefix:
            return "" if self.username_prefix == "-" else self.username_prefix
        return "" if self.username_claim == "email" else f"{self.issuer_url}#"


@dataclass(frozen=True, kw_only=True)
class AccessSettings:
    """`clusters` holds NAME or NAME=CONTEXT for each cluster that reviews its own tokens."""

    token: Secret | None = None
    clusters: Sequence[str] = ()
    kubeconfig: Path | None = None
    resource: str = "pods"
    audience: str | None = None
    oidc: OidcSettings = field(default_factory=OidcSettings)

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
        needed = (self.oidc.issuer_url, self.oidc.client_ids, self.clusters)
        if self.oidc != OidcSettings() and not all(needed):
            raise UserError(
                "company sign-in needs --oidc-issuer-url, --oidc-client-id and --auth-kubernetes"
            )

    @property
    def authenticates(self) -> bool:
        return bool(self.token or self.clusters)

    def contexts(self) -> dict[str, str | None]:
        """None stands for the pod's own account, or else the kubeconfig's current context."""
        pairs = (cluster.partition("=") for cluster in self.clusters)
        return {name: context or None for name, _, context in pairs}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_protected(url: str) -> bool:
    """Whether nobody on the network can answer in its place."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    if not parts.hostname or "@" in parts.netloc:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
