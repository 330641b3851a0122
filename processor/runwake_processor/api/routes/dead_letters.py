"""`/dead-letters`."""

from litestar import get
from litestar.di import NamedDependency
from litestar.exceptions import PermissionDeniedException

from runwake_processor.query.dead_letters import (
    DeadLetter,
    may_see_dead_letters,
    page_of_dead_letters,
)
from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Record


@get("/dead-letters")
async def list_dead_letters(
    record: NamedDependency[Record], paging: NamedDependency[Paging]
) -> Page[DeadLetter]:
    """Unreadable records of the event log. Only for callers who may see everything."""
    async with record.open() as reader:
        if not await may_see_dead_letters(reader):
            raise PermissionDeniedException(
                "dead letters are only for callers who may see every namespace of every cluster"
            )
        return await page_of_dead_letters(reader, paging)


ROUTES = [list_dead_letters]
