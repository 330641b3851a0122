"""Puts the routes together. A new one is a module and a line here, and is closed by default."""

import contextlib
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Any

from litestar import Litestar, Request, Router
from litestar.connection import ASGIConnection
from litestar.datastructures import State
from litestar.di import Provide
from litestar.exceptions import ServiceUnavailableException
from litestar.handlers import BaseRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.types import ControllerRouterHandler

from runwake_processor.api.auth.gate import PUBLIC, Gate
from runwake_processor.api.parameters import provide_paging
from runwake_processor.api.problems import answer_problem
from runwake_processor.api.query_string import check_query
from runwake_processor.api.routes import (
    changes,
    clusters,
    dead_letters,
    findings,
    health,
    history,
    page,
    report,
    run_view,
    runs,
    schedules,
    tasks,
    volumes,
)
from runwake_processor.query.outbox_stream import OutboxStream
from runwake_processor.query.reader import Record
from runwake_processor.store.database import Database
from runwake_runtime.health import Readiness
from runwake_runtime.links import Links

POOL_SIZE = 8
API = "/api/v1"

ROUTES: list[ControllerRouterHandler] = [
    *runs.ROUTES,
    *run_view.ROUTES,
    *tasks.ROUTES,
    *history.ROUTES,
    *report.ROUTES,
    *findings.ROUTES,
    *volumes.ROUTES,
    *changes.ROUTES,
    *schedules.ROUTES,
    *clusters.ROUTES,
    *dead_letters.ROUTES,
]
"""Served under /api/v1. A handler may ask for `record`, `paging` and `links`."""

ROOT_ROUTES: list[ControllerRouterHandler] = [
    *health.ROUTES,
    *page.ROUTES,
]


def build_app(database: Database, readiness: Readiness, gate: Gate, links: Links) -> Litestar:
    @contextlib.asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        pool = await database.pool(POOL_SIZE)
        record = app.state.record = Record(database, pool)
        app.state.feed = OutboxStream(record)
        try:
            async with gate.running(record):
                yield
        finally:
            pool.terminate()

    api = Router(
        API,
        route_handlers=ROUTES,
        dependencies={
            "record": Provide(_callers_record),
            "paging": Provide(provide_paging),
            "links": Provide(lambda: links, sync_to_thread=False),
        },
        response_headers={"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"},
    )
    return Litestar(
        [api, *ROOT_ROUTES],
        guards=[_admit],
        lifespan=[lifespan],
        state=State({"readiness": readiness, "gate": gate}),
        exception_handlers={Exception: answer_problem},
        openapi_config=_openapi(),
        logging_config=None,
        debug=False,
    )


async def _admit(connection: ASGIConnection[Any, Any, Any, Any], route: BaseRouteHandler) -> None:
    if not route.opt.get("public"):
        connection.state.caller = await connection.app.state.gate.admit(connection.headers)
    # The page's own query is for its scripts.
    if connection.scope["path_template"].startswith(API):
        check_query(connection, route)


async def _callers_record(request: Request[Any, Any, Any]) -> Record:
    record: Record = request.app.state.record
    visibility = await request.state.caller.visibility()
    request.state.unanswered = visibility.unanswered
    if (cluster := request.query_params.get("cluster")) in visibility.unanswered:
        raise ServiceUnavailableException(f"the cluster {cluster} can't be asked what you may see")
    return Record(record.database, record.pool, visibility)


def _openapi() -> OpenAPIConfig:
    """Only the document: the usual viewers load their scripts from elsewhere."""
    return OpenAPIConfig(
        title="runwake",
        version=version("runwake"),
        description="Workflow runs on Kubernetes. Errors are application/problem+json.",
        use_handler_docstrings=True,
        operation_id_creator=lambda handler, *_: handler.handler_name,
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}, {}],
        render_plugins=[JsonRenderPlugin()],
        openapi_router=Router(API, route_handlers=[], opt=PUBLIC, include_in_schema=False),
    )
