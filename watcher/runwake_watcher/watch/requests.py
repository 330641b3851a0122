"""The two requests that read a resource: a list in pages, and a watch."""

from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from math import inf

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
FEWEST, MOST = 5, 1000
METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


async def pages(
    kubernetes: Kubernetes,
    path: str,
    selector: str | None,
    accept: str = JSON,
    fields: str | None = None,
) -> AsyncGenerator[ListPage, None]:
    """The pages of one snapshot, each of about the same size in bytes."""
    limit, token = 20, None
    while True:
        query = {
            "limit": limit,
            "continue": token,
            "labelSelector": selector,
            "fieldSelector": fields,
        }
        async with kubernetes.open("GET", path, query, accept=accept) as response:
            body = await _read_at_most(response, PAGE_BYTES_LIMIT if limit > FEWEST else inf)
        if body is None:  # Large objects came after small ones.
            limit = FEWEST
            continue
        page = decode_page(body)
        yield page
        if not (token := page.metadata.next_page):
            return
        if page.items:
            limit = min(max(PAGE_BYTES * len(page.items) // len(body), FEWEST), MOST)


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
