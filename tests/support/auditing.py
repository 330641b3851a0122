"""An audit in this process, which is quicker than the command."""

from runwake.local.blocking import run_blocking
from runwake_processor.audit.verdict import audit_database
from runwake_processor.replay.selection import Selection
from runwake_processor.store.database import Database
from tests.support.log import Log


def audit(pipeline, stored=None, since=None, until=None, **sets):
    """The summary and the differences."""
    selection = Selection(
        since=since, until=until, **{name: frozenset(each) for name, each in sets.items()}
    )
    kafka, database, found = Log(pipeline).kafka, Database(pipeline.database_url), []
    work = audit_database(kafka, database, stored, selection, found.append, lambda *_: None)
    return run_blocking(work), found


def named(differences):
    return {(each.table, each.run_uid or each.row, each.field) for each in differences}


def remove_run(pipeline, uid, listed=False):
    """By hand. With `listed`, it is made to look like retention's doing."""
    if listed:
        pipeline.query("INSERT INTO pruned SELECT uid, cluster FROM runs WHERE uid = $1", uid)
    for table in ("tasks", "pods", "history", "acts"):
        pipeline.query(f"DELETE FROM {table} WHERE run_uid = $1", uid)
    for table in ("runs", "run_summaries"):
        pipeline.query(f"DELETE FROM {table} WHERE uid = $1", uid)
