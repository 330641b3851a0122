"""What a kubelet or scheduler reports. The phase and conditions follow from the containers."""

from collections.abc import Callable, Collection, Iterator

from runwake.simulation.objects.meta import START, Object, merged
from runwake.simulation.objects.pods import NODE_NAME

_INIT, _REGULAR = "initContainerStatuses", "containerStatuses"


def is_finished(pod: Object) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def container_states(pod: Object) -> dict[str, Object]:
    return {status["name"]: status["state"] for status in pod["status"].get(_REGULAR, [])}


def scheduled(pod: Object, at: str = START) -> Object:
    bound = merged(pod, {"spec": {"nodeName": pod["spec"].get("nodeName", NODE_NAME)}})
    return _condition(bound, "PodScheduled", True, at)


def unschedulable(pod: Object, message: str, at: str = START) -> Object:
    return _condition(pod, "PodScheduled", False, at, reason="Unschedulable", message=message)


def disrupted(pod: Object, reason: str, at: str = START) -> Object:
    return _condition(pod, "DisruptionTarget", True, at, reason=reason)


def init_running(pod: Object, at: str = START) -> Object:
    return _report(pod, _INIT, at, lambda _: _running(at, ready=False))


def init_done(pod: Object, at: str = START) -> Object:
    """The init containers have finished; the others wait with reason PodInitializing."""
    return _report(pod, _INIT, at, lambda status: _ended(status, 0, None, at) | {"ready": True})


def waiting(pod: Object, reason: str, message: str = "", at: str = START) -> Object:
    state = {"waiting": {"reason": reason} | ({"message": message} if message else {})}
    update = {"state": state, "ready": False, "started": False}
    return _report(init_done(pod, at), _REGULAR, at, lambda _: update)


def running(pod: Object, at: str = START, *, ready: bool = True) -> Object:
    """Start the containers that wait, and set the readiness of those that run."""

    def update(status: Object) -> Object:
        return {"ready": ready} if "running" in status["state"] else _running(at, ready=ready)

    return _report(init_done(pod, at), _REGULAR, at, update)


def exited(
    pod: Object,
    code: int = 0,
    at: str = START,
    *,
    reason: str | None = None,
    containers: Collection[str] | None = None,
    move_phase: bool = True,
) -> Object:
    """End the named containers, or all regular ones. An earlier exit is never rewritten.

    The phase becomes final once none is left or an init container fails, if `move_phase`.
    """

    def update(status: Object) -> Object:
        named = containers is None or status["name"] in containers
        return _ended(status, code, reason, at) if named else {}

    pod = _report(pod, _INIT, at, update) if containers is not None else init_done(pod, at)
    pod = _report(pod, _REGULAR, at, update)
    init_failed = any(map(_exit_code, pod["status"].get(_INIT, [])))
    codes = [_exit_code(status) for status in pod["status"][_REGULAR]]
    if not move_phase or (None in codes and not init_failed):
        return pod
    return _final(pod, at, succeeded=not init_failed and not any(codes))


def crashed(pod: Object, code: int = 1, at: str = START, *, reason: str | None = None) -> Object:
    """The containers exit and back off, as under restartPolicy OnFailure; `running` revives."""

    def update(status: Object) -> Object:
        ended = _ended(status, code, reason, at)
        return ended | {
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": ended["state"],
            "restartCount": status["restartCount"] + 1,
        }

    return _report(pod, _REGULAR, at, update)


def killed(pod: Object, code: int = 143, at: str = START) -> Object:
    """Running containers exit with `code`; those that never ran are reported as unknown."""

    def update(status: Object) -> Object:
        if "waiting" in status["state"]:
            return _ended(status, 137, "ContainerStatusUnknown", at)
        return _ended(status, code, None, at)

    pod = _report(_report(pod, _INIT, at, update), _REGULAR, at, update)
    return _final(pod, at, succeeded=not any(map(_exit_code, pod["status"][_REGULAR])))


def evicted(pod: Object, message: str, at: str = START) -> Object:
    """Evicted by its kubelet: the pod fails and its object stays."""
    pod = killed(disrupted(pod, "TerminationByKubelet", at), 137, at)
    return merged(pod, {"status": {"phase": "Failed", "reason": "Evicted", "message": message}})


def life(pod: Object, at: str = START) -> Iterator[Object]:
    """Every status of a healthy pod in turn, with one failed readiness probe on the way."""
    yield (pod := scheduled(pod, at))
    if pod["spec"].get("initContainers"):
        yield (pod := init_running(pod, at))
        yield (pod := init_done(pod, at))
    else:
        yield (pod := waiting(pod, "ContainerCreating", at=at))
    for ready in (False, True, False, True):
        yield (pod := running(pod, at, ready=ready))
    yield exited(pod, 0, at)


def _running(at: str, *, ready: bool) -> Object:
    return {"state": {"running": {"startedAt": at}}, "ready": ready, "started": True}


def _ended(status: Object, code: int, reason: str | None, at: str) -> Object:
    terminated = {
        "exitCode": code,
        "reason": reason or ("Error" if code else "Completed"),
        "finishedAt": at,
        **status["state"].get("running", {}),
    }
    return {"state": {"terminated": terminated}, "ready": False, "started": False}


def _exit_code(status: Object) -> int | None:
    return status["state"].get("terminated", {}).get("exitCode")  # type: ignore[no-any-return]


def _admitted(pod: Object, at: str) -> Object:
    """The kubelet's first report, in which every container waits."""
    if _REGULAR in pod["status"]:
        return pod
    reason = "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"
    fresh = {"state": {"waiting": {"reason": reason}}, "ready": False, "restartCount": 0}
    lists = {
        field: [
            {"name": container["name"], "image": container["image"], "imageID": "", **fresh}
            for container in sorted(pod["spec"][source], key=lambda each: each["name"])
        ]
        for field, source in ((_INIT, "initContainers"), (_REGULAR, "containers"))
        if source in pod["spec"]
    }
    return merged(scheduled(pod, at), {"status": {"startTime": at, **lists}})


def _report(pod: Object, field: str, at: str, update: Callable[[Object], Object]) -> Object:
    """Update each container that has not ended, then derive the phase and the conditions."""
    pod = _admitted(pod, at)
    statuses = [
        status if "terminated" in status["state"] else status | update(status)
        for status in pod["status"].get(field, [])
    ]
    pod = merged(pod, {"status": {field: statuses or None}})
    regular = pod["status"][_REGULAR]
    if pod["status"]["phase"] == "Pending" and any("running" in s["state"] for s in regular):
        pod = merged(pod, {"status": {"phase": "Running"}})
    initialized = all(_exit_code(status) == 0 for status in pod["status"].get(_INIT, []))
    why = {} if initialized else {"reason": "ContainersNotInitialized"}
    return _readiness(_condition(pod, "Initialized", initialized, at, **why), at)


def _readiness(pod: Object, at: str, reason: str = "ContainersNotReady") -> Object:
    ready = all(status["ready"] for status in pod["status"][_REGULAR])
    for kind in ("Ready", "ContainersReady"):
        pod = _condition(pod, kind, ready, at, **({} if ready else {"reason": reason}))
    return pod


def _final(pod: Object, at: str, *, succeeded: bool) -> Object:
    phase, reason = ("Succeeded", "PodCompleted") if succeeded else ("Failed", "PodFailed")
    return _readiness(merged(pod, {"status": {"phase": phase}}), at, reason)


def _condition(pod: Object, kind: str, holds: bool, at: str, **detail: str) -> Object:
    conditions = {each["type"]: each for each in pod["status"].get("conditions", [])}
    old = conditions.get(kind, {})
    since = old["lastTransitionTime"] if old.get("status") == str(holds) else at
    conditions[kind] = {"type": kind, "status": str(holds), "lastTransitionTime": since, **detail}
    return merged(pod, {"status": {"conditions": list(conditions.values())}})
