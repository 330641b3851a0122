"""All that the processor knows of particular engines. One that is not here gets neutral advice.

A remedy may name `{namespace}`, `{run_name}` or `{pod}`, which are safe in a shell.
"""

from dataclasses import dataclass, replace

_DELETE_POD = "Delete it: `kubectl delete pod -n {namespace} {pod}`."


@dataclass(frozen=True, kw_only=True)
class Advice:
    """Each of the first four is the remedy for a finding.

    `works_in_pods` says that a running run which has never had a pod is doing nothing.
    `hides_cache_hits` says that a step which should make a claim can be served from the cache
    with no sign of it. `helper_pods` is a LIKE pattern for the names of pods that only such a run
    has; a run that has none, and whose cached steps have pods, gets `without_helper_pods`.
    """

    stale_cache: str = (
        "Keep the step that makes the claim out of the engine's cache, do the same for the steps "
        "that write to the claim, and start a new run."
    )
    repeated_work: str = (
        "Keep finished pods until their run has ended, and make the task safe to run twice."
    )
    leaked_pod: str = _DELETE_POD
    held_run: str = "Its metadata.finalizers name the controller that holds it: check that it runs."
    works_in_pods: bool = False
    hides_cache_hits: bool = False
    helper_pods: str | None = None
    without_helper_pods: "Advice | None" = None


NEUTRAL = Advice()

IN_PODS = Advice(works_in_pods=True)

ARGO = Advice(
    works_in_pods=True,
    stale_cache=(
        "Remove `memoize` from the step's template, delete its entry from the cache's ConfigMap, "
        "and submit the workflow again."
    ),
    repeated_work=(
        "The pod was deleted before Argo saw its result. On the workflow controller, set "
        "ARGO_POD_STATUS_CAPTURE_FINALIZER=true, and leave the deletion of pods to `podGC`."
    ),
    held_run=(
        "A finalizer holds it, usually that of artifact clean-up. Look for errors in the "
        "Workflow's ArtifactGCError condition; `argo delete --force -n {namespace} {run_name}` "
        "removes it and leaves the artifacts."
    ),
)

_CACHE_GUARD = "The guard `kubeflow-cache` does this whenever the claim is gone."
KUBEFLOW_V1 = replace(
    ARGO,
    stale_cache=(
        "Keep the step out of the cache with "
        '`.add_pod_annotation("pipelines.kubeflow.org/max_cache_staleness", "P0D")`, do the same '
        f"for the steps that write to the claim, and start a new run. {_CACHE_GUARD}"
    ),
)
KUBEFLOW_V2 = replace(
    ARGO,
    stale_cache=(
        "Call `.set_caching_options(False)` on the step and on the steps that write to the claim, "
        "and start a new run without `enable_caching=True`, which would override that. "
        + _CACHE_GUARD
    ),
    # A CreatePVC that is a hit succeeds, and creates nothing.
    hides_cache_hits=True,
    helper_pods="%-system-%-driver-%",
    without_helper_pods=KUBEFLOW_V1,
)

FLYTE = Advice(
    repeated_work=(
        "The pod was deleted before Flyte saw its result. Set `inject-finalizer: true` under "
        "`plugins.k8s` in FlytePropeller's configuration."
    ),
    leaked_pod=(
        f"{_DELETE_POD} Flyte leaves a pod's sidecars running unless `delete-resource-on-finalize: "
        "true` is set under `plugins.k8s`."
    ),
    held_run="Only FlytePropeller removes its finalizer: check that it runs, and read its log.",
)

VOLCANO = Advice(
    repeated_work=(
        "Volcano recreates a succeeded pod that is deleted from an unfinished job. Keep clean-up "
        "scripts and node scale-down away from those pods until the job has ended, or enable the "
        "guard `volcano-repeats`."
    ),
    works_in_pods=True,
)

RAY = Advice(
    leaked_pod="Delete its RayCluster, and set `shutdownAfterJobFinishes: true` in future."
)

BY_ENGINE = {"argo": ARGO, "kubeflow": KUBEFLOW_V2, "flyte": FLYTE, "volcano": VOLCANO}
BY_ENGINE |= {"ray": RAY} | dict.fromkeys(("job", "jobset", "pytorch", "spark", "trainer"), IN_PODS)
HELPER_PODS = [each.helper_pods for each in BY_ENGINE.values() if each.helper_pods]


def advice_for(engine: str) -> Advice:
    return BY_ENGINE.get(engine, NEUTRAL)
