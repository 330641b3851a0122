"""The outbox as live streams read it: one poller for all of them, and none while none listens.

Nothing is queued for a listener. Each reads on from its own cursor, so a slow one costs no
memory and misses nothing, and those that keep up share every read.
"""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from async_lru import alru_cache

from runwake_processor.query.reader import Record
from runwake_processor.store.outbox import Caused, unpack_changes
from runwake_processor.store.queries import load_queries
from runwake_runtime.errors import UserError
from runwake_schemas import Change

QUERIES = load_queries(__file__)
POLL_SECONDS = 0.2
SHARED_READS = 16

_PLACE = r"\d{1,5}\.\d{1,18}\.\d{1,9}"


@dataclass(frozen=True)
class Stretch:
    """The changes of one partition up to an offset, in order."""

    changes: list[Caused]
    end: int


@dataclass
class Cursor:
    """How far a listener has come: for each partition, an offset in the log and a count.

    All changes caused by earlier offsets were sent, and that many of those caused by this one.
    Offsets are the same for every replica, so a listener can resume with any of them.
    """

    places: dict[int, tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def at(cls, heads: dict[int, int]) -> Self:
        return cls({partition: (head, 0) for partition, head in heads.items()})

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(rf"v1(_{_PLACE}){{0,4096}}", text, re.ASCII):
            raise UserError("Last-Event-ID is not an id from this stream")
        places = (map(int, place.split(".")) for place in text.split("_")[1:])
        return cls({partition: (offset, sent) for partition, offset, sent in places})

    def __str__(self) -> str:
        places = sorted(self.places.items())
        return "v1" + "".join(
            f"_{n}.{offset}.{sent}" for n, (offset, sent) in places if offset + sent
        )

    def offset(self, partition: int) -> int:
        return self.places.get(partition, (0, 0))[0]

    def is_beyond(self, heads: dict[int, int]) -> bool:
        """As after the database was restored from a backup, or replaced."""
        return any(offset > heads.get(n, 0) for n, (offset, _) in self.places.items())

    def follow(self, partition: int, stretch: Stretch) -> Iterator[Change]:
        """Yields the changes not yet sent, each with the cursor already moved past it."""
        start, place = self.places.get(partition, (0, 0)), (-1, 0)
        for offset, change in stretch.changes:
            place = (offset, place[1] + 1 if offset == place[0] else 1)
            if place > start:
                self.places[partition] = place
                yield change
        self.places[partition] = (stretch.end, 0)


class OutboxStream:
    """Make it on the loop that will use it."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._poll: asyncio.Task[dict[int, int]] | None = None
        self.read = alru_cache(SHARED_READS, ttl=1)(self._read)
        self.listeners = 0
        self.closed = False

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        self.listeners += 1
        try:
            yield
        finally:
            self.listeners -= 1

    async def heads(self) -> dict[int, int]:
        async with self._record.open() as reader:
            return dict(await reader.rows(QUERIES["heads"]))

    async def next_heads(self) -> dict[int, int]:
        """Waits for the next poll, which all who wait share."""
        if self._poll is None:
            self._poll = asyncio.create_task(self._after_a_pause())
            # Everybody who waits for it may have left by the time that it fails.
            self._poll.add_done_callback(lambda poll: poll.cancelled() or poll.exception())
        return await asyncio.shield(self._poll)

    async def _after_a_pause(self) -> dict[int, int]:
        await asyncio.sleep(POLL_SECONDS)
        # Whoever comes later must not get an answer from before they came.
        self._poll = None
        return await self.heads()

    async def _read(self, partition: int, offset: int, head: int) -> Stretch | None:
        """None if changes were lost. `head` keeps an earlier, shorter answer from being reused."""
        async with self._record.open() as reader:
            if await reader.rows(QUERIES["pruned"], partition=partition, offset=offset):
                return None
            rows = await reader.rows(QUERIES["batches"], partition=partition, offset=offset)
        if not rows:
            return None
        changes = [caused for _, packed in rows for caused in unpack_changes(packed)]
        return Stretch(changes, rows[-1]["next_offset"])
