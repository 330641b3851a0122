"""One version of a pod, normalized. What it means for the task is the processor's to say."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from runwake_schemas import LIST_LIMIT, NAME_LIMIT, Deletion, Exit, Pod
from runwake_watcher.decode.kubernetes_types import (
    ContainerStatus,
    Metadata,
    PodObject,
    PodStatus,
    Terminated,
)
from runwake_watcher.engines.contract import AnyEngine, usual_main_containers
from runwake_watcher.masking import safe_text, safe_word
from runwake_watcher.normalize.blocked_causes import held_up, unscheduled

DISRUPTIONS = {
    "PreemptionByScheduler": "preempted",
    "PreemptionByKubeScheduler": "preempted",
    "EvictionByEvictionAPI": "evicted",
    "DeletionByTaintManager": "node_lost",
    "DeletionByDeviceTaintManager": "evicted",
    "DeletionByPodGC": "node_lost",
}
POD_REASONS = {
    "Evicted": "evicted",
    "Preempting": "preempted",
    "DeadlineExceeded": "deadline",
    "NodeLost": "node_lost",
    "NodeShutdown": "node_lost",
    "Shutdown": "node_lost",
    "Terminated": "node_lost",
}
LONGEST_GRACE_SECONDS = 2**31 - 1


def read_pod(source: PodObject, engine: AnyEngine | None, orphaned: bool) -> Pod:
    metadata, spec, status = source.metadata, source.spec, source.status
    pod = Pod(
        stage="scheduled" if spec.node_name else "created",
        phase=safe_word(status.phase),
        mark=engine.mark(metadata) if engine else None,
        node=safe_text(spec.node_name, NAME_LIMIT),
        created_at=metadata.creation_timestamp,
        orphaned=orphaned,
    )
    if metadata.deletion_timestamp:
        pod.deletion = _deletion(
            metadata.deletion_timestamp, metadata.deletion_grace_period_seconds
        )
    for volume in spec.volumes:
        if volume.persistent_volume_claim and len(pod.claims) < LIST_LIMIT:
            pod.claims += (safe_text(volume.persistent_volume_claim.claim_name, NAME_LIMIT),)
    _read_conditions(pod, status)
    main = _main_containers(metadata, status.container_statuses, engine)
    _read_progress(pod, status, main)
    policy = spec.restart_policy
    if policy == "Always" and engine and not engine.runs_services:
        policy = "Never"
    pod.exit = _exit(status, main, policy, pod.disruption)
    if pod.exit:
        pod.blocked = None
    return pod


def _deletion(due: datetime, grace: int) -> Deletion:
    grace = min(max(grace, 0), LONGEST_GRACE_SECONDS)
    try:
        return Deletion(due - timedelta(seconds=grace), grace)
    except OverflowError:
        return Deletion(due)


def _read_conditions(pod: Pod, status: PodStatus) -> None:
    for condition in status.conditions:
        kind = condition.type
        if kind == "Ready":
            pod.ready = condition.status == "True"
        elif kind == "PodScheduled":
            if condition.status == "False" and status.phase != "Running":
                pod.blocked = unscheduled(condition)
        elif kind == "DisruptionTarget" and condition.status == "True":
            pod.disruption = DISRUPTIONS.get(condition.reason or "")


def _main_containers(
    metadata: Metadata, containers: Sequence[ContainerStatus], engine: AnyEngine | None
) -> Sequence[ContainerStatus]:
    if len(containers) < 2:
        return containers
    choose = engine.main_containers if engine else usual_main_containers
    names = set(choose(metadata, [container.name for container in containers]))
    return [container for container in containers if container.name in names]


def _read_progress(pod: Pod, status: PodStatus, main: Sequence[ContainerStatus]) -> None:
    for container in status.init_container_statuses + status.container_statuses:
        if container.restart_count:
            pod.restarts = min(pod.restarts + container.restart_count, 2**31 - 1)
        if container.state.waiting and not pod.blocked:
            pod.blocked = held_up(container)
    started = status.phase in ("Running", "Succeeded")
    if status.phase == "Running" and main:
        # A sidecar alone makes the phase Running.
        started = any(container.state.waiting is None for container in main)
    for container in main:
        ran = container.state.running or container.state.terminated
        ran = ran or container.last_state.terminated
        # The kubelet invents an exit for a container that was deleted before it started.
        if ran and not (isinstance(ran, Terminated) and ran.reason == "ContainerStatusUnknown"):
            started = True
            pod.started_at = pod.started_at or _known(ran.started_at)
    if started:
        pod.stage = "started"
    elif init := status.init_container_statuses:
        pod.stage = "starting" if init[-1].state.terminated else "initializing"
    elif main:
        pod.stage = "starting"


def _exit(
    status: PodStatus, main: Sequence[ContainerStatus], restart_policy: str, disruption: str | None
) -> Exit | None:
    ended = [end for container in main if (end := container.state.terminated)]
    failure = next((end for end in ended if end.exit_code), None) if ended else None
    all_ended = bool(ended) and len(ended) == len(main)
    if status.phase not in ("Succeeded", "Failed"):
        restarts = restart_policy == "Always" or (restart_policy == "OnFailure" and failure)
        if restarts or not all_ended:
            return None
    elif status.phase == "Failed" and not all_ended and not failure:
        failure = _any_failure(status)
    last = failure or max(ended, key=_finish_order, default=None)
    succeeded = not failure and (all_ended or status.phase == "Succeeded")
    interruption = disruption or POD_REASONS.get(status.reason or "")
    if interruption:
        reason = interruption
    elif succeeded:
        reason = "completed"
    else:
        reason = "out_of_memory" if last and last.reason == "OOMKilled" else "error"
    message = None if reason == "completed" else safe_text(status.message)
    if last is None:
        return Exit(reason, None, message)
    return Exit(reason, last.exit_code, message, _known(last.finished_at))


def _any_failure(status: PodStatus) -> Terminated | None:
    """A pod can fail before its main container starts, or between two of its restarts."""
    for container in status.init_container_statuses + status.container_statuses:
        end = container.state.terminated
        if container.state.waiting:
            end = container.last_state.terminated
        if end and end.exit_code:
            return end
    return None


def _finish_order(end: Terminated) -> float:
    return end.finished_at.timestamp() if end.finished_at else 0


def _known(time: datetime | None) -> datetime | None:
    """Container runtimes write 1970 for a time that never came."""
    return time if time and time.year > 1970 else None
