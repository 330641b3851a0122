"""Volcano Jobs and their pods. A task is `worker`, or `worker/1` for a later replica."""

from collections import Counter
from collections.abc import Iterable, Sequence

from runwake.simulation.objects import pods
from runwake.simulation.objects.meta import START, VOLCANO_JOB, Object, is_deleting, merged, name_of

PREFIX = "volcano.sh/"
OUT_OF_SYNC = {"metadata": {"annotations": {PREFIX + "controller-out-of-sync": "true"}}}
"""The patch that the controller puts on a pod before it kills it on purpose."""

_COUNTERS = ("pending", "running", "succeeded", "failed", "terminating")


def job(namespace: str, name: str, tasks: Sequence[str], retries: int = 0) -> Object:
    replicas = Counter(task.partition("/")[0] for task in tasks)
    template = {"spec": {"containers": [pods.container("main")], "restartPolicy": "Never"}}
    spec = {
        "schedulerName": "volcano",
        "queue": "default",
        "minAvailable": len(tasks),
        "maxRetry": max(3, retries * len(tasks) + 1),
        **({"policies": [{"event": "PodFailed", "action": "RestartPod"}]} if retries else {}),
        "tasks": [
            {"name": task, "replicas": count, "template": template}
            for task, count in replicas.items()
        ],
    }
    return VOLCANO_JOB.named(namespace, name) | {"spec": spec, "status": {}}


def in_phase(job: Object, phase: str, at: str = START) -> Object:
    if job["status"].get("state", {}).get("phase") == phase:
        return job
    condition = {"status": phase, "lastTransitionTime": at}
    status = {
        "state": {"phase": phase, "lastTransitionTime": at},
        "conditions": [*job["status"].get("conditions", []), condition],
        "minAvailable": job["spec"]["minAvailable"],
    }
    return merged(job, {"status": status})


def raised(job: Object, *counters: str) -> Object:
    """Add one to `version`, to `retryCount` or to both."""
    return merged(job, {"status": {name: job["status"].get(name, 0) + 1 for name in counters}})


def counting(job: Object, existing: Iterable[Object]) -> Object:
    """The job with counters for the pods that exist now."""
    totals = Counter[str]()
    tasks: Object = {}
    for each in existing:
        phase = each["status"]["phase"]
        totals["terminating" if is_deleting(each) else phase.lower()] += 1
        if not is_deleting(each):
            task = each["metadata"]["labels"][PREFIX + "task-spec"]
            phases = tasks.setdefault(task, {"phase": {}})["phase"]
            phases[phase] = phases.get(phase, 0) + 1
    cleared = merged(job, {"status": dict.fromkeys((*_COUNTERS, "taskStatusCount"))})
    return merged(cleared, {"status": {**totals, "taskStatusCount": tasks or None}})


def pod(job: Object, task: str) -> Object:
    spec_name, _, index = task.partition("/")
    marks = {
        PREFIX + "job-name": name_of(job),
        PREFIX + "queue-name": "default",
        PREFIX + "task-spec": spec_name,
        PREFIX + "task-index": index or "0",
    }
    labels = marks | {PREFIX + "job-namespace": job["metadata"]["namespace"]}
    annotations = marks | {
        PREFIX + "job-version": str(job["status"].get("version", 0)),
        PREFIX + "job-retry-count": str(job["status"].get("retryCount", 0)),
        "scheduling.k8s.io/group-name": f"{name_of(job)}-{job['metadata']['uid']}",
    }
    spec = pods.spec([pods.container("main")]) | {"schedulerName": "volcano"}
    return pods.pod(job, f"{name_of(job)}-{spec_name}-{index or 0}", spec, labels, annotations)
