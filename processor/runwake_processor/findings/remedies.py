"""The remedies that are the same for every engine. The others are in engine_advice.py.

Commands hold only the names of Kubernetes objects, which are safe in a shell.
"""

from datetime import timedelta
from typing import NamedTuple

MISSING_CLAIM = (
    "Create the claim {claim} in {namespace}, and the pod starts by itself. If the name is wrong, "
    "correct it and start a new run."
)
TERMINATING_CLAIM = (
    "A deletion can't be taken back. Delete the finished pods that still hold the claim "
    "(under Used By in `kubectl describe pvc -n {namespace} {claim}`), then create it again."
)

LINGERING_POD = (
    "Check the node with `kubectl describe node {node}`. Once you know that the pod no longer "
    "runs there, release it: `kubectl delete pod -n {namespace} {pod} --force --grace-period=0`."
)
HELD_POD = (
    "Its containers are not running, so a finalizer or a lost node holds it. `kubectl get pod -n "
    "{namespace} {pod} -o jsonpath='{{.metadata.finalizers}}'` names the controller to repair."
)

HOLDUPS = {
    "kafka": "Restore Kafka, or the processor's connection to it; its log has the error.",
    "backlog": "Wait while runwake_processor_lag falls. If it does not, read the processor's log.",
}
SILENT_WATCHER = "Check that the cluster's watcher runs and is ready (/readyz)."
FORBIDDEN_RESOURCES = "Let the watcher's service account get, list and watch {resources}."
INCOMPLETE_RECORD = (
    "Wait: the watcher publishes every object again after a loss, and the record then heals. If "
    "this lasts over two minutes, check the watcher's /readyz and the processor's lag."
)
UNREACHABLE_SERVER = "Restore the watcher's connection to the API server; its log has the error."

HELD_SCHEDULE = (
    "Let that run finish, or delete it. To stop this from coming back, give the runs a deadline, "
    "or let the schedule replace them."
)
SILENT_SCHEDULE = (
    "Read its events in `kubectl describe {kind} -n {namespace} {name}`, and check that its "
    "controller runs."
)
OVERDUE = "See which task it is waiting for in `runwake runs show {namespace}/{run_name}`."
BAD_NODE = (
    "Keep new pods off it with `kubectl cordon {node}`. `runwake report --by node` shows what "
    "they died of."
)

# For a run that has ended, by its cause's reason. An error in the user's own code has none.
ENDINGS = {
    "out_of_memory": "Raise that container's memory limit, or make it use less.",
    "evicted": "Request what the task really uses, and let it retry.",
    "preempted": "Give the task a higher priority class, or let it retry.",
    "node_lost": "Run it again, and let the task retry when it loses its node.",
    "not_admitted": "Check the node's capacity and devices, and let the task retry.",
    "deadline": "Raise the deadline, or find out what took the time.",
    "image_pull": "Push the image, or correct its name or the pull secret.",
    "config": "Create the Secret, ConfigMap or key that the pod refers to.",
    "container_error": "Correct the container's command or mounts.",
    "missing_claim": "Create the volume claim, or correct its name.",
    "validation_failed": "Correct the spec, and submit it again.",
    "not_found": "Create the definition that it refers to, or correct its name.",
}


class Remedy(NamedTuple):
    """For how long a cause may last, and what ends it."""

    patience: timedelta
    text: str


def _after(minutes: float, text: str) -> Remedy:
    return Remedy(timedelta(minutes=minutes), text)


_DESCRIBE = "`kubectl describe pod -n {namespace} {pod}`"
_LOGS = "`kubectl logs -n {namespace} {pod} --all-containers"
ANY_BLOCK = _after(30, f"Read the scheduler's reasons in {_DESCRIBE}.")
BLOCKS = {
    "invalid_image": _after(0, "Correct the image, and start a new run."),
    "lost_claim": _after(
        0, "Restore the PersistentVolume, or delete the claim and create it again, empty."
    ),
    "config": _after(
        2, f"Create the Secret, ConfigMap or key that {_DESCRIBE} names; the pod then starts."
    ),
    "container_error": _after(
        2, f"Correct the command or mount that {_DESCRIBE} names, and start a new run."
    ),
    "crash_loop": _after(2, f"Find the cause in {_LOGS} --previous`."),
    "image_pull": _after(
        5, "Push the image, or correct the pull secret; the pull is then retried."
    ),
    "mount": _after(
        5, f"Create what {_DESCRIBE} says is missing, or free the volume from its other node."
    ),
    "sandbox": _after(5, "Check the network plugin and the container runtime on the node {node}."),
    "device": _after(5, "Check the device's driver on the node {node}."),
    "unbound_claim": _after(
        10, "Read the provisioner's events in `kubectl describe pvc -n {namespace}`."
    ),
    "volume_placement": _after(
        15, "Add a node in the volume's zone, or use a storage class with WaitForFirstConsumer."
    ),
    "node_selector": _after(15, "Add a node with those labels, or correct the selector."),
    "taint": _after(15, "Give the task a toleration, or add an untainted node."),
    "no_nodes": _after(15, "Uncordon a node, or add one."),
    "pod_affinity": _after(30, "Add a node, or relax the affinity rules."),
    "host_port": _after(30, "Add a node, or drop the hostPort."),
    "insufficient_resources": _after(60, "Add capacity, or lower the task's resource requests."),
}
DELAYS = {
    "sidecar": _after(
        5,
        "If that container is a sidecar, make it an init container with `restartPolicy: Always`, "
        "which Kubernetes stops when the work is done.",
    ),
    "creation": _after(15, f"Read the events in {_DESCRIBE}, and check the node {{node}}."),
    "init": _after(30, f"See what it waits for in {_LOGS}`."),
}
REFUSALS = {
    "pod_security": _after(0, "Give the pod the securityContext that the message asks for."),
    "creation_refused": _after(
        0.5, "Put right what the message names; the controller then retries."
    ),
    "quota_exceeded": _after(
        0.5, "Lower the requests, or raise the quota: `kubectl describe quota -n {namespace}`."
    ),
}
NO_POD = _after(
    10, "Check that the engine's controller runs, and read the run's events and its log."
)
