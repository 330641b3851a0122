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

SILENT_WATCHER = (
    "Check that the cluster's watcher runs and is ready (/readyz), and that the processor keeps up "
    "(runwake_processor_lag)."
)
FORBIDDEN_RESOURCES = "Let the watcher's service account get, list and watch {resources}."
INCOMPLETE_RECORD = (
    "Wait: the watcher publishes every object again after a loss, and the record then heals. If "
    "this lasts over two minutes, check the watcher's /readyz and the processor's lag."
)
UNREACHABLE_SERVER = "Restore the watcher's connection to the API server; its log has the error."


class Block(NamedTuple):
    """For how long a cause may last, what it means, and what ends it."""

    patience: timedelta
    meaning: str
    remedy: str


def _block(minutes: float, meaning: str, remedy: str) -> Block:
    return Block(timedelta(minutes=minutes), meaning, remedy)


_DESCRIBE = "`kubectl describe pod -n {namespace} {pod}`"
ANY_BLOCK = _block(30, "it can't be scheduled", f"Read the scheduler's reasons in {_DESCRIBE}.")
BLOCKS = {
    "invalid_image": _block(
        0, "its image can never be pulled as named", "Correct the image, and start a new run."
    ),
    "lost_claim": _block(
        0,
        "the volume behind its claim is gone",
        "Restore the PersistentVolume, or delete the claim and create it again, empty.",
    ),
    "config": _block(
        2,
        "its container's configuration is incomplete",
        f"Create the Secret, ConfigMap or key that {_DESCRIBE} names; the pod then starts.",
    ),
    "container_error": _block(
        2,
        "its container can't be started",
        f"Correct the command or mount that {_DESCRIBE} names, and start a new run.",
    ),
    "crash_loop": _block(
        2,
        "its container keeps crashing",
        "Find the cause in `kubectl logs -n {namespace} {pod} --all-containers --previous`.",
    ),
    "image_pull": _block(
        5,
        "its image can't be pulled",
        "Push the image, or correct the pull secret; the pull is then retried.",
    ),
    "unbound_claim": _block(
        10,
        "its claim has no volume",
        "Read the provisioner's events in `kubectl describe pvc -n {namespace}`.",
    ),
    "volume_placement": _block(
        15,
        "no node can attach its volumes",
        "Add a node in the volume's zone, or use a storage class with WaitForFirstConsumer.",
    ),
    "node_selector": _block(
        15, "no node matches its selector", "Add a node with those labels, or correct the selector."
    ),
    "taint": _block(
        15, "it tolerates no node's taints", "Give the task a toleration, or add an untainted node."
    ),
    "no_nodes": _block(15, "no node takes pods", "Uncordon a node, or add one."),
    "pod_affinity": _block(
        30, "no node meets its affinity rules", "Add a node, or relax the affinity rules."
    ),
    "host_port": _block(30, "its host port is taken", "Add a node, or drop the hostPort."),
    "insufficient_resources": _block(
        60, "no node has room for it", "Add capacity, or lower the task's resource requests."
    ),
}
