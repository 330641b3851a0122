"""What is asked for every pipeline or schedule must read its own runs, and not everybody's."""

import pytest

from runwake_processor.findings import Inquiry
from runwake_processor.findings.inquiry import SETTLING
from runwake_processor.query.paging import Paging
from runwake_processor.query.reader import Reader
from runwake_processor.query.runs import find_run, usual_duration
from runwake_processor.query.schedules import page_of_schedules
from runwake_processor.query.visibility import EVERYTHING
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import migrate
from runwake_processor.store.session import open_session

# Each of 100 teams has 100 runs of the common pipeline. One also has 10,000 of its own, from 50
# schedules.
RECORD = """
INSERT INTO runs (
    uid, cluster, namespace, name, engine, kind, state, attempt, labels, partial, task_counts,
    pipeline, owner_uid, created_at, finished_at, updated_at, facts
)
SELECT n, 'east', 'team-' || CASE WHEN n <= 10000 THEN n % 100 ELSE 7 END, 'run', 'job', 'Job',
    'succeeded', 1, '{}', false, '{}', CASE WHEN n <= 10000 THEN 'etl' ELSE 'own' END,
    CASE WHEN n > 10000 THEN 'schedule-' || n % 50 END,
    at, at + interval '1 s' * (60 + n % 100), at, repeat(md5(n::text), 25)::bytea
FROM generate_series(1, 20000) AS n, LATERAL (SELECT now() - interval '1 min' * n AS at) AS created;
INSERT INTO schedules (
    uid, cluster, namespace, name, timing, created_at, armed_at, deletion_inferred, facts
)
SELECT DISTINCT owner_uid, cluster, namespace, owner_uid, '{"crons": ["@hourly"]}'::jsonb,
    now() - interval '1 year', now() - interval '1 year', false, ''::bytea
FROM runs WHERE owner_uid IS NOT NULL;
INSERT INTO clusters
VALUES ('east', NULL, false, now(), '[{"resource": "pods", "status": "watching"}]', '');
ANALYZE
"""
ROWS_READ = """
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
WHERE relname = 'runs' OR relname LIKE 'runs_by_%'
"""


@pytest.fixture
async def session(database_url):
    database = Database(database_url)
    await migrate(database)
    async with open_session(database) as session:
        await session.execute(RECORD)
        async with session.transaction():
            yield session


@pytest.fixture
def reader(session):
    return Reader(session.connection, session.database, EVERYTHING)


async def with_rows_read(session, answering):
    before = await session.value(ROWS_READ)
    return await answering, await session.value(ROWS_READ) - before


async def test_the_runs_of_other_teams_with_the_same_pipeline_name_are_not_read(session, reader):
    run = await find_run(reader, "7", None)
    seconds, read = await with_rows_read(session, usual_duration(reader, run))
    assert seconds == 67
    assert read <= 110


async def test_a_list_of_schedules_reads_only_the_newest_runs_of_each(session, reader):
    anywhere = dict.fromkeys(("cluster", "namespace", "name", "deleted"))
    page, read = await with_rows_read(session, page_of_schedules(reader, Paging(100), **anywhere))
    assert [each.last_outcome for each in page.items] == ["succeeded"] * 50
    assert read <= 500


async def test_so_does_the_search_for_missed_schedules(session, reader):
    inquiry = await Inquiry.begin(reader)
    rows, read = await with_rows_read(session, inquiry.rows("armed_schedules", SETTLING))
    assert len(list(rows)) == 50
    assert read <= 500
