"""Once all portions are done: the live rows that none of them could compare."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec

from runwake_processor.audit.differences import Difference, Row, differences_in
from runwake_processor.audit.sieve import includes_standalone
from runwake_processor.audit.tables import OF_RUN, PRUNED, RUN, SUMMARIES, TABLES, Table
from runwake_processor.fold.batch import Key
from runwake_processor.replay.selection import EARLIEST, SLACK, Selection
from runwake_processor.store.queries import key_columns, load_queries
from runwake_processor.store.session import Session

QUERIES = load_queries(__file__)
LISTED = 100


@dataclass
class Leftovers:
    """The log should know every row, or with a `horizon` those born after it.

    `unchecked` counts the others, by table. A plain file of events holds no dead letters, and
    does not show what a processor skipped.
    """

    live: Session
    selection: Selection
    horizon: datetime | None
    began_with_file: bool
    unchecked: dict[str, int] = field(default_factory=dict)

    async def load(self, seen_files: Iterable[Path], selected: set[Key]) -> None:
        live = self.live
        for path in seen_files:
            await live.copy_from_file("seen", path)
        await live.execute(QUERIES["make_selected"], **key_columns(selected))
        await live.execute("ANALYZE pg_temp.seen, pg_temp.selected")

    async def invented(self) -> AsyncIterator[Difference]:
        parameters = self.selection.parameters() | {
            "horizon": self.horizon + SLACK if self.horizon else EARLIEST,
        }
        for table in (*TABLES, SUMMARIES, PRUNED):
            if (condition := self._condition(table)) is None:
                continue
            parts = table.parts() | {"condition": condition}
            is_lacking = self.began_with_file and table.name in ("dead_letters", "gaps")
            parameters["has_lost_nothing"] = not (self.horizon or is_lacking)
            [(unchecked, invented)] = await self.live.rows(
                QUERIES["count"].format(**parts), **parameters
            )
            if unchecked:
                self.unchecked[table.name] = unchecked
            if invented:
                async for (row,) in self.live.stream(
                    QUERIES["invented"].format(**parts), **parameters
                ):
                    for difference in differences_in(table, msgspec.json.decode(row), {}, ()):
                        yield difference

    async def totals(self) -> Row:
        return dict((await self.live.rows(QUERIES["totals"]))[0])

    async def listed(self, query: str, selection: Selection) -> tuple[int, list[Row]]:
        """How many there are, and the first few."""
        rows = await self.live.rows(QUERIES[query], **selection.parameters(), limit=LISTED)
        items = [{name: value for name, value in row.items() if name != "of"} for row in rows]
        return rows[0]["of"] if rows else 0, items

    def _condition(self, table: Table) -> str | None:
        if not self.selection:
            return "true"
        if table.kind in (RUN, "acts"):
            return QUERIES["of_selected"].format(run=table.owner if table.kind == RUN else OF_RUN)
        if table.name in ("schedules", "volumes") and includes_standalone(self.selection):
            return QUERIES["in_selection"]
        return None
