"""Turns Kubeflow's cache off for a step whose claim is gone, and for the rest of its run.

A claim that is made anew is empty, so the steps that fill it must run too. That is written into
the Workflow first. Until a run has succeeded on the new claim, it holds for other runs as well.
"""

from datetime import timedelta

import orjson

from runwake.acting.objects import (
    Document,
    JsonPatch,
    fetch,
    fetch_metadata,
    metadata_of,
    patch,
    path_of,
    put,
)
from runwake.guard import kubeflow_steps as steps
from runwake.guard.review import Context, Request, pod_target
from runwake_runtime.kubernetes.client import RefusedError
from runwake_schemas import Act
from runwake_watcher.decode.kubernetes_types import Metadata, OwnerReference
from runwake_watcher.engines.argo.workflows import ENGINE, NODE_NAME
from runwake_watcher.engines.contract import CLAIMS, PODS
from runwake_watcher.engines.kubeflow.marks import cached_claims

NAME = "kubeflow-cache"
CACHE_OFF = "runwake.io/cache-off"
NOTE_LIFE = timedelta(days=30)


async def review(context: Context, request: Request) -> JsonPatch | None:
    pod = request.object or {}
    metadata = metadata_of(pod)
    owner = metadata.controller()
    if owner is None or owner.kind != ENGINE.resource.kind:
        return None
    step = _Step(context, pod, metadata, owner)
    if step.driver is None and metadata.labels.get(steps.CACHE_ENABLED) != "true":
        return None
    return await step.review()


class _Step:
    def __init__(
        self, context: Context, pod: Document, metadata: Metadata, owner: OwnerReference
    ) -> None:
        self._context, self._kubernetes = context, context.kubernetes
        self._pod, self._metadata, self._owner = pod, metadata, owner
        self._namespace = metadata.namespace
        self._run_path = path_of(ENGINE.resource, self._namespace, owner.name)
        self._index = steps.driver_index(pod)
        self.driver = None if self._index is None else pod["spec"]["containers"][self._index]

    async def review(self) -> JsonPatch | None:
        run = await fetch_metadata(self._kubernetes, self._run_path)
        if run is None or run.uid != self._owner.uid:
            return None
        run_is_off = CACHE_OFF in run.annotations
        step_is_off = steps.CACHE_DISABLED in steps.flags_of(self.driver or {})
        if step_is_off and not run_is_off:
            return None
        claims = await self._claims_served()
        if gone := [claim for claim in claims if await self._is_gone(claim)]:
            await self._switch_run_off(gone, f"the claim {gone[0]} does not exist")
            return self._cache(on=False)
        if claims:
            if unfilled := [claim for claim in claims if await self._is_unfilled(claim)]:
                await self._switch_run_off(unfilled, f"the claim {unfilled[0]} may still be empty")
            # Without the cache, the step would fail to create a claim that exists.
            return self._cache(on=True) if step_is_off else None
        if run_is_off and not step_is_off:
            self._tell(f"the cache off for {self._metadata.name}, as for the steps before it")
            return self._cache(on=False)
        return None

    async def _claims_served(self) -> list[str]:
        """The claims that the cache may pass off as this step's work."""
        if self.driver is None:
            manifest = steps.v1_claim_manifest(self._pod)
            return await self._ask_v1_cache(manifest.get("metadata", {})) if manifest else []
        if argument := steps.v2_claim_argument(self.driver):
            workflow = await fetch(self._kubernetes, self._run_path) or {}
            name = steps.v2_claim_name(
                argument, self._metadata.annotations.get(NODE_NAME, ""), workflow
            )
            return [name] if name else []
        return []

    async def _ask_v1_cache(self, wanted: Document) -> list[str]:
        """A dry run passes through the cache. If that stays silent, it may still serve the pod."""
        trial = self._pod | {"metadata": self._pod["metadata"] | {"ownerReferences": None}}
        pods = PODS.path(self._namespace)
        try:
            answer = await self._kubernetes.call("POST", pods, {"dryRun": "All"}, trial)
        except RefusedError:
            served = Metadata()
        else:
            served = metadata_of(orjson.loads(answer))
        if claims := cached_claims(served):
            return list(claims)
        name = wanted.get("name") or wanted.get("generateName")
        return [str(name)] if name and steps.CACHE_KEY not in served.annotations else []

    async def _is_gone(self, claim: str) -> bool:
        found = await fetch_metadata(self._kubernetes, path_of(CLAIMS, self._namespace, claim))
        return found is None or found.deletion_timestamp is not None

    async def _is_unfilled(self, claim: str) -> bool:
        """Whether another run made the claim anew, and has not been seen to succeed."""
        noted = await self._context.notes.read(self._topic(claim))
        if noted is None or noted.endswith(f"/{self._owner.uid}"):
            return False
        name, _, uid = noted.rpartition("/")
        maker = await fetch(self._kubernetes, path_of(ENGINE.resource, self._namespace, name)) or {}
        if maker.get("status", {}).get("phase") != "Succeeded" or maker["metadata"]["uid"] != uid:
            return True
        if not self._context.acts.dry_run:
            await self._context.notes.remove(self._topic(claim))
        return False

    async def _switch_run_off(self, claims: list[str], because: str) -> None:
        """Raises if that could not be stored, and then the step is left as it is."""
        if not self._context.acts.dry_run:
            maker = f"{self._owner.name}/{self._owner.uid}"
            for claim in claims:
                await self._context.notes.write(self._topic(claim), maker, NOTE_LIFE)
            run = await fetch(self._kubernetes, self._run_path) or {"metadata": {}}
            marked = "annotations" in run["metadata"]
            mark = put("true", "metadata", "annotations", CACHE_OFF)
            change = [
                {"op": "test", "path": "/metadata/uid", "value": self._owner.uid},
                *([] if marked else [put({}, "metadata", "annotations")]),
                mark,
                *steps.templates_without_cache(run),
            ]
            await patch(self._kubernetes, self._run_path, change)
        self._tell(f"the cache off for the rest of this run, because {because}")

    def _cache(self, on: bool) -> JsonPatch:
        if self.driver is None or self._index is None:
            return [put(str(on).lower(), "metadata", "labels", steps.CACHE_ENABLED)]
        return [put(steps.with_cache(self.driver, on), "spec", "containers", self._index, "args")]

    def _tell(self, what: str) -> None:
        message = f"{'would turn' if self._context.acts.dry_run else 'turned'} {what}"
        act = Act(actor=NAME, kind="cache_off", message=message)
        self._context.acts.tell(pod_target(self._metadata, self._namespace), act)

    def _topic(self, claim: str) -> str:
        return f"{NAME}/{self._namespace}/{claim}"
