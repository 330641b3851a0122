"""Settings for Kafka and PostgreSQL are safe by default, and a wrong one is named."""

import pytest

from runwake_processor.store.database import Database
from runwake_runtime.errors import UserError
from runwake_runtime.kafka.client import Kafka
from runwake_runtime.kafka.security import Security
from runwake_runtime.secret import Secret

LOGIN = {"SASL_MECHANISM": "scram-sha-512", "SASL_USERNAME": "me", "SASL_PASSWORD": "hunter2"}
CLIENT = {"OAUTH_CLIENT_ID": "me", "OAUTH_CLIENT_SECRET": "hunter2"}


def security(settings):
    return Security.from_environment({f"RUNWAKE_KAFKA_{k}": v for k, v in settings.items()})


@pytest.mark.parametrize(
    ("settings", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"SECURITY_PROTOCOL": "", "SASL_PASSWORD_FILE": ""}, "PLAINTEXT"),
        ({"SECURITY_PROTOCOL": "ssl"}, "SSL"),
        (LOGIN, "SASL_SSL"),
        ({"OAUTH_TOKEN": "hunter2"}, "SASL_SSL"),
        (CLIENT | {"OAUTH_TOKEN_URL": "https://login.example/token"}, "SASL_SSL"),
        (LOGIN | {"SECURITY_PROTOCOL": "SASL_PLAINTEXT"}, "SASL_PLAINTEXT"),
    ],
)
def test_credentials_travel_under_tls_unless_told_otherwise(settings, protocol):
    assert security(settings).protocol == protocol
    assert "hunter2" not in repr(security(settings))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"SECURITY_PROTOCOL": "TLS"}, "must be one of PLAINTEXT"),
        ({"SASL_MECHANISM": "GSSAPI"}, "must be one of PLAIN,"),
        ({"SECURITY_PROTOCOL": "SASL_SSL"}, "set RUNWAKE_KAFKA_SASL_MECHANISM"),
        ({"SASL_PASSWORD": "hunter2"}, "set RUNWAKE_KAFKA_SASL_MECHANISM"),
        (LOGIN | {"SASL_PASSWORD": ""}, "SASL_PASSWORD_FILE"),
        (LOGIN | {"SASL_PASSWORD_FILE": "file"}, "not both"),
        (LOGIN | {"SECURITY_PROTOCOL": "SSL"}, "would not log in"),
        ({"SECURITY_PROTOCOL": "PLAINTEXT", "SSL_CA_FILE": "file"}, "would not use the cert"),
        ({"SSL_KEY_FILE": "file"}, "needs its certificate"),
        ({"SSL_CA_FILE": "/nonexistent"}, "CA_FILE names: No such file"),
        ({"SSL_CERT_FILE": __file__, "SSL_KEY_FILE": "hunter2"}, "KEY_FILE names: No such file"),
        ({"SSL_CA_FILE": __file__}, "holds no PEM certificate"),
        ({"SSL_CERT_FILE": __file__}, "must be a PEM certificate"),
        ({"SASL_MECHANISM": "OAUTHBEARER"}, "OAUTH_TOKEN_FILE or"),
        ({"OAUTH_TOKEN_URL": "https://login.example"}, "OAUTH_CLIENT_ID"),
        (CLIENT | {"OAUTH_TOKEN_URL": "http://login.example"}, "must look like https"),
        ({"OAUTH_TOKEN": "hunter2", "OAUTH_EXTENSIONS": "pool"}, "key=value"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_connecting(settings, said):
    with pytest.raises(UserError) as caught:
        security(settings)
    assert said in str(caught.value) and "hunter2" not in str(caught.value)


@pytest.mark.parametrize("servers", ["a:1", "a.b.:9092, c_d:9092", "[::1]:9092", "10.0.0.1:9092"])
def test_kafka_takes_host_names_and_addresses(servers):
    assert servers in str(Kafka(servers))


@pytest.mark.parametrize(
    "servers", ["a", "a:70000", "ssl://a:1", "a..b:1", "me:hunter2@a:1", "a:1,"]
)
def test_any_other_kafka_address_is_refused(servers):
    with pytest.raises(UserError, match="must be host:port") as caught:
        Kafka(servers)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("saved", [b"s3 cr", b"s3 cr\n", b"s3 cr\r\n\r\n", b"\xef\xbb\xbfs3 cr\n"])
def test_a_secret_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "secret").write_bytes(saved)
    assert Secret.find("X", {"X_FILE": str(tmp_path / "secret")}).read() == "s3 cr"


@pytest.mark.parametrize(
    ("saved", "said"),
    [
        (b"\n", "is empty"),
        ("hunter2".encode("utf-16"), "not UTF-8"),
        ("hunter2".encode("utf-16-le"), "not UTF-8"),
        (b"me\nhunter2\n", "one line"),
        (b"x" * 70_000, "larger than 64 KiB"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_secret_file_that_holds_no_secret_is_named(tmp_path, saved, said):
    (tmp_path / "secret").write_bytes(saved)
    with pytest.raises(UserError, match=f"X_FILE .*{said}"):
        Secret.find("X", {"X_FILE": str(tmp_path / "secret")})


@pytest.mark.parametrize(
    "url",
    [
        "host=db password=hunter2",
        "postgresql://me:hunter2@x@db/name",
        "postgresql://me:12/hunter2@db/name",
        "postgresql://me:12#hunter2@db/name",
        "postgresql://me:hunter2?x@db/name",
        "postgresql://me:hunter2@db/name?sslmode",
    ],
)
def test_a_malformed_database_url_is_refused_without_being_shown(url):
    with pytest.raises(UserError, match="percent-encoded") as caught:
        Database(url)
    assert "hunter2" not in str(caught.value)


def test_a_given_database_url_comes_before_the_file(tmp_path, monkeypatch):
    (tmp_path / "url").write_text("postgresql://file/name\n")
    monkeypatch.setenv("RUNWAKE_DATABASE_URL_FILE", str(tmp_path / "url"))
    assert Database.from_settings(None, "public").url == "postgresql://file/name"
    assert Database.from_settings("postgresql://flag/name", "public").url_file is None


def test_an_unknown_compression_is_refused(monkeypatch):
    monkeypatch.setenv("RUNWAKE_KAFKA_COMPRESSION", "zip")
    with pytest.raises(UserError, match="RUNWAKE_KAFKA_COMPRESSION must be one of zstd, gzip"):
        Kafka("a:1")
