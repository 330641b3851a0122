"""Keeps Volcano from doing a succeeded task again when its pod is deleted or evicted.

The deletion leaves a note with the job's two restart counters. Volcano then creates the pod anew.
If its counters are still those of the note, nobody asked for a restart, and it becomes a stand-in.
A note serves once, so if the stand-in is refused, Volcano's next try runs the work.
"""

from datetime import timedelta

from runwake.acting.objects import Document, JsonPatch, fetch, metadata_of, patch, path_of
from runwake.guard.review import Context, Request, pod_target
from runwake.guard.stand_ins import NAME, as_stand_in
from runwake_schemas import Act
from runwake_watcher.decode.kubernetes_types import Metadata, OwnerReference
from runwake_watcher.engines.contract import PODS
from runwake_watcher.engines.volcano import ENGINE, OUT_OF_SYNC, STAND_IN, TASK_INDEX, TASK_SPEC

VERSION, RETRY_COUNT = "volcano.sh/job-version", "volcano.sh/job-retry-count"
# Volcano applies no policy to a pod whose version is below its job's.
OUTDATED = "-1"
UNDER_WAY = ("", "Pending", "Inqueue", "Running")
NOTE_LIFE = timedelta(days=1)


async def review(context: Context, request: Request) -> JsonPatch | None:
    if request.operation == "CREATE" and not request.is_eviction:
        return await _on_creation(context, request.object or {})
    # Anybody who can reach the guard could send it a request, so the pod is read anew.
    name = request.old_object["metadata"]["name"] if request.old_object else request.name
    if pod := await fetch(context.kubernetes, path_of(PODS, request.namespace, name)):
        await _on_deletion(context, request, pod)
    return None


async def _on_creation(context: Context, pod: Document) -> JsonPatch | None:
    metadata = metadata_of(pod)
    if (job := _job_of(metadata)) is None or context.acts.dry_run:
        return None
    topic = _topic(job, metadata)
    noted = await context.notes.read(topic)
    if noted is None or not await context.notes.remove(topic):
        return None
    counters = f"{metadata.annotations.get(VERSION)}/{metadata.annotations.get(RETRY_COUNT)}"
    return as_stand_in(pod) if counters == noted else None


async def _on_deletion(context: Context, request: Request, pod: Document) -> None:
    metadata = metadata_of(pod)
    if (owner := _job_of(metadata)) is None or metadata.deletion_timestamp:
        return
    if pod.get("status", {}).get("phase") != "Succeeded" and STAND_IN not in metadata.labels:
        return
    counters = None
    if (
        request.user_info.username != context.volcano_user
        and OUT_OF_SYNC not in metadata.annotations
    ):
        job_path = path_of(ENGINE.resource, metadata.namespace, owner.name)
        job = await fetch(context.kubernetes, job_path)
        if job and job["metadata"]["uid"] == owner.uid:
            counters = counters_if_replaced(job, metadata)
    if context.acts.dry_run:
        if counters:
            message = f"would keep the work of {metadata.name} from running again"
            act = Act(actor=NAME, kind="repeat_prevented", message=message)
            context.acts.tell(pod_target(metadata, metadata.namespace), act)
    elif counters is None:
        await context.notes.remove(_topic(owner, metadata))
    else:
        await context.notes.write(_topic(owner, metadata), counters, NOTE_LIFE)
        # A write to the pod would make a deletion fail that insists on the pod's version.
        pinned = (request.delete_options.get("preconditions") or {}).get("resourceVersion")
        if metadata.annotations.get(VERSION) != OUTDATED and not pinned:
            change = {"metadata": {"uid": metadata.uid, "annotations": {VERSION: OUTDATED}}}
            await patch(
                context.kubernetes, path_of(PODS, metadata.namespace, metadata.name), change
            )


def counters_if_replaced(job: Document, pod: Metadata) -> str | None:
    """None if the job is ending or restarting, or has been scaled down to do without this pod."""
    status = job.get("status", {})
    if "deletionTimestamp" in job["metadata"]:
        return None
    if status.get("state", {}).get("phase", "") not in UNDER_WAY:
        return None
    replicas = {task.get("name"): task.get("replicas", 0) for task in job["spec"].get("tasks", ())}
    index = pod.annotations.get(TASK_INDEX) or pod.name.rpartition("-")[2]
    if int(index) >= replicas.get(pod.annotations.get(TASK_SPEC), 0):
        return None
    return f"{status.get('version', 0)}/{status.get('retryCount', 0)}"


def _job_of(pod: Metadata) -> OwnerReference | None:
    owner = pod.controller()
    return owner if owner and owner.api_version.startswith(f"{ENGINE.resource.group}/") else None


def _topic(job: OwnerReference, pod: Metadata) -> str:
    return f"{NAME}/{pod.namespace}/{job.uid}/{pod.name}"
