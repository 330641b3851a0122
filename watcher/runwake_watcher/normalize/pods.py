"""One version of a pod, normalized. What it means for the task is the processor's to say."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from runwake_schemas import LIST_LIMIT, NAME_LIMIT, Deletion, Pod, Straggler
from runwake_watcher.decode.kubernetes_types import (
    ContainerStatus,
    Metadata,
    PodObject,
    PodStatus,
    Terminated,
)
from runwake_watcher.engines.contract import AnyEngine, usual_main_containers
from runwake_watcher.masking import safe_name, safe_text, safe_word
from runwake_watcher.normalize.blocked_causes import held_up, is_queued, unscheduled
from runwake_watcher.normalize.exits import (
    End,
    interruption_of,
    is_made_up,
    known,
    read_crash,
    read_exit,
    will_restart,
)
from runwake_watcher.normalize.requests import footprint_of

# Those after which the pod is deleted. The kubelet's own leaves it in place, as failed.
DISRUPTIONS = {
    "PreemptionByScheduler": "preempted",
    "PreemptionByKubeScheduler": "preempted",
    "EvictionByEvictionAPI": "evicted",
    "DeletionByTaintManager": "node_lost",
    "DeletionByDeviceTaintManager": "evicted",
    "DeletionByPodGC": "node_lost",
}
LONGEST_GRACE_SECONDS = 2**31 - 1


def read_pod(source: PodObject, engine: AnyEngine | None, orphaned: bool) -> Pod:
    metadata, spec, status = source.metadata, source.spec, source.status
    pod = Pod(
        stage="scheduled" if spec.node_name else "created",
        phase=safe_word(status.phase),
        mark=engine.mark(metadata) if engine else None,
        node=safe_name(spec.node_name),
        created_at=metadata.creation_timestamp,
        orphaned=orphaned,
        admitted_at=status.start_time,
        priority_class=safe_name(spec.priority_class_name),
    )
    pod.requests, pod.images = footprint_of(source)
    if metadata.deletion_timestamp:
        pod.deletion = _deletion(
            metadata.deletion_timestamp, metadata.deletion_grace_period_seconds
        )
    for volume in spec.volumes:
        if volume.persistent_volume_claim and len(pod.claims) < LIST_LIMIT:
            pod.claims += (safe_text(volume.persistent_volume_claim.claim_name, NAME_LIMIT),)
    notice = _read_conditions(pod, source, engine)
    main = _main_containers(metadata, status.container_statuses, engine)
    any_ended = _read_progress(pod, status, main)
    if any_ended or status.phase in ("Succeeded", "Failed"):
        _read_ends(pod, source, main, engine, notice)
    return pod


def _deletion(due: datetime, grace: int) -> Deletion:
    grace = min(max(grace, 0), LONGEST_GRACE_SECONDS)
    try:
        return Deletion(due - timedelta(seconds=grace), grace)
    except OverflowError:
        return Deletion(due)


def _read_conditions(pod: Pod, source: PodObject, engine: AnyEngine | None) -> str | None:
    """Returns the message of a disruption, if one is announced."""
    status, notice = source.status, None
    for condition in status.conditions:
        kind = condition.type
        if kind == "Ready":
            pod.ready = condition.status == "True"
        elif kind == "PodScheduled":
            if condition.status == "False" and status.phase != "Running":
                pod.blocked = unscheduled(condition, is_queued(source, engine))
        elif kind == "DisruptionTarget" and condition.status == "True":
            pod.disruption = DISRUPTIONS.get(condition.reason or "")
            if pod.disruption or condition.reason == "TerminationByKubelet":
                notice = condition.message or ""
    return notice


def _main_containers(
    metadata: Metadata, containers: Sequence[ContainerStatus], engine: AnyEngine | None
) -> Sequence[ContainerStatus]:
    if len(containers) < 2:
        return containers
    choose = engine.main_containers if engine else usual_main_containers
    names = set(choose(metadata, [container.name for container in containers]))
    return [container for container in containers if container.name in names]


def _read_progress(pod: Pod, status: PodStatus, main: Sequence[ContainerStatus]) -> bool:
    """Returns whether any container has failed, or one that is no init container has exited."""
    any_ended, init = False, status.init_container_statuses
    for index, container in enumerate(init + status.container_statuses):
        if container.restart_count:
            pod.restarts = min(pod.restarts + container.restart_count, 2**31 - 1)
        if container.state.waiting and not pod.blocked:
            pod.blocked = held_up(container)
        if end := container.state.terminated or container.last_state.terminated:
            any_ended = any_ended or end.exit_code != 0 or index >= len(init)
    started = status.phase in ("Running", "Succeeded")
    if status.phase == "Running" and main:
        # A sidecar alone makes the phase Running.
        started = any(container.state.waiting is None for container in main)
    for container in main:
        ran = container.state.running or container.state.terminated
        ran = ran or container.last_state.terminated
        if ran and not (isinstance(ran, Terminated) and is_made_up(ran)):
            started = True
            pod.started_at = pod.started_at or known(ran.started_at)
    if started:
        pod.stage = "started"
    elif init and not _is_initialized(status):
        _read_initialization(pod, init)
    elif init or main:
        pod.stage = "starting"
    return any_ended


def _is_initialized(status: PodStatus) -> bool:
    # Only the condition shows it where the last init container is a sidecar, which runs on.
    return status.init_container_statuses[-1].state.terminated is not None or any(
        each.type == "Initialized" and each.status == "True" for each in status.conditions
    )


def _read_initialization(pod: Pod, init: Sequence[ContainerStatus]) -> None:
    """Until one of them begins, the pod may still lack its volumes or its network."""
    for container in init:
        if container.state.running:
            pod.init_container = safe_text(container.name, NAME_LIMIT)
        if container.state.waiting is None or container.restart_count:
            pod.stage = "initializing"


def _read_ends(
    pod: Pod,
    source: PodObject,
    main: Sequence[ContainerStatus],
    engine: AnyEngine | None,
    notice: str | None,
) -> None:
    status, policy = source.status, source.spec.restart_policy
    if policy == "Always" and engine and not engine.runs_services:
        policy = "Never"
    pod.exit = read_exit(source, main, policy, interruption_of(status, pod.disruption, notice))
    if pod.exit:
        pod.blocked = None
    if pod.exit and status.phase in ("Succeeded", "Failed"):
        containers = status.init_container_statuses + status.container_statuses
        ends = [known(end.finished_at) for each in containers if (end := each.state.terminated)]
        last = max(filter(None, ends), default=None)
        pod.stopped_at = (
            last if last and pod.exit.finished_at and last > pod.exit.finished_at else None
        )
    pod.crash = read_crash(status, pod.exit, pod.deletion is not None)
    if engine and status.phase == "Running" and not pod.deletion:
        pod.straggler = _straggler(source, main, engine, policy)


def _straggler(
    source: PodObject, main: Sequence[ContainerStatus], engine: AnyEngine, policy: str
) -> Straggler | None:
    """A sidecar that nothing marks as one is among `main`, so any of those may be the straggler."""
    ended = [End(each.name, end) for each in main if (end := each.state.terminated)]
    if not ended:
        return None
    failed, all_ended = any(end.state.exit_code for end in ended), len(ended) == len(main)
    if engine.runs_steps and not (failed or all_ended):
        return None
    for container in source.status.container_statuses if all_ended else main:
        if container.state.running and engine.awaits(container.name, failed):
            last = max(ended, key=End.time)
            names = safe_text(container.name, NAME_LIMIT), safe_text(last.container, NAME_LIMIT)
            found = Straggler(*names, known(last.state.finished_at))
            return None if will_restart(source, ended, policy) else found
    return None
