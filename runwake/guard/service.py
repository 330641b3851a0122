"""Serves the guards. Whatever goes wrong, the answer is that the request is allowed."""

import asyncio
import base64
import contextlib
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any

import msgspec
import orjson
from aiohttp import web

from runwake.acting import metrics
from runwake.acting.objects import Document, JsonPatch
from runwake.guard import stand_ins
from runwake.guard.catalog import Guard
from runwake.guard.certificate import Certificate
from runwake.guard.manifests import TIMEOUT_SECONDS
from runwake.guard.review import Context, Request
from runwake_runtime.errors import OutageError, UserError, one_line
from runwake_runtime.health import Readiness, listen_on
from runwake_runtime.lifecycle import first_to_end, outlast_outages
from runwake_runtime.logs import log
from runwake_runtime.serving import health_app, serving
from runwake_watcher.engines.contract import NAMESPACES

# Two copies of the largest object that the API server takes, and some room.
REVIEW_BYTES = 8 * 2**20
REVIEW_SECONDS = TIMEOUT_SECONDS - 1
# A pod that was admitted just before a stop is stored within this time.
STORING_SECONDS = 0.5


class _Review(msgspec.Struct):
    request: Request


_decode = msgspec.json.Decoder(_Review).decode


class GuardService:
    def __init__(self, guards: Sequence[Guard], context: Context) -> None:
        self._guards, self._context = {guard.name: guard for guard in guards}, context
        self._scopes: Sequence[str | None] = context.namespaces or [None]
        self._writes = not context.acts.dry_run
        self._makes_stand_ins = self._writes and stand_ins.NAME in self._guards

    async def run(self, listen: str, certificate: Certificate) -> None:
        context, listener = self._context, listen_on(listen)
        app = health_app(Readiness(), metrics.GUARD)
        app.router.add_post("/{guard}", self._answer)
        async with context.kubernetes, context.acts.sending():
            try:
                async with serving(app, listener, certificate.tls, REVIEW_SECONDS):
                    log.info("guard started", guards=list(self._guards), listen=listen)
                    await first_to_end(certificate.keep_fresh(), *self._chores())
            finally:
                if self._makes_stand_ins:
                    await asyncio.sleep(STORING_SECONDS)
                    await self._finish_stand_ins()
                if context.after_answer:
                    await asyncio.wait(context.after_answer.values(), timeout=REVIEW_SECONDS)
                log.info("guard stopped")

    def _chores(self) -> list[Coroutine[Any, Any, None]]:
        """None of them affects readiness: a guard that is not ready would be sent nothing."""
        context, chores = self._context, []
        if self._makes_stand_ins:
            for scope in self._scopes:
                work = partial(stand_ins.keep_finishing, context, scope)
                chores.append(outlast_outages("stand-ins", work, Readiness()))
        elif self._writes:
            # An earlier guard, with other settings, may have been killed at the wrong moment.
            context.start("stand-ins", self._finish_stand_ins())
        if self._writes and any(guard.keeps_notes for guard in self._guards.values()):
            chores.append(outlast_outages("notes", context.notes.expire, Readiness()))
        return chores

    async def _finish_stand_ins(self) -> None:
        for scope in self._scopes:
            with contextlib.suppress(OutageError, TimeoutError):
                async with asyncio.timeout(REVIEW_SECONDS):
                    await stand_ins.finish_waiting(self._context, scope)

    async def _answer(self, posted: web.Request) -> web.Response:
        body = await posted.clone(client_max_size=REVIEW_BYTES).read()
        try:
            request = _decode(body).request
        except (ValueError, RecursionError):
            raise web.HTTPBadRequest(text="this is no AdmissionReview\n") from None
        response: Document = {"uid": request.uid, "allowed": True}
        guard = self._guards.get(posted.match_info["guard"])
        if guard and (change := await self._review(guard, request)) and self._writes:
            response["patch"] = base64.b64encode(orjson.dumps(change)).decode()
            response["patchType"] = "JSONPatch"
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.Response(
            body=orjson.dumps(review | {"response": response}), content_type="application/json"
        )

    async def _review(self, guard: Guard, request: Request) -> JsonPatch | None:
        try:
            with metrics.REVIEWS.labels(guard.name).time():
                async with asyncio.timeout(REVIEW_SECONDS):
                    if self._concerns(request):
                        return await guard.review(self._context, request)
        except Exception as error:  # An object can hold anything, and must still be let through.
            metrics.FAILED_OPEN.labels(guard.name).inc()
            # Other errors may quote the object.
            plain = isinstance(error, UserError | TimeoutError)
            log.warning(
                "left a request as it was",
                guard=guard.name,
                namespace=request.namespace,
                name=request.name,
                cause=one_line(error) if plain else f"not understood: {type(error).__name__}",
            )
        return None

    def _concerns(self, request: Request) -> bool:
        if request.dry_run or request.delete_options.get("dryRun"):
            return False
        is_namespace = request.resource.resource == NAMESPACES.plural
        namespace = request.name if is_namespace else request.namespace
        return not self._context.namespaces or namespace in self._context.namespaces
