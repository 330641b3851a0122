"""Every field of a kubeconfig's cluster and user. Any other, or a contradiction, is refused."""

from typing import Any, Literal, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct, field
from yarl import URL

from runwake_runtime.kubernetes.proxies import is_loopback

T = TypeVar("T")
Fields = dict[str, Any]


class Variable(Struct, forbid_unknown_fields=True):
    name: str
    value: str = ""


class Plugin(Struct, rename="camel", forbid_unknown_fields=True):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class Cluster(Struct, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    server: str
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Fields] = []

    def __post_init__(self) -> None:
        try:
            url = URL(self.server)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host or url.user or url.query_string:
            raise ValueError("server must look like https://host:port")
        _at_most_one(
            self, "certificate_authority", "certificate_authority_data", "insecure_skip_tls_verify"
        )

    @property
    def is_exposed(self) -> bool:
        """Whether others on the network could read what is sent to it."""
        url = URL(self.server)
        return url.scheme == "http" and not is_loopback(url.host or "")


class User(Struct, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    exec: Plugin | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    extensions: list[Fields] = []

    def __post_init__(self) -> None:
        self.token = self.token.strip()
        _at_most_one(self, "client_certificate", "client_certificate_data")
        _at_most_one(self, "client_key", "client_key_data")
        _at_most_one(self, "token", "username")
        _at_most_one(self, "token_file", "username")
        if self.has_certificate != bool(self.client_key or self.client_key_data):
            raise ValueError("client-certificate and client-key need each other")
        if bool(self.username) != bool(self.password):
            raise ValueError("username and password need each other")
        if self.impersonation() and not self.as_user:
            raise ValueError("as-uid, as-groups and as-user-extra need `as`")
        if not all(text.isprintable() for _, text in [("", self.token), *self.impersonation()]):
            raise ValueError("token, `as` and their like must each be one line of text")

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)

    @property
    def has_credentials(self) -> bool:
        """Without asking its plugin."""
        return bool(self.token or self.token_file or self.username or self.has_certificate)

    def impersonation(self) -> list[tuple[str, str]]:
        """The headers that make a request another user's."""
        values = {"User": [self.as_user], "Uid": [self.as_uid], "Group": self.as_groups}
        values |= {f"Extra-{quote(key, '')}": each for key, each in self.as_user_extra.items()}
        return [(f"Impersonate-{key}", each) for key in values for each in values[key] if each]


def read_entry(fields: Fields, kind: type[T]) -> T:
    """Raises ValueError with a cause that names the field, and quotes no secret."""
    # The client library would send its refresh token to an unverified issuer, and lose the one
    # that comes back, which also ends kubectl's login.
    if provider := fields.get("auth-provider"):
        name = provider.get("name") if isinstance(provider, dict) else ""
        raise ValueError(f"the auth-provider {name} is not supported")
    try:
        return msgspec.convert(_without_blanks(fields), kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`$.", "`")) from None


def _without_blanks(fields: Fields) -> Fields:
    """To kubectl, a field that is null or empty is one that is not there."""
    return {
        key: _without_blanks(value) if isinstance(value, dict) else value
        for key, value in fields.items()
        if value not in (None, "")
    }


def _at_most_one(entry: Struct, *names: str) -> None:
    fields = msgspec.structs.fields(entry)
    given = [
        each.encode_name for each in fields if each.name in names and getattr(entry, each.name)
    ]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} exclude each other")
