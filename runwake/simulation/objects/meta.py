"""What all objects share: kinds, ownership, merge patches, and what an API server adds."""

import uuid
from typing import Any, NamedTuple

import orjson

Object = dict[str, Any]

START = "2026-01-01T00:00:00Z"
"""When everything happens, unless a builder is given another time."""


class Kind(NamedTuple):
    api_version: str
    name: str

    def named(self, namespace: str | None, name: str, /, **metadata: Any) -> Object:
        """An object with only metadata: enough to address one, or to build on."""
        scope = {"namespace": namespace} if namespace else {}
        return {
            "apiVersion": self.api_version,
            "kind": self.name,
            "metadata": {"name": name, **scope, **metadata},
        }


CLAIM = Kind("v1", "PersistentVolumeClaim")
CRON_JOB = Kind("batch/v1", "CronJob")
CRON_WORKFLOW = Kind("argoproj.io/v1alpha1", "CronWorkflow")
FLYTE_WORKFLOW = Kind("flyte.lyft.com/v1alpha1", "FlyteWorkflow")
JOB = Kind("batch/v1", "Job")
NAMESPACE = Kind("v1", "Namespace")
POD = Kind("v1", "Pod")
SCHEDULED_WORKFLOW = Kind("kubeflow.org/v1beta1", "ScheduledWorkflow")
VOLCANO_JOB = Kind("batch.volcano.sh/v1alpha1", "Job")
VOLUME = Kind("v1", "PersistentVolume")
WORKFLOW = Kind("argoproj.io/v1alpha1", "Workflow")


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def is_deleting(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def merged(obj: Object, patch: Object) -> Object:
    """Apply a JSON merge patch: maps merge, None removes a key, and all else replaces."""
    result = dict(obj)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            old = result.get(key)
            result[key] = merged(old if isinstance(old, dict) else {}, value)
        else:
            result[key] = value
    return result


def difference(old: Object, new: Object) -> Object:
    """The merge patch that turns `old` into `new`."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        before = old.get(key)
        if before is not value and before != value:
            nested = isinstance(before, dict) and isinstance(value, dict)
            patch[key] = difference(old[key], value) if nested else value
    return patch


def controller_reference(owner: Object) -> Object:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name_of(owner),
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


def fnv32(text: str) -> int:
    """FNV-1a, from which Argo and Flyte derive their ids."""
    value = 0x811C9DC5
    for byte in text.encode():
        value = ((value ^ byte) * 0x01000193) & 0xFFFFFFFF
    return value


def stored(obj: Object, version: int, at: str = START) -> Object:
    """The object as a server would hold it at `version`. The first call gives it a uid."""
    metadata = {**obj["metadata"], "resourceVersion": str(version)}
    if "uid" not in metadata:
        identity = f"{obj['kind']}/{metadata.get('namespace')}/{name_of(obj)}/{version}"
        metadata |= {"uid": str(uuid.uuid5(uuid.NAMESPACE_URL, identity)), "creationTimestamp": at}
    return {**obj, "metadata": metadata}


def deleting(obj: Object, deadline: str = START, grace: int = 0) -> Object:
    """The object once its deletion was requested, `grace` seconds before `deadline`."""
    marks = {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}
    return merged(obj, {"metadata": marks})


def watch_line(action: str, obj: Object) -> bytes:
    """One line of a watch response; `action` is ADDED, MODIFIED or DELETED."""
    return orjson.dumps({"type": action, "object": obj}, option=orjson.OPT_APPEND_NEWLINE)
