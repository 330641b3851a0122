"""The audit's three verdicts, beside a running processor."""

import json
import threading
from contextlib import contextmanager
from itertools import count
from urllib.parse import urlsplit

import pytest

from runwake_processor.audit.scratch_tables import make_twins, snapshot_of
from runwake_processor.store.database import Database
from runwake_schemas import Coverage, CoverageEvent, Gap, source_of
from tests.support.log import Log
from tests.support.proxy import Proxy
from tests.support.recorded_log import START, caught_up, publish, recorded_events
from tests.support.secured import SecuredPostgres
from tests.support.services import Pipeline, run_cli
from tests.support.stack import unique_name
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def live(stack):
    with Pipeline(stack, start=False) as pipeline:
        publish(Log(pipeline).kafka, recorded_events())
        pipeline.processor.start()
        caught_up(pipeline)
        yield pipeline


@contextmanager
def changed_by_hand(live, table, statement):
    """Applies the statement to one run's rows, and yields that run's uid."""
    uid = live.query("SELECT min(run_uid) FROM pods WHERE task_id IS NOT NULL")[0]["min"]
    where = f"WHERE {'uid' if table == 'runs' else 'run_uid'} = '{uid}'"
    live.query(f"CREATE TABLE saved AS SELECT * FROM {table} {where}")
    live.query(f"{statement} {where}")
    try:
        yield uid
    finally:
        live.query(f"DELETE FROM {table} {where}")
        live.query(f"INSERT INTO {table} TABLE saved")
        live.query("DROP TABLE saved")


@pytest.mark.parametrize(
    ("table", "statement", "field", "value"),
    [
        ("runs", "UPDATE runs SET state = 'suspended'", "state", "suspended"),
        ("tasks", "UPDATE tasks SET attempts = 77", "attempts", 77),
        ("pods", "UPDATE pods SET phase = NULL", "phase", None),
        ("history", "DELETE FROM history", "row", "missing"),
    ],
)
def test_a_change_by_hand_is_named(live, table, statement, field, value):
    with changed_by_hand(live, table, statement) as uid:
        audit = live.cli("audit", "-o", "json")
    report = json.loads(audit.stdout)
    assert (audit.returncode, report["verdict"]) == (1, "different")
    found = {(d["run_uid"], d["table"], d["field"], d["live"]) for d in report["differences"]}
    assert found == {(uid, table, field, value)}


def test_a_difference_stays_text_on_a_terminal(live):
    with changed_by_hand(live, "runs", r"UPDATE runs SET message = E'\x1b[2J\u009b\n[b]'") as uid:
        audit = live.cli("audit")
    assert audit.returncode == 1
    [line] = [line for line in audit.stdout.splitlines() if uid in line]
    assert line.isprintable()
    assert "message" in line
    assert "[b]" in line


def test_it_agrees_while_events_keep_coming(live):
    stop = threading.Event()

    def load():
        for number in count():
            publish(Log(live).kafka, recorded_events(f"load-{number}")[:200])
            if stop.wait(0.2):
                return

    loader = threading.Thread(target=load)
    loader.start()
    try:
        audits = [live.cli("audit", "-o", "json") for _ in range(2)]
    finally:
        stop.set()
        loader.join()
    assert [audit.returncode for audit in audits] == [0, 0], audits
    first, second = (json.loads(audit.stdout) for audit in audits)
    assert second["events"] > first["events"]


def test_gaps_and_unreadable_records_are_reported(live):
    gap = Gap(resource="pods", reason="expired", since=START, until=START)
    report = CoverageEvent(
        specversion="1.0",
        id="gap",
        source=source_of("test"),
        time=START,
        subject="test",
        action="MODIFIED",
        cluster="test",
        epoch=1,
        revision="1",
        data=Coverage(partitions=6, gap=gap),
    )
    publish(Log(live).kafka, [report])
    Log(live).append(b"not an event", partition=3)
    caught_up(live)
    audit = live.cli("audit")
    assert audit.returncode == 0
    assert "expired" in audit.stdout
    assert "partition 3" in audit.stdout


def test_a_role_that_can_only_read_is_enough(live):
    role, url = unique_name(), urlsplit(live.database_url)
    own_url = url._replace(netloc=f"{role}:{role}@{url.hostname}:{url.port}").geturl()
    live.query(f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
    try:
        live.query(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
        assert live.cli("audit", "--database-url", own_url).returncode == 0
        live.query(f"REVOKE TEMPORARY ON DATABASE {url.path[1:]} FROM PUBLIC")
        refused = live.cli("audit", "--database-url", own_url)
        assert refused.returncode == 2
        assert f"GRANT TEMPORARY ON DATABASE {url.path[1:]} TO {role}" in refused.stderr
    finally:
        live.query(f"DROP OWNED BY {role}")
        live.query(f"DROP ROLE {role}")


def test_replay_and_audit_work_behind_pgbouncer_without_a_superuser(live, tmp_path):
    with SecuredPostgres(tmp_path).running() as postgres:
        schema = "--database-schema", "record"
        live.cli("replay", "--database-url", postgres.url("owner"), *schema, check=True)
        postgres.execute("GRANT USAGE ON SCHEMA record TO app")
        postgres.execute("GRANT SELECT ON ALL TABLES IN SCHEMA record TO app")
        audit = live.cli("audit", "--database-url", postgres.url("app"), *schema)
        assert audit.returncode == 0, audit.stderr
        assert not postgres.execute("SELECT FROM pg_class WHERE relpersistence = 't'")


async def test_a_client_that_vanishes_leaves_nothing_behind(live):
    open_transactions = (
        "SELECT FROM pg_locks WHERE pid = $1 UNION ALL SELECT FROM pg_class "
        "WHERE relpersistence = 't'"
    )
    with pytest.raises(LookupError):
        async with snapshot_of(Database(live.database_url)) as session:
            await make_twins(session)
            pid = session.connection.get_server_pid()
            assert live.query(open_transactions, pid)
            session.connection.terminate()
            raise LookupError
    eventually(lambda: not live.query(open_transactions, pid))


@pytest.mark.parametrize("setting", ["RUNWAKE_DATABASE_URL", "RUNWAKE_KAFKA_BOOTSTRAP_SERVERS"])
def test_an_outage_is_no_difference(live, setting):
    port = live.env[setting].rpartition(":")[2].partition("/")[0]
    with Proxy(int(port)) as proxy:
        proxy.cut(refuse=True)
        env = live.env | {setting: live.env[setting].replace(f":{port}", f":{proxy.port}")}
        audit = run_cli("audit", "-o", "json", env=env)
    assert (audit.returncode, json.loads(audit.stdout)["verdict"]) == (2, "unknown")
    assert "can't use" in audit.stderr


def test_it_cannot_tell_once_the_beginning_of_the_log_is_gone(stack):
    with Pipeline(stack, start=False) as pipeline:
        publish(Log(pipeline).kafka, recorded_events()[:100])
        assert pipeline.cli("audit").returncode == 2
        pipeline.cli("replay", check=True)
        assert pipeline.cli("audit").returncode == 0
        Log(pipeline).expire()
        audit = pipeline.cli("audit")
    assert (audit.returncode, audit.stdout) == (2, "")
    assert "has expired" in audit.stderr
