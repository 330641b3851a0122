"""TLS and SASL for every Kafka client, from RUNWAKE_KAFKA_*. Brokers are always verified."""

import functools
import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.kafka.oauth import ClientCredentials, Tokens
from runwake_runtime.secret import Secret

PROTOCOL = "RUNWAKE_KAFKA_SECURITY_PROTOCOL"
CA_FILE = "RUNWAKE_KAFKA_SSL_CA_FILE"
CERT_FILE = "RUNWAKE_KAFKA_SSL_CERT_FILE"
KEY_FILE = "RUNWAKE_KAFKA_SSL_KEY_FILE"
KEY_PASSWORD = "RUNWAKE_KAFKA_SSL_KEY_PASSWORD"
MECHANISM = "RUNWAKE_KAFKA_SASL_MECHANISM"
USERNAME = "RUNWAKE_KAFKA_SASL_USERNAME"
PASSWORD = "RUNWAKE_KAFKA_SASL_PASSWORD"
TOKEN = "RUNWAKE_KAFKA_OAUTH_TOKEN"
TOKEN_URL = "RUNWAKE_KAFKA_OAUTH_TOKEN_URL"
CLIENT_ID = "RUNWAKE_KAFKA_OAUTH_CLIENT_ID"
CLIENT_SECRET = "RUNWAKE_KAFKA_OAUTH_CLIENT_SECRET"
SCOPE = "RUNWAKE_KAFKA_OAUTH_SCOPE"
EXTENSIONS = "RUNWAKE_KAFKA_OAUTH_EXTENSIONS"

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")


@dataclass(frozen=True)
class Tls:
    """Without `ca_file`, the system's authorities are trusted."""

    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: Secret | None = None

    def context(self) -> ssl.SSLContext:
        """For the files as they are now."""
        files = {CA_FILE: self.ca_file, CERT_FILE: self.cert_file, KEY_FILE: self.key_file}
        contents = []
        for setting, file in files.items():
            try:
                contents.append(Path(file).read_bytes() if file else b"")
            except OSError as error:
                # The key itself may have been given in place of its file.
                raise OutageError(
                    f"the file that {setting} names", error.strerror or error
                ) from error
        password = self.key_password.read() if self.key_password else ""
        return _context(self, password, hash(tuple(contents)))


@functools.lru_cache(maxsize=4)
def _context(tls: Tls, password: str, _version: int) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if tls.ca_file:
            context.load_verify_locations(tls.ca_file)
        else:
            context.load_default_certs()
    except OSError as error:
        raise OutageError(f"{CA_FILE} ({tls.ca_file})", "it holds no PEM certificate") from error
    try:
        if tls.cert_file:
            # Given no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(tls.cert_file, tls.key_file, lambda: password)
    except OSError as error:
        raise OutageError(
            f"{CERT_FILE} ({tls.cert_file})",
            f"it must be a PEM certificate, with its own key in {KEY_FILE} and, if that is "
            f"encrypted, the password in {KEY_PASSWORD}",
        ) from error
    return context


@dataclass(frozen=True)
class Security:
    tls: Tls | None = None
    mechanism: str | None = None
    username: Secret | None = None
    password: Secret | None = None
    tokens: Tokens | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        """Credentials travel under TLS unless the protocol is set to say otherwise."""
        protocol = _choice(environment, PROTOCOL, PROTOCOLS)
        mechanism = _choice(environment, MECHANISM, MECHANISMS)
        username, password = Secret.find(USERNAME, environment), Secret.find(PASSWORD, environment)
        tokens, tls = _tokens(environment), _tls(environment)
        if tokens and not mechanism:
            mechanism = "OAUTHBEARER"
        if not mechanism and (username or password or (protocol or "").startswith("SASL")):
            raise UserError(f"set {MECHANISM} to one of {', '.join(MECHANISMS)}")
        if mechanism == "OAUTHBEARER" and not tokens:
            raise UserError(f"OAUTHBEARER needs {TOKEN}_FILE or {TOKEN_URL}")
        if mechanism not in (None, "OAUTHBEARER") and not (username and password):
            raise UserError(f"{mechanism} needs {USERNAME}, and {PASSWORD} or {PASSWORD}_FILE")
        if protocol and mechanism and not protocol.startswith("SASL"):
            raise UserError(f"{PROTOCOL} is {protocol}, which would not log in; use SASL_SSL")
        if protocol and tls and not protocol.endswith("SSL"):
            raise UserError(
                f"{PROTOCOL} is {protocol}, which would not use the certificates; "
                f"use {protocol.replace('PLAINTEXT', 'SSL')}"
            )
        if protocol.endswith("SSL") if protocol else mechanism:
            tls = tls or Tls()
        security = cls(tls, mechanism, username, password, tokens)
        security.options()
        return security

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.mechanism else "") + ("SSL" if self.tls else "PLAINTEXT")

    def options(self) -> dict[str, Any]:
        """aiokafka's arguments, from the files as they are now."""
        return {
            "security_protocol": self.protocol,
            "ssl_context": self.tls.context() if self.tls else None,
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.username.read() if self.username else None,
            "sasl_plain_password": self.password.read() if self.password else None,
            "sasl_oauth_token_provider": self.tokens,
        }


def _choice(environment: Mapping[str, str], name: str, choices: tuple[str, ...]) -> str | None:
    value = environment.get(name, "").strip().upper()
    if value and value not in choices:
        raise UserError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value or None


def _tls(environment: Mapping[str, str]) -> Tls | None:
    ca, cert, key = (environment.get(name) or None for name in (CA_FILE, CERT_FILE, KEY_FILE))
    if key and not cert:
        raise UserError(f"{KEY_FILE} needs its certificate in {CERT_FILE}")
    return Tls(ca, cert, key, Secret.find(KEY_PASSWORD, environment)) if ca or cert else None


def _tokens(environment: Mapping[str, str]) -> Tokens | None:
    token, url = Secret.find(TOKEN, environment), environment.get(TOKEN_URL)
    extensions = environment.get(EXTENSIONS, "")
    if token and url:
        raise UserError(f"set {token.setting} or {TOKEN_URL}, not both")
    if not url:
        return Tokens(token, extensions) if token else None
    client_id, secret = environment.get(CLIENT_ID), Secret.find(CLIENT_SECRET, environment)
    if not (client_id and secret):
        raise UserError(
            f"{TOKEN_URL} needs {CLIENT_ID}, and {CLIENT_SECRET} or {CLIENT_SECRET}_FILE"
        )
    return Tokens(ClientCredentials(url, client_id, secret, environment.get(SCOPE, "")), extensions)
