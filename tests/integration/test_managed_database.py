"""PostgreSQL as a provider runs it: verified TLS, a pooler, and no superuser."""

import asyncio

import pytest

from runwake.doctor import examine
from runwake.doctor.database import check_database
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import grant, is_current, migrate
from runwake_processor.store.session import open_session
from runwake_runtime.errors import UserError
from runwake_runtime.secret import Secret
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
