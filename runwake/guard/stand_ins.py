"""A stand-in is a pod that asks for nothing, is never scheduled, and is declared succeeded.

Until then it holds its job, so any replica finishes any stand-in, whoever made it.
"""

import orjson

from runwake.acting.objects import Document, JsonPatch, metadata_of, patch, path_of, put
from runwake.guard.review import Context, pod_target
from runwake_runtime.kubernetes.client import RefusedError
from runwake_runtime.logs import log
from runwake_schemas import Act
from runwake_watcher.engines.contract import PODS
from runwake_watcher.engines.volcano import STAND_IN
from runwake_watcher.watch.requests import WATCH_SECONDS, open_watch

NAME = "volcano-repeats"
SUCCEEDED = {"phase": "Succeeded", "message": "This task had already succeeded, and did not run."}


def as_stand_in(pod: Document) -> JsonPatch:
    """The containers stay, so that policies on images and security pass as they did before."""
    spec, metadata = pod["spec"], pod["metadata"]
    gates = [*spec.get("schedulingGates", ()), {"name": STAND_IN}]
    steps = [put(gates, "spec", "schedulingGates")]
    for marks in ("labels", "annotations"):
        steps.append(put(metadata.get(marks, {}) | {STAND_IN: "true"}, "metadata", marks))
    for kind in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(kind, ())):
            steps.append(
                put(_zeros(container.get("resources", {})), "spec", kind, index, "resources")
            )
    # A pod with a gate may have no node.
    unwanted = (key for key in ("nodeName", "resources") if key in spec)
    return steps + [{"op": "remove", "path": f"/spec/{key}"} for key in unwanted]


def _zeros(resources: Document) -> Document:
    """Explicit, because a quota refuses a container that names no amount."""
    names = ("cpu", "memory", *resources.get("requests", ()), *resources.get("limits", ()))
    return resources | dict.fromkeys(("requests", "limits"), dict.fromkeys(names, "0"))


async def keep_finishing(context: Context, namespace: str | None) -> None:
    """Runs until it is cancelled."""
    path = PODS.path(namespace)
    while True:
        revision = await finish_waiting(context, namespace)
        async with open_watch(context.kubernetes, path, STAND_IN, revision, WATCH_SECONDS) as watch:
            await watch.content.readany()


async def finish_waiting(context: Context, namespace: str | None) -> str:
    """Returns the resourceVersion up to which every stand-in has been seen."""
    query = {"labelSelector": STAND_IN, "fieldSelector": "status.phase=Pending"}
    listed = orjson.loads(await context.kubernetes.call("GET", PODS.path(namespace), query))
    for pod in listed["items"]:
        if {"name": STAND_IN} in pod["spec"].get("schedulingGates", ()):
            await _finish(context, pod)
    return str(listed["metadata"]["resourceVersion"])


async def _finish(context: Context, pod: Document) -> None:
    metadata = metadata_of(pod)
    path = path_of(PODS, metadata.namespace, metadata.name) + "/status"
    # With the version, only one replica succeeds, and so tells of it.
    change = {"metadata": {"resourceVersion": metadata.resource_version}, "status": SUCCEEDED}
    try:
        await patch(context.kubernetes, path, change)
    except RefusedError as error:
        # One pod that a policy protects must not hold up the others.
        if error.status.code not in (404, 409):
            log.error("a stand-in holds its job", pod=metadata.name, cause=str(error))
        return
    message = f"kept the work of {metadata.name} from running again, with a stand-in pod"
    act = Act(actor=NAME, kind="repeat_prevented", message=message)
    context.acts.tell(pod_target(metadata, metadata.namespace), act)
