"""What a local cluster starts with: the engines' kinds, with any fields, and one roomy node."""

from collections.abc import Sequence
from typing import Any

NODE_NAME = "runwake-local"


def custom_resource_definition(
    api_version: str,
    kind: str,
    plural: str,
    *,
    status_subresource: bool = False,
    short_names: Sequence[str] = (),
) -> dict[str, Any]:
    """A namespaced kind whose objects are stored as they are given."""
    group, version = api_version.split("/")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "shortNames": list(short_names)},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": True,
                    "schema": {"openAPIV3Schema": schema},
                    "subresources": {"status": {}} if status_subresource else {},
                }
            ],
        },
    }


# As in the engines' own definitions, only Volcano writes its status through a subresource.
ENGINE_DEFINITIONS = [
    custom_resource_definition(
        api_version, kind, plural, status_subresource=status_subresource, short_names=[short_name]
    )
    for api_version, kind, plural, short_name, status_subresource in (
        ("argoproj.io/v1alpha1", "Workflow", "workflows", "wf", False),
        ("argoproj.io/v1alpha1", "CronWorkflow", "cronworkflows", "cwf", False),
        ("kubeflow.org/v1beta1", "ScheduledWorkflow", "scheduledworkflows", "swf", False),
        ("flyte.lyft.com/v1alpha1", "FlyteWorkflow", "flyteworkflows", "fly", False),
        ("batch.volcano.sh/v1alpha1", "Job", "jobs", "vcjob", True),
    )
]

_CAPACITY = {"cpu": "10k", "memory": "100Ti", "ephemeral-storage": "100Ti", "pods": "1M"}

# No kubelet stands behind it: pods are bound to it, and their status is whatever is written.
NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {
        "name": NODE_NAME,
        "labels": {"kubernetes.io/hostname": NODE_NAME, "kubernetes.io/os": "linux"},
    },
    "status": {
        "capacity": _CAPACITY,
        "allocatable": _CAPACITY,
        "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
    },
}
