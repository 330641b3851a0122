"""Times and blocks in words, for causes and findings."""

from datetime import UTC, datetime, timedelta

import humanize

BLOCKS = {
    "invalid_image": "its image can never be pulled as named",
    "image_pull": "its image can't be pulled",
    "config": "its container's configuration is incomplete",
    "container_error": "its container can't be started",
    "crash_loop": "its container keeps crashing",
    "missing_claim": "its volume claim is missing",
    "terminating_claim": "its volume claim is being deleted",
    "lost_claim": "the volume behind its claim is gone",
    "unbound_claim": "its claim has no volume",
    "mount": "a volume can't be mounted",
    "sandbox": "its sandbox or network can't be set up",
    "device": "its devices can't be prepared",
    "volume_placement": "no node can attach its volumes",
    "node_selector": "no node matches its selector",
    "taint": "it tolerates no node's taints",
    "no_nodes": "no node takes pods",
    "pod_affinity": "no node meets its affinity rules",
    "host_port": "its host port is taken",
    "insufficient_resources": "no node has room for it",
    "unschedulable": "it can't be scheduled",
    "scheduling_gate": "a scheduling gate holds it",
    "queued": "it is queued by its scheduler",
    "waiting_for_lock": "it is queued for a lock",
    "quota_exceeded": "a resource quota refuses its pod",
    "pod_security": "Pod Security refuses its pod",
    "creation_refused": "the creation of its pod is refused",
    "submission_failed": "it could not be submitted",
}
# A pod that is blocked by one of these only waits for its turn.
QUEUEING = frozenset({"scheduling_gate", "queued", "waiting_for_lock"})


def block_in_words(cause: str, detail: str | None = None) -> str:
    return BLOCKS.get(cause, words(cause)) + (f" ({detail})" if detail else "")


def delay_in_words(cause: str, container: str | None, ended: str | None) -> str:
    if cause == "sidecar":
        return f"can't end: container {ended} has exited, but {container} still runs"
    if cause == "init":
        return "is still initializing" + (f", in init container {container}" if container else "")
    return "has not started: its containers are still being created"


def words(reason: str | None) -> str:
    return (reason or "unknown").replace("_", " ")


def span(length: timedelta) -> str:
    return humanize.naturaldelta(length)


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
