"""Batch Jobs. `job` is all that a cluster needs; the rest stands in for the Job controller."""

from collections.abc import Sequence

from runwake.simulation.objects import pods
from runwake.simulation.objects.meta import JOB, START, Object, fnv32, merged, name_of

PREFIX = "batch.kubernetes.io/"
INDEX = PREFIX + "job-completion-index"
CONTROLLER_UID = PREFIX + "controller-uid"


def job(namespace: str, name: str, tasks: Sequence[str], retries: int = 0) -> Object:
    """A plain Job for one task. For more, an indexed Job whose indexes fail on their own."""
    spec: Object = {
        "completions": len(tasks),
        "parallelism": len(tasks),
        "template": {"spec": pods.spec([pods.container("main")])},
    }
    if len(tasks) > 1:
        spec |= {"completionMode": "Indexed", "backoffLimitPerIndex": retries}
    else:
        spec |= {"backoffLimit": retries}
    return JOB.named(namespace, name) | {"spec": spec, "status": {}}


def started(job: Object, at: str = START) -> Object:
    return merged(job, {"status": {"startTime": at, "active": job["spec"]["parallelism"]}})


def ended(job: Object, ok: bool, at: str = START) -> Object:
    kind, reason = ("Complete", "CompletionsReached") if ok else ("Failed", "BackoffLimitExceeded")
    condition = {"type": kind, "status": "True", "reason": reason, "lastTransitionTime": at}
    counts = (
        {"succeeded": job["spec"]["completions"], "completionTime": at} if ok else {"failed": 1}
    )
    return merged(job, {"status": {"active": None, "conditions": [condition], **counts}})


def outcome(job: Object) -> str | None:
    """Complete or Failed, once the controller has said so."""
    held = {c["type"] for c in job["status"].get("conditions", []) if c["status"] == "True"}
    return next(iter(held & {"Complete", "Failed"}), None)


def pod(job: Object, index: int = 0, attempt: int = 0) -> Object:
    uid, indexed = job["metadata"]["uid"], job["spec"].get("completionMode") == "Indexed"
    marks = {INDEX: str(index)} if indexed else {}
    labels = {PREFIX + "job-name": name_of(job), CONTROLLER_UID: uid, **marks}
    prefix = f"{name_of(job)}-{index}" if indexed else name_of(job)
    name = f"{prefix}-{fnv32(f'{uid}/{index}/{attempt}') & 0xFFFFF:05x}"
    return pods.pod(job, name, job["spec"]["template"]["spec"], labels, marks)
