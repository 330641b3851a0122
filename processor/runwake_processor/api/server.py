"""Serves HTTP on a thread of its own, so that ingestion and requests do not wait for each other."""

import asyncio
import contextlib
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import uvicorn

from runwake_processor.api.app import build_app
from runwake_processor.api.auth.gate import CLOSED, Gate
from runwake_processor.store.database import Database
from runwake_runtime.health import Readiness
from runwake_runtime.links import NO_LINKS, Links
from runwake_runtime.logs import log

# A request gives up the interpreter at every read and write, and waits this long to get it back
# from a busy fold. Python's own 5 ms adds up to hundreds of milliseconds a request.
SWITCH_SECONDS = 0.0002


@contextlib.asynccontextmanager
async def serving(
    listener: socket.socket,
    database: Database,
    readiness: Readiness,
    gate: Gate,
    links: Links = NO_LINKS,
) -> AsyncIterator[Callable[[], Coroutine[Any, Any, None]]]:
    """Gives a function that raises once the thread has died, which must end the process."""
    if gate.closed:
        log.warning(CLOSED)
    app = build_app(database, readiness, gate, links)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    sys.setswitchinterval(SWITCH_SECONDS)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()

    async def failure() -> None:
        while thread.is_alive():  # noqa: ASYNC110
            await asyncio.sleep(1)
        raise RuntimeError("the HTTP server has stopped")

    try:
        yield failure
    finally:
        if feed := app.state.get("feed"):
            feed.closed = True
        server.should_exit = True
        await asyncio.to_thread(thread.join, 3)
