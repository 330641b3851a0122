"""Health and metrics. They are open to all, and name no run."""

from litestar import Response, get
from litestar.datastructures import State
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from runwake_processor import metrics
from runwake_processor.api.auth.gate import PUBLIC
from runwake_processor.findings.gauge import update_gauge


@get("/healthz", opt=PUBLIC, include_in_schema=False)
async def alive() -> str:
    return "alive\n"


@get("/readyz", opt=PUBLIC, include_in_schema=False)
async def ready(state: State) -> Response[str]:
    status, text = state.readiness.answer()
    return Response(text, status_code=status, media_type="text/plain")


@get("/metrics", opt=PUBLIC, include_in_schema=False)
async def measured(state: State) -> Response[bytes]:
    await update_gauge(state.record.database, state.record.pool)
    content = generate_latest(metrics.REGISTRY)
    return Response(content, media_type=CONTENT_TYPE_LATEST.partition("; charset")[0])


ROUTES = [alive, ready, measured]
