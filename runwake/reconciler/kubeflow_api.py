"""The three things that the reconciler asks of Kubeflow Pipelines. Any failure is an outage."""

import contextlib
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any, TypeVar

import aiohttp
import msgspec
import orjson
from msgspec import Struct
from yarl import URL

from runwake.acting.objects import Document
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.secret import Secret
from runwake_schemas import Time, clip

T = TypeVar("T")

UNFINISHED = ("PENDING", "RUNNING", "CANCELING", "PAUSED")
# Each run in a list carries its whole pipeline.
PAGE_RUNS = 100
# A report of a final phase is answered only after some 17 s.
REQUEST_SECONDS = 45
TOKEN_ADVICE = "; check --token-file, and the rights of its account"


class _Step(Struct):
    update_time: Time
    state: str = ""


class KubeflowRun(Struct):
    run_id: str
    created_at: Time | None = None
    state: str = "RUNTIME_STATE_UNSPECIFIED"
    state_history: list[_Step] = []

    def has_shown(self, state: str, since: datetime) -> bool:
        return any(each.state == state and each.update_time >= since for each in self.state_history)


class _Page(Struct):
    runs: list[KubeflowRun] = []
    next_page_token: str = ""


class _Runtime(Struct):
    workflow_manifest: str = ""
    pipeline_manifest: str = ""


class _Detail(Struct):
    pipeline_runtime: _Runtime


class _Refusal(Struct):
    code: int = 0
    message: str = ""


class KubeflowError(OutageError):
    """Kubeflow answered with an error."""

    def __init__(self, server: str, status: int, refusal: _Refusal) -> None:
        advice = TOKEN_ADVICE if status in (401, 403) else ""
        super().__init__(server, f"{status} {clip(refusal.message, 400)}".strip() + advice)
        self.is_about_unknown_run = status == 404 and "run" in refusal.message.lower()
        self.wants_namespace = status == 400 and "multi-user mode" in refusal.message


class Kubeflow:
    def __init__(self, url: str, token: Secret | None) -> None:
        try:
            self._url = URL(url)
        except ValueError:
            self._url = URL()
        if self._url.scheme not in ("http", "https") or not self._url.host or self._url.user:
            raise UserError(
                "--url must be Kubeflow's API, such as http://ml-pipeline.kubeflow:8888"
            )
        self.token = token

    def __str__(self) -> str:
        return f"Kubeflow at {self._url.origin()}"

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        timeout = aiohttp.ClientTimeout(total=REQUEST_SECONDS, connect=5)
        async with aiohttp.ClientSession(timeout=timeout) as self._session:
            yield

    async def unfinished(self, namespace: str | None) -> list[KubeflowRun]:
        among = {"key": "state", "operation": "IN", "string_values": {"values": UNFINISHED}}
        query = {"filter": orjson.dumps({"predicates": [among]}).decode(), "page_size": PAGE_RUNS}
        query |= {"namespace": namespace} if namespace else {}
        runs, tokens = [], set()
        while True:
            page = await self._ask(_Page, "GET", "v2beta1", "runs", params=query)
            runs += [run for run in page.runs if run.state in UNFINISHED]
            if not page.next_page_token:
                return runs
            if page.next_page_token in tokens:
                raise OutageError(str(self), "its list of runs goes round in a circle")
            tokens.add(page.next_page_token)
            query["page_token"] = page.next_page_token

    async def run(self, run_id: str) -> KubeflowRun | None:
        try:
            return await self._ask(KubeflowRun, "GET", "v2beta1", "runs", run_id)
        except KubeflowError as error:
            if error.is_about_unknown_run:
                return None
            raise

    async def stored_manifest(self, run_id: str) -> Document | None:
        """The last that was reported or, if none was, the one that the run was created with."""
        runtime = (await self._ask(_Detail, "GET", "v1beta1", "runs", run_id)).pipeline_runtime
        if not (text := runtime.workflow_manifest or runtime.pipeline_manifest):
            return None
        with contextlib.suppress(ValueError):
            if "metadata" in (manifest := msgspec.json.decode(text, type=Document)):
                return manifest
        raise OutageError(str(self), f"the stored manifest of {run_id} is no Workflow")

    async def report(self, manifest: Document) -> None:
        await self._ask(dict, "POST", "v2beta1", "workflows", json=orjson.dumps(manifest).decode())

    async def _ask(self, shape: type[T], method: str, *path: str, **request: Any) -> T:
        headers = {"Authorization": f"Bearer {self.token.read()}"} if self.token else {}
        url = self._url.joinpath("apis", *path)
        try:
            async with self._session.request(
                method, url, headers=headers, allow_redirects=False, **request
            ) as response:
                body = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise OutageError(str(self), error) from error
        try:
            if response.status == 200:
                return msgspec.json.decode(body, type=shape)
            refusal = msgspec.json.decode(body, type=_Refusal)
        except ValueError:
            refusal = _Refusal(message="its answer is not that of Kubeflow's API")
        raise KubeflowError(str(self), response.status, refusal)
