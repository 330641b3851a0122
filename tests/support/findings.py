"""Findings as they will be after some time, without waiting for it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec

from runwake_processor.findings import Inquiry, find
from runwake_processor.query.observation import ClusterReport
from runwake_processor.query.reader import Record
from runwake_processor.query.visibility import EVERYTHING
from runwake_processor.store.database import Database
from runwake_schemas import Watch
from tests.support.waiting import eventually_async


def report(cluster, at, pods="watching", claims="watching"):
    watches = [
        Watch(resource="pods", status=pods),
        Watch(resource="persistentvolumeclaims", status=claims),
    ]
    return ClusterReport(cluster, None, False, at, watches)


async def findings_at(database_url, now, reports, run_uid=None, visibility=EVERYTHING):
    database = Database(database_url)
    async with database.pool(1) as pool, Record(database, pool, visibility).open() as reader:
        inquiry = await Inquiry.begin(reader, run_uids=run_uid and [run_uid])
        inquiry = replace(inquiry, now=now, reports={each.name: each for each in reports})
        return msgspec.to_builtins(await find(inquiry))


async def findings_after(pipeline, run=None, watches=None, **delay):
    """If nothing changes in the cluster meanwhile, and its watcher goes on reporting.

    Without `no_pod`, which any run gets that a test leaves unfinished.
    """
    now = datetime.now(UTC) + timedelta(**delay)
    reports = [report(pipeline.cluster, now, **(watches or {}))]
    found = await findings_at(pipeline.database_url, now, reports, run and run.uid)
    return [each for each in found if each["evidence"].get("cause") != "no_pod"]


def kinds(findings):
    return [finding["kind"] for finding in findings]


def findings_now(pipeline, run):
    return pipeline.get(f"/api/v1/runs/{run.uid}")["findings"]


async def raised(pipeline, run, *expected):
    """Wait until the run has exactly these kinds of finding, and return the findings."""

    def check():
        found = findings_now(pipeline, run)
        assert kinds(found) == list(expected)
        return (found,)

    return (await eventually_async(check))[0]


async def recorded(pipeline, table, condition, *arguments):
    """Wait until a row meets the condition."""
    sql = f"SELECT 1 FROM {table} WHERE {condition}"
    await eventually_async(lambda: pipeline.query(sql, *arguments))
