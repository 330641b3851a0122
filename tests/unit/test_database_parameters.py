"""A database URL means what it means to psql, or is refused by name. Nothing here connects."""

import pytest

from runwake_processor.store.database import Database
from runwake_processor.store.libpq import complete, read_url
from runwake_runtime.errors import UserError


@pytest.mark.parametrize(
    ("url", "meant"),
    [
        ("postgres://", {}),
        ("postgres://:5433/d%20b", {"port": "5433", "dbname": "d b"}),
        (
            "postgres://a@h:1/d?user=b@c&host=/s&dbname=e",
            {"user": "b@c", "host": "/s", "port": "1", "dbname": "e"},
        ),
        ("postgres://%2Ftmp%2FSockets", {"host": "/tmp/Sockets"}),
        ("postgres://[::1]:1,b", {"host": "::1,b", "port": "1,"}),
        ("postgres://?password=a+b%26&", {"password": "a+b&"}),
        ("postgres://?ssl=true", {"sslmode": "require"}),
    ],
)
def test_a_url_is_read_as_libpq_reads_it(url, meant):
    assert read_url(url) == meant


@pytest.mark.parametrize(
    ("query", "environment", "said"),
    [
        ("channel_binding=require", {}, "channel_binding=require, which runwake does not support"),
        ("gssencmode=require", {}, "gssencmode=require"),
        ("require_auth=scram-sha-256", {}, "require_auth, which"),
        ("hostaddr=127.0.0.1", {}, "put the address in host"),
        ("sslcertmode=disable", {}, "sslcertmode=disable"),
        ("sslcrldir=/crl", {}, "sslcrldir"),
        ("oauth_client_secret=hunter2", {}, "oauth_client_secret"),
        ("sslmod=require", {}, "did you mean sslmode?"),
        ("search_path=a", {}, "in `options`"),
        ("sslmode=", {}, "an empty sslmode"),
        ("connect_timeout=5s", {}, "connect_timeout to '5s'"),
        ("sslrootcert=ca.crt", {}, "sslrootcert, which sslmode=prefer does not enforce"),
        ("sslrootcert=system&sslmode=require", {}, "sslmode=require does not enforce"),
        ("service=absent", {"PGSERVICEFILE": "/nonexistent"}, "service 'absent'"),
        ("", {"PGCHANNELBINDING": "require"}, "PGCHANNELBINDING sets channel_binding=require"),
        ("", {"PGREQUIREPEER": "postgres"}, "PGREQUIREPEER sets requirepeer"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(query, environment, said):
    with pytest.raises(UserError) as refused:
        complete(read_url(f"postgresql://me:hunter2@db/name?{query}"), environment)
    assert said in str(refused.value) and "hunter2" not in str(refused.value)


def test_the_url_outranks_its_service_and_that_the_environment(tmp_path):
    file = tmp_path / "services"
    file.write_text("[good]\nuser=b\nport=2\npassword=100%\n[strict]\ngssencmode=require\n")
    environment = {"PGSERVICEFILE": str(file), "PGPORT": "3", "PGREQUIRESSL": "1"}

    found = complete({"user": "a", "service": "good"}, environment)
    assert [found[key] for key in ("user", "port", "password", "sslmode")] == [
        "a",
        "2",
        "100%",
        "require",
    ]
    with pytest.raises(UserError, match="the service strict sets gssencmode=require"):
        complete({}, environment | {"PGSERVICE": "strict"})


def test_messages_name_the_server_that_is_used():
    assert str(Database("postgres://me:hunter2@a:1/d?host=b")) == "PostgreSQL at b:1/d"
