"""Serves HTTP on a thread of its own, so that ingestion and requests do not wait for each other."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import AsyncIterator

import uvicorn
from litestar import Litestar, Response, get
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from runwake_processor import metrics
from runwake_processor.store.database import Database
from runwake_runtime.health import Readiness


@contextlib.asynccontextmanager
async def serving(
    listener: socket.socket, database: Database, readiness: Readiness
) -> AsyncIterator[None]:
    @get("/healthz")
    async def alive() -> str:
        return "alive\n"

    @get("/readyz")
    async def ready() -> Response[str]:
        status, text = readiness.answer()
        return Response(text, status_code=status, media_type="text/plain")

    @get("/metrics", media_type=CONTENT_TYPE_LATEST)
    async def measured() -> bytes:
        return generate_latest(metrics.REGISTRY)

    app = Litestar([alive, ready, measured], logging_config=None)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        await asyncio.to_thread(thread.join, 3)
