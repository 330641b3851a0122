"""Kafka records that could not be read. They belong to no namespace, so no tenant sees them."""

from msgspec import Struct

from runwake_processor.query.paging import Page, Paging
from runwake_processor.query.reader import Reader
from runwake_processor.store.queries import load_queries

QUERIES = load_queries(__file__)


class DeadLetterKey(Struct):
    partition: int
    offset: int


class DeadLetter(DeadLetterKey):
    """`beginning` is the first 1,024 bytes, with those outside ASCII as octal escapes."""

    cause: str
    size: int
    beginning: str


async def may_see_dead_letters(reader: Reader) -> bool:
    sees = reader.visibility
    whole = [sees.includes(name, None) for (name,) in await reader.rows(QUERIES["clusters"])]
    return sees.everything or (bool(whole) and all(whole))


async def page_of_dead_letters(reader: Reader, paging: Paging) -> Page[DeadLetter]:
    return await paging.read(reader, DeadLetter, DeadLetterKey, QUERIES["list"])
