"""Changes as server-sent events. A stream that resumes misses none, or says `reset`."""

import time
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from litestar import Request, get
from litestar.exceptions import HTTPException, ServiceUnavailableException
from litestar.params import FromQuery, HeaderParameter, QueryParameter
from litestar.response import Stream

from runwake_processor.api import parameters
from runwake_processor.api.auth.gate import Caller
from runwake_processor.query.outbox_stream import Cursor, OutboxStream
from runwake_runtime.errors import UserError
from runwake_runtime.logs import log
from runwake_schemas import Change, encode

MEDIA_TYPE = "text/event-stream"
MOST_LISTENERS = 500
ALIVE_SECONDS = 15
CHUNK_BYTES = 2**16
RESET = {"detail": "changes since that id are not kept; read the current state again"}


@dataclass(frozen=True)
class Wanted:
    cluster: str | None
    namespace: str | None
    run: str | None
    subject: str | None

    def matches(self, change: Change) -> bool:
        return (
            self.cluster in (None, change.cluster)
            and self.namespace in (None, change.namespace)
            and self.run in (None, change.run_uid)
            and self.subject in (None, change.subject)
        )


@get("/changes", media_type=MEDIA_TYPE)
async def stream_changes(
    request: Request[Any, Any, Any],
    cluster: parameters.Cluster = None,
    namespace: parameters.Namespace = None,
    run: Annotated[str | None, QueryParameter(description="Only the run with this uid.")] = None,
    subject: FromQuery[Literal["run", "task", "pod"] | None] = None,
    last_id: Annotated[str | None, HeaderParameter(name="Last-Event-ID")] = None,
) -> Stream:
    """Server-sent events: `ready` first, then `change`, `alive` and `reset`, each with an id."""
    feed: OutboxStream = request.app.state.feed
    if feed.listeners >= MOST_LISTENERS:
        raise ServiceUnavailableException(f"this replica has {MOST_LISTENERS} streams already")
    resumed = Cursor.parse(last_id) if last_id else None
    heads = await feed.heads()
    wanted = Wanted(cluster or None, namespace or None, run or None, subject)
    events = _events(request, feed, resumed or Cursor.at(heads), heads, wanted)
    return Stream(events, media_type=MEDIA_TYPE, headers={"X-Accel-Buffering": "no"})


async def _events(
    request: Request[Any, Any, Any],
    feed: OutboxStream,
    cursor: Cursor,
    heads: dict[int, int],
    wanted: Wanted,
) -> AsyncGenerator[bytes]:
    with feed.listening():
        yield b"retry: 2000\n" + _event("ready", cursor, {})
        alive_at = time.monotonic()
        try:
            while not feed.closed:
                # Asked each time, so that a stream does not outlive its token or its rights.
                caller = await request.app.state.gate.admit(request.headers)
                async for chunk in _catch_up(feed, cursor, heads, caller, wanted):
                    yield chunk
                if time.monotonic() - alive_at > ALIVE_SECONDS:
                    yield _event("alive", cursor, {})
                    alive_at = time.monotonic()
                behind = any(cursor.offset(n) < head for n, head in heads.items())
                heads = await (feed.heads() if behind else feed.next_heads())
        except (UserError, HTTPException) as error:
            # The caller connects again with its last id, and then gets the error as a status.
            log.info("a stream ended", cause=str(error))


async def _catch_up(
    feed: OutboxStream, cursor: Cursor, heads: dict[int, int], caller: Caller, wanted: Wanted
) -> AsyncIterator[bytes]:
    """One stretch of each partition that has news."""
    lost = cursor.is_beyond(heads)
    for partition, head in heads.items():
        if lost or cursor.offset(partition) >= head:
            continue
        stretch = await feed.read(partition, cursor.offset(partition), head)
        if stretch is None:
            lost = True
            continue
        chunk = bytearray()
        for change in cursor.follow(partition, stretch):
            if wanted.matches(change) and await caller.may_see(change):
                chunk += _event("change", cursor, change)
            if len(chunk) > CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        if chunk:
            yield bytes(chunk)
    if lost:
        cursor.places = Cursor.at(await feed.heads()).places
        yield _event("reset", cursor, RESET)


def _event(name: str, cursor: Cursor, data: object) -> bytes:
    return f"event: {name}\nid: {cursor}\ndata: ".encode() + encode(data) + b"\n\n"


ROUTES = [stream_changes]
