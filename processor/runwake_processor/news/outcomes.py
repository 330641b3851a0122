"""Adds to a run's changes what only the whole record knows, just before they are sent."""

from collections.abc import Sequence

from more_itertools import chunked

from runwake_processor.causes import cause_of
from runwake_processor.findings import remedies
from runwake_processor.query.evidence import Evidence, gather
from runwake_processor.query.reader import Reader
from runwake_processor.query.visibility import EVERYTHING
from runwake_processor.store.queries import key_columns, load_queries
from runwake_processor.store.session import Session
from runwake_runtime.bugs import report_bug
from runwake_schemas import OUTCOMES, Change, Explanation

QUERIES = load_queries(__file__)
EXPLAINED_AT_ONCE = 500


async def complete_changes(session: Session, changes: Sequence[Change]) -> None:
    of_runs = [change for change in changes if change.subject == "run"]
    if not of_runs:
        return
    keys = {(change.run_uid, change.cluster) for change in of_runs}
    born_ended = {
        (each.run_uid, each.cluster)
        for each in of_runs
        if each.previous is None and each.state in OUTCOMES
    }
    await session.execute(QUERIES["begin"])
    nested = set(map(tuple, await session.rows(QUERIES["nested"], **key_columns(keys))))
    for change in of_runs:
        change.nested = (change.run_uid, change.cluster) in nested
    if born_ended:
        rows = await session.rows(QUERIES["restored"], **key_columns(born_ended))
        restored = set(map(tuple, rows))
        for change in changes if restored else ():
            change.backfill |= (change.run_uid, change.cluster) in restored
    await _explain(session, [change for change in of_runs if _is_bad_news(change)])
    await session.execute("COMMIT")


def _is_bad_news(change: Change) -> bool:
    is_new = change.previous != change.state or change.trigger == "reason"
    return change.state in ("failed", "terminated") and is_new and not change.backfill


async def _explain(session: Session, changes: Sequence[Change]) -> None:
    reader = Reader(session.connection, session.database, EVERYTHING)
    for some in chunked(changes, EXPLAINED_AT_ONCE):
        with session.database.faults_as_outages():
            found = await gather(reader, list({(each.run_uid, each.cluster) for each in some}))
        for change in some:
            # A run that has been retried since has nothing to say about this end.
            evidence = found.get((change.run_uid, change.cluster))
            if evidence and evidence.run.state == change.state:
                change.cause = _explanation(evidence)


def _explanation(evidence: Evidence) -> Explanation | None:
    try:
        cause = cause_of(evidence)
    except Exception as error:  # One odd run must not hold up the feed.
        report_bug("relay", error, run=evidence.run.uid)
        return None
    return Explanation(
        reason=cause.reason,
        summary=cause.summary,
        remedy=remedies.ENDINGS.get(cause.reason or ""),
        node=cause.node,
        pod=cause.pod,
        message=cause.message,
    )
