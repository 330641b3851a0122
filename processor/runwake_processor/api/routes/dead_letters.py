"""Records that could not be read. They belong to no namespace, so tenants never see them."""

from litestar import get
from litestar.di import NamedDependency
from litestar.exceptions import PermissionDeniedException
from msgspec import Struct

from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Record, read_queries

QUERIES = read_queries(__file__)


class DeadLetterKey(Struct):
    partition: int
    offset: int


class DeadLetter(DeadLetterKey):
    """`beginning` is the first 1,024 bytes, with those outside ASCII as octal escapes."""

    cause: str
    size: int
    beginning: str


@get("/dead-letters")
async def list_dead_letters(
    record: NamedDependency[Record], paging: NamedDependency[Paging]
) -> Page[DeadLetter]:
    """Unreadable records of the event log. Only for callers who may see everything."""
    async with record.open() as reader:
        sees = reader.visibility
        whole = [sees.includes(name, None) for (name,) in await reader.rows(QUERIES["clusters"])]
        if not (sees.everything or (whole and all(whole))):
            raise PermissionDeniedException(
                "dead letters are only for callers who may see every namespace of every cluster"
            )
        return await paging.read(reader, DeadLetter, DeadLetterKey, QUERIES["list"])


ROUTES = [list_dead_letters]
