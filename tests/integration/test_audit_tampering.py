"""No change by hand escapes an audit, in any table that the log decides."""

from datetime import timedelta
from random import Random

import msgspec
import pytest

from runwake_processor.audit.tables import PRUNED, SUMMARIES, TABLES
from runwake_schemas import partition_for, record_key
from tests.support.auditing import audit, named, remove_run
from tests.support.log import Log
from tests.support.made_events import NOW, act, claim, gap, pod, report, run, schedule
from tests.support.offline import events_of, recording
from tests.support.recorded_log import publish, recorded_events
from tests.support.services import Pipeline

NESTED = "jobset/worker-oom-killed"
DECIDED = {table.name: table for table in (*TABLES, SUMMARIES)}
NOT_FROM_THE_LOG = {"runwake_schema_version", "offsets", "origin", "unexplained"}
THE_FEED = {"outbox", "outbox_pruned", "relayed"}
EXPLAINED = {
    "top_uid": "NULL WHERE top_uid IS NOT NULL",
    "family_task_counts": "'{}' WHERE name = 'gone'",
    "cause": """cause || '{"summary": "all is well"}' WHERE state = 'failed'""",
    "cause_reason": "'oom' WHERE name = 'live'",
}
OTHER_VALUE = {
    "text": "coalesce({0}, '') || 'x'",
    "boolean": "NOT {0}",
    "integer": "coalesce({0}, 0) + 1000",
    "bigint": "{0} + 1000",
    "double precision": "coalesce({0}, 0) * 1.000001 + 0.000001",
    "timestamp with time zone": "coalesce({0}, now()) + interval '1 microsecond'",
    "jsonb": """CASE jsonb_typeof({0}) WHEN 'array' THEN {0} || '["x"]'
        ELSE coalesce({0}, '{{}}') || '{{"x": 1}}' END""",
    "uuid": "gen_random_uuid()",
    "bytea": "coalesce(set_byte({0}, 2, get_byte({0}, 2) # 1), 'x')",
    "text[]": "{0} || 'x'::text",
    "double precision[]": "{0} || 1.5::float8",
}


@pytest.fixture(scope="module")
def folded(stack):
    own = [
        run("gone"),
        pod("gone"),
        act("gone"),
        run("live", "ADDED"),
        report(1),
        gap(2, "why", 95),
    ]
    own += [make(action, action) for make in (claim, schedule) for action in ("ADDED", "DELETED")]
    nested = events_of(recording(NESTED))
    with Pipeline(stack, start=False) as pipeline:
        publish(Log(pipeline).kafka, [*own, *recorded_events()[:400], *nested])
        Log(pipeline).append(b"not an event")
        pipeline.cli("replay", check=True)
        pipeline.query("CREATE SCHEMA saved")
        for table in (*DECIDED, "pruned", "origin"):
            pipeline.query(f"CREATE TABLE saved.{table} AS TABLE {table}")
        yield pipeline


def restore(pipeline):
    steps = (
        f"DELETE FROM {table}; INSERT INTO {table} TABLE saved.{table};"
        for table in (*DECIDED, "pruned", "origin")
    )
    pipeline.query(f"DO $$ BEGIN {' '.join(steps)} END $$")


@pytest.fixture
def record(folded):
    yield folded
    restore(folded)


def columns_of(record, table):
    return {
        row["name"]: row["type"]
        for row in record.query(
            "SELECT quote_ident(attname) AS name, format_type(atttypid, NULL) AS type "
            "FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 "
            "AND attname <> 'recorded_at' ORDER BY attnum",
            table,
        )
    }


def tamper(record, random, table, how, column=None):
    """Changes, adds or removes one row, and returns a value of its key that must be named."""
    key, columns = DECIDED[table].key, columns_of(record, table)
    rows = record.query(
        f"SELECT ctid::text, {key[0]} AS owner FROM {table} ORDER BY {', '.join(key)}"
    )
    row = random.choice(rows)
    where = f"WHERE ctid = '{row['ctid']}'"
    column = column or random.choice(key if how == "add" else sorted(columns.keys() - EXPLAINED))
    other = OTHER_VALUE[columns[column]].format(column)
    if how == "remove":
        record.query(f"DELETE FROM {table} {where}")
    elif how == "change":
        record.query(f"UPDATE {table} SET {column} = {other} {where}")
    else:
        values = ", ".join(other if name == column else name for name in columns)
        record.query(
            f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM {table} {where}"
        )
    return str(row["owner"])


def is_named(differences, table, owner):
    return any(
        each.table == table and owner in f"{each.run_uid} {each.row}" for each in differences
    )


def test_every_table_is_compared_or_known_not_to_come_from_the_log(record):
    tables = record.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    expected = {*DECIDED, PRUNED.name, *NOT_FROM_THE_LOG, *THE_FEED}
    assert {row["tablename"] for row in tables} == expected
    assert record.query("SELECT FROM runs WHERE top_uid IS NOT NULL")
    summary, differences = audit(record)
    assert (differences, summary.unchecked, summary.unexplained) == ([], {}, 0)
    assert summary.runs == len(record.query("SELECT FROM runs"))


@pytest.mark.parametrize("seed", range(9))
def test_one_row_that_is_changed_added_or_removed_is_named(record, seed):
    """One in each table at a time, so that nine audits judge a hundred."""
    random, how = Random(seed), ("change", "add", "remove", "change")[seed % 4]
    # A summary is worked out from the other tables, so it can't be judged beside their changes.
    tables = ["run_summaries"] if seed < 3 else [table.name for table in TABLES]
    touched = {table: tamper(record, random, table, how) for table in tables}
    _, differences = audit(record)
    assert [
        table for table, owner in touched.items() if not is_named(differences, table, owner)
    ] == []


def test_a_dead_letters_cause_is_compared(record):
    record.query("UPDATE dead_letters SET cause = 'harmless'")
    assert [(each.table, each.field) for each in audit(record)[1]] == [("dead_letters", "cause")]


def test_the_explainers_columns_are_compared(record):
    for column, change in EXPLAINED.items():
        record.query(f"UPDATE runs SET {column} = {change}")
    assert {each.field for each in audit(record)[1] if each.table == "runs"} == set(EXPLAINED)


def test_facts_are_compared_by_what_they_say(record):
    [row] = record.query("SELECT facts FROM runs WHERE uid = 'live'")
    facts = msgspec.msgpack.decode(row["facts"])
    for stored, expected in [
        (dict(reversed(facts.items())), []),
        (facts | {"sequence": 77}, [{"sequence": 77}]),
        (facts | {"fold_version": 0}, [{"fold_version": 0}]),
    ]:
        record.query(
            "UPDATE runs SET facts = $1 WHERE uid = 'live'", msgspec.msgpack.encode(stored)
        )
        assert [each.live for each in audit(record)[1]] == expected


@pytest.mark.parametrize(
    ("uid", "pruned_before", "passes"),
    [
        ("gone", None, False),
        ("gone", NOW - timedelta(days=101), False),
        ("gone", NOW - timedelta(days=90), True),
        ("live", NOW + timedelta(days=1), False),
    ],
)
def test_a_removed_run_passes_only_if_retention_could_have_removed_it(
    record, uid, pruned_before, passes
):
    record.query("UPDATE origin SET pruned_before = $1", pruned_before)
    remove_run(record, uid, listed=True)
    expected = set() if passes else {("pruned", uid, "row")}
    assert named(audit(record)[1]) == named(audit(record, runs=[uid])[1]) == expected


def test_listing_a_run_as_removed_hides_no_change_to_it(record):
    record.query("UPDATE origin SET pruned_before = now()")
    record.query("INSERT INTO pruned VALUES ('gone', 'own'), ('live', 'own'), ('never', 'own')")
    record.query("UPDATE runs SET message = 'edited' WHERE uid = 'gone'")
    assert named(audit(record)[1]) == {("pruned", uid, "row") for uid in ("gone", "live", "never")}


def test_a_database_with_only_some_partitions_is_not_equal(stack):
    with Pipeline(stack, start=False) as pipeline:
        kafka = Log(pipeline).kafka
        publish(
            kafka,
            [run(f"run-{number}", time=NOW + timedelta(seconds=number)) for number in range(30)],
        )
        pipeline.cli("replay", "--until", (NOW + timedelta(seconds=19.5)).isoformat(), check=True)
        summary, differences = audit(pipeline)
        assert (differences, summary.incomplete, summary.runs) == ([], None, 20)
        assert summary.holds_until == NOW + timedelta(seconds=20)
        assert summary.behind_offsets >= 10

        for row in pipeline.query("SELECT uid FROM runs"):
            if partition_for(record_key("own", row["uid"]), 6) == 2:
                remove_run(pipeline, row["uid"])
        pipeline.query("DELETE FROM offsets WHERE partition = 2")
        done = pipeline.cli("audit")
    assert done.returncode == 2
    assert "partition 2 is not folded" in done.stderr
