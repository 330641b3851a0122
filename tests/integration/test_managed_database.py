"""PostgreSQL as a provider runs it: verified TLS, a pooler, and no superuser."""

import asyncio
import json
import socket
import sys

import pytest

from runwake.doctor import examine
from runwake.doctor.database import check_database
from runwake.local.postgres import POSTGRESQL
from runwake_processor.store import libpq
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import grant, is_current, migrate
from runwake_processor.store.session import open_session
from runwake_runtime.errors import UserError
from runwake_runtime.secret import Secret
from tests.support.programs import run
from tests.support.secured import SecuredPostgres, certificate
from tests.support.services import run_cli
from tests.support.stack import query, unique_name


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with SecuredPostgres(tmp_path_factory.mktemp("database")).running() as postgres:
        yield postgres


async def role_of(database):
    async with open_session(database) as session:
        return await session.value("SELECT current_user")


def doctors_verdict(url, schema):
    return asyncio.run(examine({"": lambda: check_database(Database(url, schema))}))[""][-1]


def test_one_role_migrates_and_another_may_only_use_the_tables(postgres):
    schema, app = unique_name(), postgres.url("app")
    postgres.execute(f"CREATE SCHEMA {schema} AUTHORIZATION owner")
    refused = run_cli("migrate", "--database-url", app, "--database-schema", schema)
    [line] = refused.stderr.splitlines()
    assert "permission denied" in line and "runwake migrate --grant-to" in line
    verdict = doctors_verdict(app, schema)
    assert verdict.verdict == "failed" and "runwake migrate" in verdict.fix

    flags = ["--database-url", postgres.url("owner"), "--database-schema", schema]
    done = run_cli("migrate", *flags, "--grant-to", "app")
    assert done.returncode == 0, done.stderr
    assert doctors_verdict(app, schema).verdict == "ok"
    direct = postgres.url("app", pooled=False)
    query(postgres.url("owner", pooled=False), f"CREATE TABLE {schema}.later (id serial)")
    assert query(direct, f"INSERT INTO {schema}.later DEFAULT VALUES RETURNING id") == [{"id": 1}]
    for forbidden in ("DROP TABLE {}.runs", "DELETE FROM {}.runwake_schema_version"):
        with pytest.raises(Exception, match=r"must be owner|permission denied"):
            query(direct, forbidden.format(schema))

    postgres.execute(f"REVOKE DELETE ON {schema}.tasks FROM app")
    assert doctors_verdict(app, schema).finding == "may not read and write tasks"


async def test_only_the_owner_grants_and_only_to_a_role_that_exists(postgres):
    owner = Database(postgres.url("owner"), unique_name())
    await migrate(owner)
    with pytest.raises(UserError, match="has no role"):
        await grant(owner, 'no "such" role')
    await grant(owner, "app")
    with pytest.raises(UserError, match="only the role that owns"):
        await grant(Database(postgres.url("app"), owner.schema), "app")


async def test_migrators_that_start_together_behind_the_pooler_all_succeed(postgres):
    schema = unique_name()
    flags = ["--database-url", postgres.url("owner"), "--database-schema", schema]
    runs = await asyncio.gather(*(asyncio.to_thread(run_cli, "migrate", *flags) for _ in range(3)))
    assert [done.stderr for done in runs] == [""] * 3
    assert await is_current(Database(postgres.url("owner"), schema))


async def test_a_newer_schema_is_refused(postgres):
    database = Database(postgres.url("owner"), unique_name())
    await migrate(database)
    postgres.execute(f"UPDATE {database.schema}.runwake_schema_version SET version_num = '9999'")
    with pytest.raises(UserError, match=r"newer than this runwake.*upgrade runwake"):
        await migrate(database)


async def test_more_clients_than_server_connections_share_the_pooler(postgres):
    async def use(pool, number):
        for _ in range(10):
            assert await pool.fetchval("SELECT $1::int[]", [number]) == [number]
        async with pool.acquire() as connection, connection.transaction():
            assert [row[0] async for row in connection.cursor("SELECT $1::int", number)] == [number]

    async with Database(postgres.url("app")).pool(8) as pool:
        await asyncio.gather(*(use(pool, number) for number in range(8)))


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pooled"])
async def test_each_failure_to_connect_names_its_cause_and_its_fix(postgres, tmp_path, pooled):
    url, password = postgres.url("app", pooled=pooled), postgres.passwords["app"]
    stranger = certificate(tmp_path, "stranger")
    for wrong, cause, fix in (
        (url.replace(password, "not-the-password"), "authentication failed", "password"),
        (postgres.url("app", pooled=pooled, password=False), "password", "PASSWORD_FILE"),
        (postgres.url("app", pooled=pooled, authority=stranger.file), "not accepted", "sslroot"),
        (postgres.url("app", pooled=pooled, authority=tmp_path / "no"), "No such file", "sslroot"),
        (url.replace("127.0.0.1", "localhost"), "Hostname mismatch", "host name"),
        (url.replace("verify-full", "verify"), "sslmode", "sslmode"),
    ):
        with pytest.raises(UserError) as caught:
            await role_of(Database(wrong))
        said = str(caught.value)
        assert cause in said and fix in said.rpartition("; ")[2], said
        assert password not in said and "not-the-password" not in said


async def test_rotated_url_and_password_files_are_read_at_the_next_connection(postgres, tmp_path):
    url, password = tmp_path / "url", tmp_path / "password"

    def become(role):
        url.write_text(postgres.url(role, password=False) + "\r\n")
        password.write_text(postgres.passwords[role] + "\n")

    become("app")
    files = Secret("URL", file=url), Secret("PASSWORD", file=password)
    database = Database(files[0].read(), "public", *files)
    async with database.pool(1) as pool:
        assert await role_of(database) == await pool.fetchval("SELECT current_user") == "app"
        become("owner")
        await pool.expire_connections()
        assert await role_of(database) == await pool.fetchval("SELECT current_user") == "owner"


SESSION = (
    "SELECT concat_ws(' ', current_user, current_database(), ssl, current_setting('work_mem')) "
    "FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
)


@pytest.mark.parametrize(
    "parameters",
    [
        "connect_timeout=10&channel_binding=prefer&gssencmode=disable&sslsni=1",
        "connect_timeout=0&keepalives=0&sslcompression=0&target_session_attrs=read-write",
        "sslmode=disable&options=-c%20work_mem%3D7MB&client_encoding=UTF8",
        "user=owner&password={owner}&dbname=postgres&ssl=true",
        "sslrootcert=system",
    ],
)
async def test_a_url_gives_the_session_that_psql_gets(postgres, parameters, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(postgres.authority.file))
    plain = postgres.url("app", pooled=False).partition("?")[0]
    url = f"{plain}?{parameters.format_map(postgres.passwords)}"
    by_psql = run(POSTGRESQL.program("psql"), "-XAtw", "-c", SESSION, url).stdout.strip()
    async with Database(url).pool(1) as pool:
        assert await pool.fetchval(SESSION) == by_psql


async def test_the_systems_authorities_are_really_checked(postgres, tmp_path, monkeypatch):
    plain = postgres.url("app", pooled=False).partition("?")[0]
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate(tmp_path, "stranger").file))
    with pytest.raises(UserError, match="its certificate was not accepted"):
        await role_of(Database(f"{plain}?sslrootcert=system"))


async def test_keepalives_reach_the_socket_even_behind_the_pooler(postgres):
    url = postgres.url("app") + "&keepalives=1&keepalives_idle=41&tcp_user_timeout=42000"
    connection = await Database(url).open()
    own = connection._transport.get_extra_info("socket")
    assert own.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    assert own.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 41
    assert own.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 42000
    await connection.close()


def test_every_parameter_and_variable_of_libpq_is_accounted_for():
    program = """
import ctypes, json, sys
class Option(ctypes.Structure):
    _fields_ = [(f"text{n}", ctypes.c_char_p) for n in range(6)] + [("size", ctypes.c_int)]
defaults = ctypes.CDLL(sys.argv[1]).PQconndefaults
defaults.restype, found = ctypes.POINTER(Option), {}
for option in defaults():
    if not option.text0:
        break
    found[option.text0.decode()] = option.text1 and option.text1.decode()
print(json.dumps(found))
"""
    library = POSTGRESQL.install() / "lib" / "libpq.so.5"
    found = json.loads(run(sys.executable, "-c", program, library).stdout)
    assert found == {name: libpq.VARIABLES.get(name) for name in libpq.KNOWN}
