"""Kubeflow's API on loopback: its recorded answers, and its rules for a reported Workflow."""

import asyncio
import copy
import json
import lzma
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer

RECORDED = Path(__file__).parents[1] / "kubeflow"
ANSWERS, STEPS = (
    json.loads(lzma.decompress((RECORDED / f"{name}.json.xz").read_bytes()))
    for name in ("answers", "steps")
)
RUN_ID = "pipeline/runid"
FINAL = {"Succeeded": "SUCCEEDED", "Failed": "FAILED", "Error": "FAILED"}
LONG_AGO = "2020-01-01T00:00:00Z"


def stored_manifest():
    runtime = ANSWERS["get-stored-manifest"]["response"]["pipeline_runtime"]
    return json.loads(runtime["workflow_manifest"])


def _recorded(answer):
    return web.json_response(answer["response"], status=answer["status"])


class FakeKubeflow:
    """With a `token` it is in multi-user mode. `faults` maps a part of a request to a status."""

    def __init__(self, page_runs=2):
        self._page_runs = page_runs
        self.runs, self.manifests, self.homes = {}, {}, {}
        self.reports, self.faults = [], {}
        self.token = None
        self.keeps_its_state = False
        self.before_manifest = lambda run_id: asyncio.sleep(0)

    def add(self, namespace, run_id=None, *, stored=True, created_at=LONG_AGO, **metadata):
        run_id = run_id or str(uuid.uuid4())
        run = copy.deepcopy(ANSWERS["run-before"])
        self.runs[run_id] = run | {"run_id": run_id, "created_at": created_at}
        self.homes[run_id] = namespace
        if stored:
            manifest = self.manifests[run_id] = stored_manifest()
            manifest["metadata"] |= {"namespace": namespace, "uid": str(uuid.uuid4()), **metadata}
            manifest["metadata"]["labels"][RUN_ID] = run_id
        return run_id

    def states(self, *run_ids):
        return [self.runs[run_id]["state"] for run_id in run_ids]

    @asynccontextmanager
    async def serving(self):
        app = web.Application(middlewares=[self._admit])
        app.router.add_get("/apis/v2beta1/runs", self._list)
        app.router.add_get("/apis/{version}/runs/{id}", self._get)
        app.router.add_post("/apis/v2beta1/workflows", self._report)
        async with TestServer(app, host="127.0.0.1") as server:
            self.url = str(server.make_url(""))
            yield self

    @web.middleware
    async def _admit(self, request, handler):
        for part, status in self.faults.items():
            if part in f"{request.method} {request.path_qs}":
                return web.json_response({"code": 13, "message": "Failed"}, status=status)
        if self.token and request.path.endswith("/runs") and "namespace" not in request.query:
            return _recorded(ANSWERS["multi-user"][0])
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return _recorded(ANSWERS["multi-user"][1])
        return await handler(request)

    async def _list(self, request):
        recorded = ANSWERS["list-unfinished"]["request"]["params"]["filter"]
        assert json.loads(request.query["filter"]) == json.loads(recorded)
        states = json.loads(recorded)["predicates"][0]["string_values"]["values"]
        found = [
            run
            for run_id, run in sorted(self.runs.items())
            if run["state"] in states
            and run_id >= request.query.get("page_token", "")
            and not (self.token and self.homes[run_id] != request.query["namespace"])
        ]
        first, rest = found[: self._page_runs], found[self._page_runs :]
        page = {"runs": first, "total_size": len(found)} if found else {}
        more = {"next_page_token": rest[0]["run_id"]} if rest else {}
        return web.json_response(page | more)

    async def _get(self, request):
        if (run_id := request.match_info["id"]) not in self.runs:
            return _recorded(ANSWERS["report-unknown-run"])
        if request.match_info["version"] == "v2beta1":
            return web.json_response(self.runs[run_id])
        await self.before_manifest(run_id)
        manifest = self.manifests.get(run_id)
        runtime = {"workflow_manifest": json.dumps(manifest)} if manifest else {}
        answer = ANSWERS["get-stored-manifest"]["response"] | {"pipeline_runtime": runtime}
        return web.json_response(answer)

    async def _report(self, request):
        if not isinstance(text := await request.json(), str):
            return _recorded(ANSWERS["report-body-not-a-string"])
        manifest = json.loads(text)
        metadata, phase = manifest["metadata"], manifest["status"]["phase"]
        assert metadata["name"] and metadata["namespace"] and metadata["uid"]
        assert "pipeline/persistedFinalState" not in metadata["labels"]
        self.reports.append(manifest)
        run_id = metadata["labels"][RUN_ID]
        stopping = manifest.get("spec", {}).get("activeDeadlineSeconds") == 0
        if not self.keeps_its_state:
            self.manifests[run_id] = manifest
            self.runs[run_id]["state"] = FINAL.get(phase, "CANCELING" if stopping else "CANCELED")
        if phase in FINAL:
            message = f"Failed to add PersistedFinalState label to workflow {metadata['name']}"
            return web.json_response({"code": 5, "message": message}, status=404)
        return web.json_response({})
