"""A small HTTP server for /healthz, /readyz and /metrics, and whatever routes are added."""

import contextlib
import socket
import ssl
from collections.abc import AsyncIterator

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from runwake_runtime.health import Readiness


def health_app(readiness: Readiness, registry: CollectorRegistry) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def ready(_: web.Request) -> web.Response:
        status, text = readiness.answer()
        return web.Response(status=status, text=text)

    async def measured(_: web.Request) -> web.Response:
        body = generate_latest(registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", measured)]
    )
    return app


@contextlib.asynccontextmanager
async def serving(
    app: web.Application,
    listener: socket.socket,
    tls: ssl.SSLContext | None = None,
    finish_seconds: float = 0.1,
) -> AsyncIterator[None]:
    """At the end, requests under way get `finish_seconds`."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=finish_seconds)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()
