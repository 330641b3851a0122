"""Goes through Kubeflow's unfinished runs, and closes those that have no Workflow.

In a wrong cluster none has one. So a sweep closes only a few whose deletion the log does not show.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from runwake.acting import metrics
from runwake.acting.objects import list_metadata
from runwake.reconciler.closing import Closer, UnconfirmedError
from runwake.reconciler.kubeflow_api import Kubeflow, KubeflowError, KubeflowRun
from runwake.reconciler.sightings import Sighting, Sightings
from runwake_runtime.errors import OutageError
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_runtime.logs import log
from runwake_watcher.engines.contract import NAMESPACES

# Unless the log has seen its Workflow, a younger run may only now be being created.
YOUNG = timedelta(minutes=2)
CLOSINGS_AT_ONCE = 8

Result = Literal["closed", "left", "failed", "unconfirmed", "held_back", "unlisted"]


class Sweeper:
    def __init__(
        self,
        kubeflow: Kubeflow,
        kubernetes: Kubernetes,
        closer: Closer,
        sightings: Sightings | None,
        namespaces: Sequence[str],
    ) -> None:
        self._kubeflow, self._kubernetes, self._closer = kubeflow, kubernetes, closer
        self._sightings, self._namespaces = sightings, namespaces
        self._turns = asyncio.Semaphore(CLOSINGS_AT_ONCE)
        self._closing: set[str] = set()

    async def sweep(self, cap: int) -> Counter[Result]:
        unfinished, refusals = await unfinished_runs(
            self._kubeflow, self._kubernetes, self._namespaces
        )
        for namespace, refusal in refusals.items():
            metrics.FAILURES.inc()
            log.warning("could not list runs", namespace=namespace, cause=str(refusal))
        tally = Counter[Result]({"unlisted": len(refusals)})
        live = await self._closer.live_run_ids()
        orphans = [run for run_id, (run, _) in unfinished.items() if run_id not in live]
        found = await self._sightings.find(orphans) if orphans and self._sightings else {}
        shown_gone = {run_id for run_id, seen in found.items() if seen and seen.gone}
        old = datetime.now(UTC) - YOUNG
        others = [
            run.run_id
            for run in orphans
            if run.run_id not in shown_gone
            and (found.get(run.run_id) or (run.created_at and run.created_at < old))
        ]

        async def close(run_ids: Sequence[str]) -> Counter[Result]:
            closings = (self.close(each, found.get(each), unfinished[each][1]) for each in run_ids)
            return Counter(await asyncio.gather(*closings))

        tally += await close(sorted(shown_gone))
        # Only reports use up the cap, so a run that can never be read starves no other.
        while others and cap > 0:
            done = await close(others[:cap])
            others, cap, tally = others[cap:], cap - reported(done), tally + done
            if done["failed"] >= CLOSINGS_AT_ONCE:
                break
        tally["failed"] += tally["unconfirmed"]
        tally["held_back"] = len(others)
        return tally

    async def close(self, run_id: str, seen: Sighting | None, namespace: str | None) -> Result:
        if run_id in self._closing or (self._namespaces and namespace not in self._namespaces):
            return "left"
        self._closing.add(run_id)
        try:
            async with self._turns:
                return "closed" if await self._closer.close(run_id, seen, namespace) else "left"
        except OutageError as error:
            metrics.FAILURES.inc()
            log.warning("could not close a run", run_id=run_id, cause=str(error))
            return "unconfirmed" if isinstance(error, UnconfirmedError) else "failed"
        finally:
            self._closing.discard(run_id)


def reported(tally: Counter[Result]) -> int:
    return tally["closed"] + tally["unconfirmed"]


async def unfinished_runs(
    kubeflow: Kubeflow, kubernetes: Kubernetes, namespaces: Sequence[str]
) -> tuple[dict[str, tuple[KubeflowRun, str | None]], dict[str, KubeflowError]]:
    """Each run by its id, with the namespace that listed it; and the namespaces that refused."""
    if not namespaces:
        try:
            return {run.run_id: (run, None) for run in await kubeflow.unfinished(None)}, {}
        except KubeflowError as error:
            if not error.wants_namespace:
                raise
        namespaces = [each.name async for each in list_metadata(kubernetes, NAMESPACES.path(None))]
    runs: dict[str, tuple[KubeflowRun, str | None]] = {}
    refusals = {}
    for namespace in namespaces:
        try:
            runs |= {run.run_id: (run, namespace) for run in await kubeflow.unfinished(namespace)}
        except KubeflowError as error:
            refusals[namespace] = error
    if len(refusals) == len(namespaces):
        raise refusals[namespaces[0]]
    return runs, refusals
