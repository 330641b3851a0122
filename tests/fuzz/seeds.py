"""The objects that the fuzzer starts from: the recordings, and a made-up one of each other kind."""

import json
import lzma
from collections import defaultdict

from runwake.simulation.objects import argo, kubeflow, meta, pods, schedules
from runwake_watcher.mappings import load_engines
from tests.support.offline import RECORDINGS

_CONDITION = {
    "status": "True",
    "reason": "Failed",
    "message": "m",
    "lastTransitionTime": meta.START,
}
# Has what any of the shipped mappings reads.
_MAPPED_BODY = {
    "spec": {"status": "Cancelled"},
    "status": {
        "conditions": [_CONDITION | {"type": kind} for kind in ("Succeeded", "Failed")],
        "applicationState": {"state": "FAILED", "errorMessage": "m"},
        "jobDeploymentStatus": "Complete",
        "jobStatus": "FAILED",
        "message": "m",
        "jobsStatus": [{"active": 1, "failed": 0}],
        "replicatedJobsStatus": [{"active": 1, "failed": 0}],
        **dict.fromkeys(("startTime", "completionTime", "endTime", "terminationTime"), meta.START),
    },
}
_MAPPED_POD_LABELS = {
    "spark-role": "driver",
    "tekton.dev/task": "build",
    "training.kubeflow.org/replica-type": "worker",
    "training.kubeflow.org/replica-index": "0",
}


def seeds(*folders):
    """Pairs of an object and its owner, if that is known, grouped by their kinds.

    A folder holds watch streams as .ndjson or .ndjson.xz files.
    """
    files = [file for each in (RECORDINGS, *folders) for file in sorted(each.rglob("*.ndjson*"))]
    groups = defaultdict(list)
    for story in (*map(_recorded, files), _made_up()):
        newest = {}
        for body in story:
            references = body["metadata"].get("ownerReferences", ())
            owner = newest.get(references[0]["uid"]) if references else None
            newest[body["metadata"].get("uid")] = body
            groups[_kind(body), _kind(owner) if owner else ""].append((body, owner))
    return groups


def _kind(body):
    return f"{body['apiVersion']}/{body['kind']}"


def _recorded(file):
    with (lzma.open if file.suffix == ".xz" else open)(file, "rb") as lines:
        return [json.loads(line)["object"] for line in lines]


def _made_up():
    yield meta.stored(pods.claim("ns", "data"), 1)
    yield meta.stored(schedules.cron_workflow("ns", "hourly"), 1)
    yield meta.stored(schedules.scheduled_workflow("ns", "nightly"), 1)
    yield from _kubeflow_run()
    spec = pods.spec([pods.container("step-a"), pods.container("step-b")])
    containers = [
        {"name": "step-a", "state": {"terminated": {"exitCode": 1, "finishedAt": meta.START}}},
        {"name": "step-b", "state": {"waiting": {"reason": "ErrImagePull", "message": "m"}}},
    ]
    status = {"phase": "Running", "containerStatuses": containers}
    for engine in load_engines([]):
        resource = engine.resource
        kind = meta.Kind(f"{resource.group}/{resource.version}", resource.kind)
        yield (run := meta.stored(kind.named("ns", resource.plural) | _MAPPED_BODY, 1))
        pod = pods.pod(run, f"{resource.plural}-0", spec, _MAPPED_POD_LABELS, {})
        yield meta.stored(pod, 1) | {"status": status}


def _kubeflow_run():
    run = meta.merged(kubeflow.v2_workflow("ns", "kfp", ["fit"]), kubeflow.identity("id", "name"))
    run = argo.started(meta.stored(run, 1))
    volume = {
        "inputs": kubeflow.driver_inputs("disk", "argostub/createpvc", pvc_name="data"),
        "outputs": kubeflow.driver_outputs(cached=True),
    }
    for path, phase, fields in (
        ("root", "Running", {"type": "DAG"}),
        ("root.disk", "Succeeded", {"templateName": kubeflow.DRIVER, **volume}),
        ("root.load-driver", "Failed", {"templateName": kubeflow.DRIVER, "message": "m"}),
        ("root.load", "Omitted", {"templateName": kubeflow.EXECUTOR, "type": "Skipped"}),
        ("root.fit", "Running", {"templateName": kubeflow.EXECUTOR, "type": "Retry"}),
        ("root.fit(0)", "Running", {"templateName": kubeflow.EXECUTOR, "type": "DAG"}),
        ("root.fit(0).executor", "Failed", {"templateName": kubeflow.IMPLEMENTATION}),
    ):
        run = argo.with_node(run, path, phase, **fields)
    yield run
    pod = meta.stored(argo.pod(run, "root.fit(0).executor"), 1)
    yield pod
    template = argo.claim_template("disk", "create", "data", "disk-name")
    yield meta.merged(pod, kubeflow.v1_cache_hit(template, {"disk-name": "data"}))
