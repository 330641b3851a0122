"""Compares the twins with the live rows of the same objects. Only unequal rows leave the server."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from runwake_processor.audit.differences import (
    WHOLE_ROW,
    Difference,
    Row,
    Suspect,
    differences_in,
    unpacked,
)
from runwake_processor.audit.sieve import Sieve
from runwake_processor.audit.tables import RUN, SINGLE_EVENTS, TABLES, Table
from runwake_processor.fold.batch import Key
from runwake_processor.fold.facts import RunFacts
from runwake_processor.fold.versions import FOLD_VERSION, may_differ
from runwake_processor.replay.selection import EARLIEST
from runwake_processor.store.queries import key_columns, load_queries
from runwake_processor.store.session import Session

QUERIES = load_queries(__file__)
# An object that retention removed with its cluster starts anew when the cluster comes back.
BEGUN_ANEW = ("facts", "armed_at", "created_at")


async def note_seen(live: Session, sieve: Sieve) -> None:
    kinds: defaultdict[str, list[str]] = defaultdict(list)
    for table in TABLES:
        await live.execute(QUERIES["analyze"].format(**table.parts()))
        if table.name != "clusters" or not sieve.selection:
            kinds[table.kind].append(QUERIES["owners"].format(**table.parts()))
    whole = key_columns([key for key, is_whole in sieve.whole.items() if is_whole])
    for kind, owners in kinds.items():
        query = QUERIES["note_seen"].format(kind=kind, owners=" UNION ".join(owners))
        await live.execute(query, all=sieve.sees_all or kind in SINGLE_EVENTS, **whole)


@dataclass
class Comparison:
    """`older_rules` gathers the runs with a difference that an upgrade explains."""

    live: Session
    cut_off: datetime
    older_rules: set[Key] = field(default_factory=set)
    _rules: tuple[Key, int, tuple[str, ...]] | None = None

    async def suspects(self) -> AsyncIterator[Suspect]:
        await self.live.execute("ANALYZE pg_temp.seen")
        for table in TABLES:
            parts = table.parts()
            rows = await self.live.rows(QUERIES["columns"].format(**parts), **parts)
            columns = [name for (name,) in rows]
            query = QUERIES["unequal_rows"].format(
                live=QUERIES["side"].format(place="$schema", **parts),
                replayed=QUERIES["side"].format(place="pg_temp", **parts),
                live_columns=", ".join(f'live."{name}"' for name in columns),
                replayed_columns=", ".join(f'replayed."{name}"' for name in columns),
                **parts,
            )
            async for whole, *sides, born, ended in self.live.stream(query):
                live, replayed = (msgspec.json.decode(side or "null") or {} for side in sides)
                found = (
                    differences_in(table, live, replayed, columns)
                    if whole
                    else _differences_in_part(table, live, replayed)
                )
                for difference in found:
                    if not await self._is_excused(table, difference, ended):
                        yield Suspect(difference, _unless_retired(table, difference, born))

    async def _is_excused(self, table: Table, found: Difference, ended: datetime | None) -> bool:
        run = found.run_uid or "", found.cluster or ""
        if table.kind == RUN:
            version, rule_changes = await self._rules_of(run)
            if excused := may_differ(version, rule_changes, table.name, found.field):
                self.older_rules.add(run)
            return excused
        if not _is_missing(found):
            return False
        if table.name == "acts":
            return bool(await self.live.value(QUERIES["is_pruned"], uid=run[0], cluster=run[1]))
        return ended is not None and ended < self.cut_off

    async def _rules_of(self, run: Key) -> tuple[int, tuple[str, ...]]:
        """The version that folded the stored run, and the changed rules that the replay met."""
        if not self._rules or self._rules[0] != run:
            rows = await self.live.rows(QUERIES["run_facts"], uid=run[0], cluster=run[1])
            match [unpacked(TABLES[0], facts) for row in rows for facts in row]:
                case [RunFacts(fold_version=version), RunFacts(rule_changes=met)] if version > 0:
                    self._rules = run, version, met
                case _:  # One side lacks the run, or its facts were tampered with.
                    self._rules = run, FOLD_VERSION, ()
        return self._rules[1:]


def _differences_in_part(table: Table, live: Row, replayed: Row) -> Iterator[Difference]:
    """Without its run's earlier events, the replay may keep a pod that is none of the run's."""
    if table.newest and (live or table.name != "pods"):
        told = [column for column in table.newest if replayed[column] is not None]
        yield from differences_in(table, live, replayed, told)


def _is_missing(difference: Difference) -> bool:
    return (difference.field, difference.live) == (WHOLE_ROW, "missing")


def _unless_retired(table: Table, found: Difference, born: datetime | None) -> datetime | None:
    if table.name not in ("schedules", "volumes", "clusters"):
        return None
    return born if _is_missing(found) else EARLIEST if found.field in BEGUN_ANEW else None
