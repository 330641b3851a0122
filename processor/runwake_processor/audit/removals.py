"""Judges what retention is said to have removed, by what the log shows of it.

The table `pruned` is only a claim. A run may be missing if retention's own queries would remove
it from the replay, or if its cluster was retired for long enough.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from runwake_processor import retention
from runwake_processor.audit.differences import Suspect, differences_in
from runwake_processor.audit.sieve import Sieve
from runwake_processor.audit.tables import PRUNED
from runwake_processor.fold.batch import Key
from runwake_processor.replay.selection import EARLIEST, LATEST
from runwake_processor.replay.sources import Stretch, event_in
from runwake_processor.store.loader import CACHE_SECONDS
from runwake_processor.store.queries import key_columns, load_queries
from runwake_processor.store.session import Session
from runwake_schemas import CoverageEvent

QUERIES = load_queries(__file__)
REPORT = b".coverage"


def cut_off_at(now: datetime, pruned_before: datetime | None) -> datetime:
    """What ended before this may be missing. The record's word counts only as far as it may."""
    return min(pruned_before or EARLIEST, now - retention.SHORTEST)


async def returned_runs(live: Session) -> set[Key]:
    return {(uid, cluster) for uid, cluster in await live.rows(QUERIES["returned"])}


async def wrong_removals(
    live: Session, twins: Session, sieve: Sieve, cut_off: datetime, now: datetime
) -> AsyncIterator[Suspect]:
    if not await live.value(QUERIES["note_pruned"]):
        return
    expired = " UNION ALL ".join(f"({retention.QUERIES[kind]})" for kind in retention.RUN_KINDS)
    settled = now - timedelta(seconds=CACHE_SECONDS)
    await twins.execute(
        QUERIES["note_removable"].format(expired=expired), cut_off=cut_off, settled=settled
    )
    await live.execute("ANALYZE pg_temp.seen, pg_temp.pruned, pg_temp.removable")
    lives = sieve.afterlives
    for uid, cluster, name, seen_at in await live.rows(
        QUERIES["unexplained"],
        **key_columns(lives),
        went_at=[life.went_at for life in lives.values()],
        last_at=[life.last_at for life in lives.values()],
        cut_off=cut_off,
        shortest=retention.SHORTEST,
    ):
        listing = {"run_uid": uid, "cluster": cluster, "name": name}
        for difference in differences_in(PRUNED, listing, {}, ()):
            yield Suspect(difference, seen_at or EARLIEST)


async def retired_until(
    cluster: str, stretches: Sequence[Stretch], cut_off: datetime, horizon: datetime | None
) -> datetime:
    """Retention may have removed all that the cluster had before this time."""
    reports: list[tuple[datetime, bool]] = []
    for stretch in stretches if cut_off > EARLIEST else ():
        async with aclosing(replace(stretch, needles=(REPORT,)).slices()) as slices:
            async for piece in slices:
                reports += (
                    (event.time, event.data.retired)
                    for event in map(event_in, piece.records)
                    if isinstance(event, CoverageEvent) and event.cluster == cluster
                )
    if not reports:
        # Its last report may have expired a little sooner than its other events.
        return min(horizon or EARLIEST, cut_off)
    returns = (
        back_at
        for (time, retired), (back_at, _) in pairwise([*sorted(reports), (LATEST, False)])
        if retired and time < min(cut_off, back_at - retention.SHORTEST)
    )
    return max(returns, default=EARLIEST)
