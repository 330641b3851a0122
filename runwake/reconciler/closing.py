"""Closes one run, if the API server has just said that it has no Workflow."""

from collections.abc import Sequence
from datetime import UTC, datetime

import orjson
from cachetools import LRUCache

from runwake.acting.acts import Acts, Target
from runwake.acting.objects import Document, list_metadata
from runwake.reconciler.kubeflow_api import UNFINISHED, Kubeflow, KubeflowRun
from runwake.reconciler.last_manifest import CANCELED, DELETED, STATES, closed
from runwake.reconciler.sightings import Sighting
from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_schemas import Act
from runwake_watcher.engines.argo.workflows import ENGINE
from runwake_watcher.engines.kubeflow.marks import RUN_ID
from runwake_watcher.watch.requests import METADATA_ONLY

ACTOR = "reconcile-kubeflow"
WORKFLOWS = ENGINE.resource


class UnconfirmedError(OutageError):
    """Kubeflow took a report, which may have changed the run, but does not show that it did."""


class Closer:
    """With `namespaces`, it leaves alone the runs of any other."""

    def __init__(
        self, kubeflow: Kubeflow, kubernetes: Kubernetes, acts: Acts, namespaces: Sequence[str]
    ) -> None:
        self._kubeflow, self._kubernetes, self._acts = kubeflow, kubernetes, acts
        self._namespaces = namespaces
        # A dry run finds the same runs in every sweep, and tells of each once.
        self._told: LRUCache[str, bool] = LRUCache(100_000)

    async def live_run_ids(self, selector: str = RUN_ID) -> set[str]:
        return {
            workflow.labels[RUN_ID]
            for namespace in self._namespaces or [""]
            async for workflow in list_metadata(
                self._kubernetes, WORKFLOWS.path(namespace), selector
            )
        }

    async def close(self, run_id: str, seen: Sighting | None, listed_in: str | None = None) -> bool:
        """Whether it closed the run, or would have."""
        run = await self._kubeflow.run(run_id)
        if run is None or run.state not in UNFINISHED:
            return False
        stored = await self._kubeflow.stored_manifest(run_id) or _minimal(seen, listed_in)
        names = [stored["metadata"].get(key, "") for key in ("namespace", "name", "uid")]
        target = Target(WORKFLOWS.name, *names)
        if self._namespaces and target.namespace not in self._namespaces:
            return False
        # Anybody can put a run's id on a Workflow in their own namespace.
        seen = seen if seen and seen.target.namespace == target.namespace else None
        phase, at, why = _ending(run, seen)
        if await self._is_name_held(target, phase) or await self.live_run_ids(f"{RUN_ID}={run_id}"):
            return False
        if not self._acts.dry_run:
            await self._report(run_id, closed(stored, run_id, phase, at, why), STATES[phase])
        elif self._told.get(run_id):
            return True
        self._told[run_id] = True
        self._tell(seen.target if seen else target, run_id, run.state, phase)
        return True

    async def _is_name_held(self, target: Target, phase: str) -> bool:
        """After a final phase, Kubeflow goes on to delete whichever Workflow has that name."""
        path = WORKFLOWS.path(target.namespace)
        query = {"fieldSelector": f"metadata.name={target.name}"}
        listed = orjson.loads(await self._kubernetes.call("GET", path, query, accept=METADATA_ONLY))
        uids = [each["metadata"]["uid"] for each in listed["items"] or ()]
        return target.uid in uids if phase == CANCELED else bool(uids)

    async def _report(self, run_id: str, manifest: Document, wanted: str) -> None:
        """Only reading back counts: Kubeflow stores a final phase, and then answers 404."""
        refusal = None
        try:
            await self._kubeflow.report(manifest)
        except OutageError as error:
            refusal = error
        try:
            run = await self._kubeflow.run(run_id)
        except OutageError as error:
            raise refusal or UnconfirmedError("the run just reported", error) from error
        if run is None or run.state != wanted:
            shown = f"it took the report, but shows {run.state if run else 'no run'}, not {wanted}"
            raise refusal or UnconfirmedError(str(self._kubeflow), shown)

    def _tell(self, target: Target, run_id: str, before: str, phase: str) -> None:
        verb = "would set" if self._acts.dry_run else "set"
        because = (
            "its Workflow is gone" if phase == CANCELED else "Kubeflow had missed that outcome"
        )
        message = f"{verb} Kubeflow's run {run_id} from {before} to {STATES[phase]}: {because}"
        kind = "run_canceled" if phase == CANCELED else "outcome_reported"
        self._acts.tell(target, Act(actor=ACTOR, kind=kind, message=message))


def _minimal(seen: Sighting | None, listed_in: str | None) -> Document:
    """For a run that has no stored manifest. Kubeflow insists on these three."""
    unknown = Target("", listed_in or "kubeflow", "name-unknown", "unknown")
    target = seen.target if seen else unknown
    return {"metadata": {"name": target.name, "namespace": target.namespace, "uid": target.uid}}


def _ending(run: KubeflowRun, seen: Sighting | None) -> tuple[str, datetime, str | None]:
    """The phase to report, its time and its message."""
    now = datetime.now(UTC)
    if seen is None:
        return CANCELED, now, DELETED
    phase, at = seen.final_phase or "", seen.view.finished_at or now
    # If Kubeflow did see that outcome, the run has since been retried, out of the watcher's sight.
    if phase in STATES and not run.has_shown(STATES[phase], since=at):
        return phase, at, seen.view.message
    return CANCELED, seen.view.deletion_requested_at or now, DELETED
