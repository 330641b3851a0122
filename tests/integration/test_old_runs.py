"""Searches that reach behind thousands of newer runs, where the indexes take over."""

import pytest

from runwake_processor.api.routes.runs import list_runs, provide_filter
from runwake_processor.query.paging import Paging
from runwake_processor.query.reader import Record
from runwake_processor.store.database import Database
from runwake_processor.store.migrations import migrate

NEWER_RUNS = 6000
OLD_RUNS = {
    "qa-first": None,
    "last-qa": None,
    "aqab": None,
    "ends": "Nightly QA",
    "accented": "éQAé",
    "apart": "q a",
    "chinese": "模型训练",
}
INSERT = """
INSERT INTO runs (uid, cluster, namespace, name, display_name, engine, kind, state, attempt,
                  labels, partial, task_counts, created_at, updated_at, facts)
SELECT name, 'east', 'team', name, display_name, 'job', 'Job', 'succeeded', 1,
       jsonb_build_object('named', name), false, '{}',
       now() - (1e6 - number) * interval '1 second', now(), ''
FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS run (name, display_name, number)
"""
SEARCHES = [
    ({"search": "qa"}, "accented ends aqab last-qa qa-first"),
    ({"search": "QA"}, "accented ends aqab last-qa qa-first"),
    ({"search": "zz"}, ""),
    ({"search": "-qa"}, "last-qa"),
    ({"search": "nightly"}, "ends"),
    ({"search": "训练"}, "chinese"),
    ({"label": ["named=apart"]}, "apart"),
]


@pytest.mark.parametrize("limit", [2, 100])
async def test_every_old_match_is_found_newest_first(database_url, limit):
    database = Database(database_url)
    await migrate(database)
    runs = OLD_RUNS | {f"run-{number}": None for number in range(NEWER_RUNS)}
    async with database.pool(1) as pool:
        await pool.execute(INSERT, list(runs), list(runs.values()))

        async def names(wanted, cursor=None):
            page = await list_runs.fn(Record(database, pool), Paging(limit, cursor), wanted)
            rest = await names(wanted, page.next) if page.next else []
            return [run.name for run in page.items] + rest

        for filters, expected in SEARCHES:
            assert await names(await provide_filter(**filters)) == expected.split(), filters
