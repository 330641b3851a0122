"""Who shares one working-out of the findings, who never does, and how large one may be."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from runwake_processor.findings import inquiry
from runwake_processor.findings import survey as surveying
from runwake_processor.findings.survey import survey
from runwake_processor.query.errors import TooCostlyError
from runwake_processor.query.reader import Record
from runwake_processor.query.visibility import Visibility
from runwake_processor.store.database import Database
from tests.integration.test_store import store
from tests.support.findings import findings_at, report
from tests.support.offline import recording, records_of
from tests.support.waiting import eventually_async

SILENT = "INSERT INTO clusters VALUES ($1, NULL, false, now() - interval '1 hour', '[]', '')"


@pytest.fixture
async def record(database_url):
    database = Database(database_url)
    await store(database, records_of(recording("job/indexed")))
    async with database.pool(2) as pool:
        await pool.execute(SILENT, "east")
        yield Record(database, pool)


def clusters(made):
    return sorted(finding.cluster for finding in made.findings)


async def test_a_small_record_is_read_afresh(record):
    assert clusters(await survey(record)) == ["east"]
    await record.pool.execute(SILENT, "west")
    assert clusters(await survey(record)) == ["east", "west"]


async def test_a_large_record_is_read_once_for_all_who_may_see_the_same(record, monkeypatch):
    monkeypatch.setattr(surveying, "LARGE_RECORD_ROWS", 0)
    first, *others = await asyncio.gather(*(survey(record) for _ in range(10)))
    assert all(each is first for each in others)

    await record.pool.execute(SILENT, "west")
    tenant = Record(record.database, record.pool, Visibility(clusters={"west": None}))
    assert clusters(await survey(tenant)) == ["west"]

    async def renewed():
        return clusters(await survey(record)) == ["east", "west"]

    monkeypatch.setattr(surveying, "LEAST_REST_SECONDS", 0)
    await eventually_async(renewed)


async def test_too_many_suspects_are_refused_but_queued_or_unseen_ones_do_not_count(
    database_url, monkeypatch
):
    both, now = ("east", "west"), datetime.now(UTC) + timedelta(days=1)
    stuck = recording("jobset/unschedulable")
    await store(Database(database_url), [each for name in both for each in records_of(stuck, name)])

    async def stuck_in(*in_sight):
        found = await findings_at(database_url, now, [report(name, now) for name in in_sight])
        return [each["cluster"] for each in found if each["kind"] == "stuck"]

    monkeypatch.setattr(inquiry, "MOST_SUSPECTS", 2)
    with pytest.raises(TooCostlyError, match="one cluster or namespace"):
        await stuck_in(*both)
    assert await stuck_in("east") == ["east", "east"]
    async with Database(database_url).pool(1) as pool:
        await pool.execute("UPDATE pods SET blocked_cause = 'queued' WHERE cluster = 'east'")
    assert await stuck_in(*both) == ["west", "west"]
