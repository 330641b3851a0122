"""Logs folded into a real database and explained, and their runs read as the API reads them."""

from datetime import timedelta

import msgspec

from runwake_processor.api.routes.run_view import view_of
from runwake_processor.api.routes.runs import provide_filter
from runwake_processor.explainer import add_causes, explain_some
from runwake_processor.query.paging import Paging
from runwake_processor.query.reader import Record
from runwake_processor.query.runs import page_of_runs
from runwake_processor.store.session import open_session
from runwake_schemas import decode_event
from tests.integration.test_store import batch_of, writer_in
from tests.support.findings import findings_at, report


async def store_and_explain(database, records, batch_size=None):
    """The explainer runs after each batch, so it also sees every family half written."""
    async with writer_in(database) as writer, open_session(database) as session:
        while (start := writer.positions[0].next_offset) < len(records):
            await writer.write(await batch_of(records, start, start + (batch_size or len(records))))
            while await explain_some(session):
                pass


async def read_runs(database, views=True, **filters):
    """The list's items, each with its `view`."""
    async with database.pool(1) as pool, Record(database, pool).open() as reader:
        page = await page_of_runs(reader, Paging(1000), await provide_filter(**filters))
        await add_causes(reader, page.items)
        return [
            msgspec.to_builtins(run)
            | {"view": views and msgspec.to_builtins(await view_of(reader, run, None))}
            for run in page.items
        ]


async def findings_by_cluster(database_url, logs, **later):
    """Each log is one cluster's. `later` is the time since the last event of its day."""
    ends = {cluster: decode_event(log[-1]).time for cluster, log in logs.items()}
    found = {cluster: [] for cluster in logs}
    for day in {end.date() for end in ends.values()}:
        clusters = [cluster for cluster, end in ends.items() if end.date() == day]
        now = max(map(ends.get, clusters)) + timedelta(**later)
        for finding in await findings_at(
            database_url, now, [report(each, now) for each in clusters]
        ):
            found[finding["cluster"]].append(finding)
    return found


def explanation(run):
    cause = run["view"]["cause"]
    return " ".join([cause["summary"], cause["message"] or "", *cause["notes"]])
