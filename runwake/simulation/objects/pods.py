"""Pod specs, and claims that the real scheduler accepts as bound."""

from collections.abc import Sequence
from typing import Literal

from runwake.simulation.objects.meta import (
    CLAIM,
    POD,
    VOLUME,
    Object,
    controller_reference,
    merged,
)

NODE_NAME = "node-1"
IMAGE = "example.invalid/tool:1"
_VOLUME_NAME = "simulated"
_STORAGE = {"accessModes": ["ReadWriteOnce"], "storageClassName": "simulated"}

Placement = Literal["bound", "scheduler", "manual"]
"""Who gives a pod its node: it is born with one, the real scheduler, or the script."""


def container(name: str, image: str = IMAGE) -> Object:
    return {"name": name, "image": image, "command": ["work"]}


def spec(containers: Sequence[Object], init: Sequence[Object] = ()) -> Object:
    """The spec of a pod that is already bound, so that no scheduler races the script."""
    return {
        **({"initContainers": list(init)} if init else {}),
        "containers": list(containers),
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 30,
        "nodeName": NODE_NAME,
    }


def pod(owner: Object, name: str, spec: Object, labels: Object, annotations: Object) -> Object:
    """A pending pod controlled by `owner`, which must have a uid."""
    return POD.named(
        owner["metadata"]["namespace"],
        name,
        labels=labels,
        annotations=annotations,
        ownerReferences=[controller_reference(owner)],
    ) | {"spec": spec, "status": {"phase": "Pending"}}


def placed(pod: Object, placement: Placement) -> Object:
    if placement == "bound":
        return pod
    scheduler = "default-scheduler" if placement == "scheduler" else "simulated"
    return merged(pod, {"spec": {"nodeName": None, "schedulerName": scheduler}})


def mounting(pod: Object, claims: Sequence[str]) -> Object:
    volumes = pod["spec"].get("volumes", []) + [
        {"name": f"data-{index}", "persistentVolumeClaim": {"claimName": name}}
        for index, name in enumerate(claims)
    ]
    return merged(pod, {"spec": {"volumes": volumes or None}})


def with_sidecars(pod: Object, names: Sequence[str]) -> Object:
    """Sidecars go first, as a service mesh injects them."""
    containers = [*map(container, names), *pod["spec"]["containers"]]
    return merged(pod, {"spec": {"containers": containers}})


def volume() -> Object:
    """The one volume behind every claim. The scheduler only checks that it exists."""
    source = {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/simulated"}}
    return VOLUME.named(None, _VOLUME_NAME) | {"spec": _STORAGE | source}


def claim(namespace: str, name: str, *, bound: bool = True) -> Object:
    request = _STORAGE | {"resources": {"requests": {"storage": "1Gi"}}}
    pending = CLAIM.named(namespace, name) | {"spec": request, "status": {"phase": "Pending"}}
    binding = {
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": _VOLUME_NAME},
        "status": {"phase": "Bound"},
    }
    return merged(pending, binding) if bound else pending
