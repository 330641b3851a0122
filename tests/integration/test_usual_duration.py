"""Findings ask for the usual duration of every running pipeline, so each answer must be cheap."""

from runwake_processor.query.reader import Reader
from runwake_processor.query.runs import find_run, usual_duration
from runwake_processor.query.visibility import EVERYTHING
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import migrate
from runwake_processor.store.session import open_session

# Each of 100 teams has 100 runs of the common pipeline. One also has 10,000 of its own.
RUNS = """
INSERT INTO runs (
    uid, cluster, namespace, name, engine, kind, state, attempt, labels, partial, task_counts,
    pipeline, created_at, finished_at, updated_at, facts
)
SELECT n, 'east', 'team-' || CASE WHEN n <= 10000 THEN n % 100 ELSE 7 END, 'run', 'job', 'Job',
    'succeeded', 1, '{}', false, '{}', CASE WHEN n <= 10000 THEN 'etl' ELSE 'own' END,
    at, at + interval '1 s' * (60 + n % 100), at, ''
FROM generate_series(1, 20000) AS n, LATERAL (SELECT now() - interval '1 min' * n AS at) AS created;
ANALYZE
"""
ROWS_READ = """
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
WHERE relname = 'runs' OR relname LIKE 'runs_by_%'
"""


async def test_the_runs_of_other_teams_with_the_same_pipeline_name_are_not_read(database_url):
    database = Database(database_url)
    await migrate(database)
    async with open_session(database) as session:
        await session.execute(RUNS)
        reader = Reader(session.connection, database, EVERYTHING)
        run = await find_run(reader, "7", None)
        async with session.transaction():
            before = await session.value(ROWS_READ)
            assert await usual_duration(reader, run) == 67
            assert await session.value(ROWS_READ) - before <= 110
