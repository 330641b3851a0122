"""Watch notices written by hand, for what no recording shows. Times are seconds from the start."""

from datetime import UTC, datetime, timedelta

from runwake.simulation.objects.meta import controller_reference, merged
from tests.support.offline import OfflineWatcher

START = datetime(2026, 6, 1, tzinfo=UTC)
API_VERSIONS = {
    "Job": "batch/v1",
    "CronJob": "batch/v1",
    "Workflow": "argoproj.io/v1alpha1",
    "CronWorkflow": "argoproj.io/v1alpha1",
    "VolcanoJob": "batch.volcano.sh/v1alpha1",
    "PyTorchJob": "kubeflow.org/v1",
    "SparkApplication": "sparkoperator.k8s.io/v1beta2",
    "RayJob": "ray.io/v1",
    "RayCluster": "ray.io/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "PipelineRun": "tekton.dev/v1",
    "TaskRun": "tekton.dev/v1",
}


def at(second):
    return f"{START + timedelta(seconds=second):%Y-%m-%dT%H:%M:%SZ}"


def ended(name, code, second, reason="Error", message=None):
    state = {"exitCode": code, "reason": reason if code else "Completed", "message": message}
    state |= {"startedAt": at(0), "finishedAt": at(second)}
    return {"name": name, "state": {"terminated": state}}


def oom(name, second):
    return ended(name, 137, second, "OOMKilled")


def made_up(name):
    state = {"exitCode": 137, "reason": "ContainerStatusUnknown"}
    return {"name": name, "state": {"terminated": state}}


def running(name, since=0):
    return {"name": name, "state": {"running": {"startedAt": at(since)}}}


def waiting(name, reason, message=None):
    return {"name": name, "state": {"waiting": {"reason": reason, "message": message}}}


def restarted(container, times, last):
    return container | {"restartCount": times, "lastState": last["state"]}


class Plot:
    """Each method is one write, at `now`. It changes the object that it is given."""

    def __init__(self):
        self.now, self.notices = 0, []

    def add(self, kind, name, owner=None, labels=None, annotations=None, **fields):
        metadata = {"name": name, "namespace": "ns", "uid": f"{name}-{len(self.notices)}"}
        metadata |= {"creationTimestamp": at(self.now), "labels": labels or {}}
        metadata |= {"annotations": annotations or {}}
        if owner:
            metadata["ownerReferences"] = [controller_reference(owner)]
        body = {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind.removeprefix("Volcano")}
        body = merged(body | {"metadata": metadata}, fields)
        self.notices.append((self.now, "ADDED", dict(body)))
        return body

    def change(self, body, second, action="MODIFIED", **fields):
        self.now = second
        body |= merged(body, fields)
        self.notices.append((second, action, dict(body)))

    def delete(self, body, second):
        self.change(body, second, "DELETED")

    def pod(self, owner, name, *containers, init=(), policy="Never", spec=None, **fields):
        is_running = any("waiting" not in each["state"] for each in containers)
        status = {"phase": "Running" if is_running else "Pending", "startTime": at(self.now)}
        status |= {"containerStatuses": list(containers), "initContainerStatuses": list(init)}
        spec = {"nodeName": "n1", "restartPolicy": policy} | (spec or {})
        status |= fields.pop("status", {})
        return self.add("Pod", name, owner, spec=spec, status=status, **fields)

    def report(self, pod, second, phase, *containers, **status):
        status |= {"phase": phase, "containerStatuses": list(containers)}
        self.change(pod, second, status=status)

    def kill(self, pod, second, *containers):
        """A deletion with grace, as a controller's is."""
        asked = {"deletionTimestamp": at(second + 30), "deletionGracePeriodSeconds": 30}
        self.change(pod, second, metadata=asked)
        self.report(pod, second + 1, "Failed", *containers)
        self.delete(pod, second + 1)

    def conclude(self, run, second, kind="Failed", holds="True", reason=None, message=None):
        condition = {"type": kind, "status": holds, "reason": reason, "message": message}
        condition["lastTransitionTime"] = at(second)
        self.change(run, second, status={"conditions": [condition]})

    def warn(self, about, second, reason, message):
        self.now, involved = second, {"kind": about["kind"], "uid": about["metadata"]["uid"]}
        times = {"firstTimestamp": at(second), "lastTimestamp": at(second)}
        self.add("Event", "event", involvedObject=involved, reason=reason, message=message, **times)

    def records(self, cluster="test", **settings):
        watcher, records = OfflineWatcher(cluster, **settings), []
        for revision, (second, action, written) in enumerate(self.notices, 1):
            body = merged(written, {"metadata": {"resourceVersion": str(revision)}})
            records += watcher.records(action, body, START + timedelta(seconds=second))
        return records
