"""Why a pod makes no progress, in words that stay the same while only numbers change."""

import re

from runwake_schemas import NAME_LIMIT, Blocked
from runwake_watcher.decode.kubernetes_types import Condition, ContainerStatus, PodObject
from runwake_watcher.engines.contract import AnyEngine
from runwake_watcher.limits import text_cache
from runwake_watcher.masking import safe_text

WAITING_CAUSES = {
    "ErrImagePull": "image_pull",
    "ImagePullBackOff": "image_pull",
    "ImageInspectError": "image_pull",
    "RegistryUnavailable": "image_pull",
    "SignatureValidationFailed": "image_pull",
    "InvalidImageName": "invalid_image",
    "ErrImageNeverPull": "invalid_image",
    "CreateContainerConfigError": "config",
    "CreateContainerError": "container_error",
    "RunContainerError": "container_error",
    "PreCreateHookError": "container_error",
    "PostStartHookError": "container_error",
    "CrashLoopBackOff": "crash_loop",
}
CLAIM_CAUSES = {
    "is being deleted": "terminating_claim",
    "not found": "missing_claim",
    "bound to non-existent": "lost_claim",
}
# The first match wins. Taints and cordons come last, as most clusters have some such node.
SCHEDULER_CAUSES = {
    "unbound immediate PersistentVolumeClaims": "unbound_claim",
    "waiting for ephemeral volume": "unbound_claim",
    "Insufficient": "insufficient_resources",
    "Too many pods": "insufficient_resources",
    "volume node affinity": "volume_placement",
    "PersistentVolume's node affinity": "volume_placement",
    "max volume count": "volume_placement",
    "available persistent volumes": "volume_placement",
    "pod affinity": "pod_affinity",
    "anti-affinity": "pod_affinity",
    "topology spread": "pod_affinity",
    "free ports": "host_port",
    "node affinity/selector": "node_selector",
    "node selector": "node_selector",
    "taint": "taint",
    "were unschedulable": "no_nodes",
    "no nodes available": "no_nodes",
}
# These schedulers call a pod unschedulable while its queue or its gang has no room.
QUEUEING_SCHEDULERS = frozenset({"volcano", "yunikorn", "kai-scheduler"})
POD_GROUP = "scheduling.k8s.io/group-name"
_CLAIM = re.compile(rf'persistentvolumeclaim "([^"]{{1,253}})" ({"|".join(CLAIM_CAUSES)})')
_LACKING = re.compile(r"Insufficient ([\w/-]++(?:\.[\w/-]++)*+)")


def is_queued(pod: PodObject, engine: AnyEngine | None) -> bool:
    by_engine = engine is not None and engine.queues_pods
    grouped = POD_GROUP in pod.metadata.annotations
    return by_engine or grouped or pod.spec.scheduler_name in QUEUEING_SCHEDULERS


def unscheduled(condition: Condition, queued: bool) -> Blocked | None:
    """Read a PodScheduled condition that is False."""
    if condition.reason == "SchedulingGated":
        return Blocked("scheduling_gate", None, safe_text(condition.message))
    if condition.reason != "Unschedulable":
        return None
    blocked = _unschedulable(condition.message or "")
    if queued and blocked.cause in ("unschedulable", "insufficient_resources"):
        return Blocked("queued", None, blocked.message)
    return blocked


@text_cache(256)
def _unschedulable(message: str) -> Blocked:
    shown = safe_text(message) or None
    if claim := _CLAIM.search(message):
        return Blocked(CLAIM_CAUSES[claim[2]], safe_text(claim[1], NAME_LIMIT), shown)
    reasons = message.partition(" preemption:")[0]
    cause = next((cause for words, cause in SCHEDULER_CAUSES.items() if words in reasons), None)
    lacking = ", ".join(sorted(set(_LACKING.findall(reasons))))
    return Blocked(cause or "unschedulable", safe_text(lacking, NAME_LIMIT) or None, shown)


def held_up(container: ContainerStatus) -> Blocked | None:
    waiting = container.state.waiting
    if waiting is None or waiting.reason not in WAITING_CAUSES:
        return None
    detail = safe_text(container.name, NAME_LIMIT)
    return Blocked(WAITING_CAUSES[waiting.reason], detail, safe_text(waiting.message))
