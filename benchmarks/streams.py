"""Streams of Kubernetes objects made from the recordings, each with its own account of the end.

A script holds every object once, with tokens where its copies differ; the player fills them in.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from runwake.simulation.objects.meta import START, Object, merged
from tests.support.offline import FLAT, OfflineWatcher, recording

# The same as in go/replay/script.go.
COPY = "zzzzzzzz"
REVISION = "999999999"
_SCATTER = 2654435761

_UID_START = re.compile(rb"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_LIST_KEYS = ("name", "type", "mountPath", "uid", "ip")

Notice = tuple[str, Object]
"""An action, which may also be LISTED, and the object."""
Account = dict[tuple[str, str], tuple[bool, str | None]]
"""For a uid and a task id, which is empty for an object: whether it is gone, and its phase."""


def token_of(copy: int) -> str:
    """Scattered, so that uids fall all over an index, as random ones do."""
    return f"{copy * _SCATTER % 2**32:08x}"


def with_open_uids(document: bytes) -> bytes:
    return _UID_START.sub(COPY.encode(), document)


@dataclass
class Script:
    """One resource's stream. `width` copies are under way at a time, over `seconds` if given."""

    file: Path
    copies: int = 1
    width: int = 1
    seconds: float = 0
    api_version: str = ""
    kind: str = ""
    steps: int = 0
    size: int = 0
    ends: Account = field(default_factory=dict)

    def write(self, notices: Iterable[Notice]) -> "Script":
        with self.file.open("wb") as lines:
            for action, body in notices:
                self.api_version, self.kind = body["apiVersion"], body["kind"]
                metadata = body["metadata"] | {"resourceVersion": REVISION}
                encoded = orjson.dumps(body | {"metadata": metadata})
                lines.write(b"%b %b\n" % (action.encode(), encoded))
                phase = body.get("status", {}).get("phase")
                self.ends[metadata["uid"], ""] = (action == "DELETED", phase)
                if action != "LISTED":
                    self.steps, self.size = self.steps + 1, self.size + len(encoded)
        return self

    @property
    def updates(self) -> int:
        return self.steps * self.copies

    def account(self) -> Account:
        return {
            (uid.replace(COPY, token), task): end
            for token in map(token_of, range(self.copies))
            for (uid, task), end in self.ends.items()
        }

    def description(self) -> dict[str, object]:
        root = "apis" if "/" in self.api_version else "api"
        resource = OfflineWatcher().differs[self.api_version.rpartition("/")[0], self.kind]
        return {
            "path": f"/{root}/{self.api_version}/{resource.resource.plural}",
            "apiVersion": self.api_version,
            "kind": self.kind,
            "file": str(self.file),
            "copies": self.copies,
            "width": self.width,
            "seconds": self.seconds,
        }


def recorded(scenarios: Iterable[str]) -> Iterator[Notice]:
    """The recordings' notices with open uids, and with the managedFields that they lack."""
    for scenario in scenarios:
        for notice in orjson.loads(with_open_uids(orjson.dumps(recording(scenario)))):
            yield notice["type"], with_managed_fields(notice["object"])


def recorded_pods(scenarios: Iterable[str]) -> list[Notice]:
    """Each copy gets a name of its own, as an informer's cache goes by name."""
    return [
        (action, merged(pod, {"metadata": {"name": f"{pod['metadata']['name']}-{COPY}"}}))
        for action, pod in recorded(scenarios)
        if pod["kind"] == "Pod"
    ]


def whole_lives() -> list[list[Notice]]:
    """Every recording, by resource. What a recording leaves behind is deleted at its end."""
    resources = defaultdict(list)
    for scenario in FLAT:
        notices = list(recorded([scenario]))
        last = {body["metadata"]["uid"]: (action, body) for action, body in notices}
        notices += [("DELETED", body) for action, body in last.values() if action != "DELETED"]
        for action, body in notices:
            resources[body["apiVersion"], body["kind"]].append((action, body))
    return list(resources.values())


def with_managed_fields(body: Object) -> Object:
    """One manager for the object and one for its status. A custom resource's are only coarse."""
    metadata, fine = body["metadata"], body["kind"] == "Pod"
    owned = {key: metadata.get(key, {}) for key in ("annotations", "labels", "ownerReferences")}
    parts = {
        "controller": {"metadata": owned, "spec": body.get("spec", {})},
        "kubelet" if fine else "status": {"status": body.get("status", {})},
    }
    managers = [
        {
            "manager": manager,
            "operation": "Update",
            "apiVersion": body["apiVersion"],
            "time": START,
            "fieldsType": "FieldsV1",
            "fieldsV1": _field_set(part, 9 if fine else 2),
        }
        for manager, part in parts.items()
    ]
    return body | {"metadata": metadata | {"managedFields": managers}}


def _field_set(value: object, depth: int) -> Object:
    if isinstance(value, dict) and depth:
        # The API server takes a list of container statuses as one value.
        return {
            f"f:{key}": {} if key.endswith("Statuses") else _field_set(item, depth - 1)
            for key, item in sorted(value.items())
        }
    members = {}
    for item in value if isinstance(value, list) and depth else ():
        if key := isinstance(item, dict) and next(filter(item.get, _LIST_KEYS), None):
            members[f'k:{{"{key}":"{item[key]}"}}'] = {".": {}} | _field_set(item, depth - 1)
    return members
