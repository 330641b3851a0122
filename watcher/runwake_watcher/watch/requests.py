"""The two requests that read a resource: a list in pages, and a watch."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager
from math import inf
from typing import Any

import aiohttp

from runwake_runtime.kubernetes.client import JSON, Kubernetes
from runwake_watcher.decode.decoder import ListPage, decode_page

# The server ends each watch after this long, which is the only proof that a quiet one is alive.
WATCH_SECONDS = 25
# A watch that stays silent for this long past its timeout is a dead connection.
OVERDUE_SECONDS = 5
PAGE_BYTES = 2**21
PAGE_BYTES_LIMIT = 16 * PAGE_BYTES
# Objects in a page.
FEWEST, FIRST, MOST = 5, 20, 1000
# Lets a request leave before the loop is busy again.
SENDING_SECONDS = 0.001
METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


async def pages(
    kubernetes: Kubernetes,
    path: str,
    selector: str | None,
    accept: str = JSON,
    fields: str | None = None,
    decode: Callable[[bytes], ListPage[Any]] = decode_page,
) -> AsyncGenerator[ListPage[Any], None]:
    """The pages of one snapshot, each of about the same size in bytes.

    The server makes the next page while the caller works on this one.
    """
    selectors = {"labelSelector": selector, "fieldSelector": fields}

    async def fetch(limit: int, token: str | None) -> bytes:
        query = {"limit": limit, "continue": token, **selectors}
        async with kubernetes.open("GET", path, query, accept=accept) as response:
            body = await _read_at_most(response, PAGE_BYTES_LIMIT if limit > FEWEST else inf)
        # Large objects may come after small ones.
        return await fetch(FEWEST, token) if body is None else body

    limit, body = FIRST, await fetch(FIRST, None)
    while token := (page := decode(body)).metadata.next_page:
        if page.items:
            limit = min(max(PAGE_BYTES * len(page.items) // len(body), FEWEST), MOST)
        ahead = asyncio.create_task(fetch(limit, token))
        try:
            await asyncio.sleep(SENDING_SECONDS)
            yield page
            body = await ahead
        finally:
            ahead.cancel()
    yield page


async def _read_at_most(response: aiohttp.ClientResponse, limit: float) -> bytes | None:
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            return None
    return b"".join(chunks)


def open_watch(
    kubernetes: Kubernetes,
    path: str,
    selector: str | None,
    after: int | str,
    seconds: int,
    fields: str | None = None,
) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
    """The body is one line for each write after that revision."""
    query = {
        "watch": "true",
        "resourceVersion": after,
        "allowWatchBookmarks": "true",
        "timeoutSeconds": seconds,
        "labelSelector": selector,
        "fieldSelector": fields,
    }
    return kubernetes.open("GET", path, query, read_seconds=seconds + OVERDUE_SECONDS)
