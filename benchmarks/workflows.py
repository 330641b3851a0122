"""Argo Workflows of a chosen size, of which each update moves a few nodes on."""

import hashlib
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.streams import Notice, Script, recorded
from runwake.simulation.objects import argo
from runwake.simulation.objects.meta import Object, merged

# Each update ends two nodes and starts two.
STEP = 2
_BEGINNING = datetime(2026, 1, 1, tzinfo=UTC)


def workflow_script(
    file: Path, nodes: int, storage: argo.NodeStorage, workflows: int, updates: int
) -> Script:
    """Listed with their last nodes still to run. Nodes have inputs and outputs, as is usual."""
    shape = next(
        body
        for _, body in recorded(["argo/dag-succeeds"])
        if body["kind"] == "Workflow" and body.get("status", {}).get("nodes")
    )
    fleet = [_Workflow(shape, number, nodes, updates) for number in range(workflows)]

    def notices() -> Iterator[Notice]:
        for update in range(updates + 1):
            for workflow in fleet:
                yield "MODIFIED" if update else "LISTED", argo.packed(workflow.advance(), storage)

    script = Script(file).write(notices())
    for workflow in fleet:
        for key in workflow.keys:
            script.ends[workflow.uid, key] = (False, workflow.nodes[key]["phase"])
    return script


class _Workflow:
    def __init__(self, shape: Object, number: int, size: int, updates: int) -> None:
        self.name = name = f"backfill-{number:05}"
        self.uid = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
        self._body = merged(shape, {"metadata": {"name": name, "uid": self.uid}})
        self.keys = [argo.node_id(self._body, f"shard-{index}") for index in range(size)]
        root = shape["status"]["nodes"][shape["metadata"]["name"]]
        own = {"id": name, "name": name, "displayName": name, "children": self.keys}
        nodes = {key: self._pending(key, index) for index, key in enumerate(self.keys)}
        # The API server writes a custom resource's keys in order.
        self.nodes = dict(sorted((nodes | {name: root | own}).items()))
        self._started = self._ended = 0
        self._next = max(size - STEP * updates, 0)

    def advance(self) -> Object:
        for index in range(self._ended, max(self._next - STEP, 0)):
            self._change(index, self._succeeded(index))
        self._ended = max(self._next - STEP, 0)
        for index in range(max(self._started, self._ended), self._next):
            self._change(index, {"phase": "Running", "hostNodeName": f"node-{index % 200}"})
        self._started, self._next = self._next, min(self._next + STEP, len(self.keys))
        progress = f"{self._ended}/{len(self.keys)}"
        self.nodes[self.name]["progress"] = progress
        status = self._body["status"] | {"nodes": self.nodes, "progress": progress}
        return self._body | {"status": status}

    def _change(self, index: int, fields: Object) -> None:
        key = self.keys[index]
        self.nodes[key] = dict(sorted((self.nodes[key] | fields).items()))

    def _pending(self, key: str, index: int) -> Object:
        source = f"s3://lake/raw/{hashlib.sha256(key.encode()).hexdigest()[:16]}.parquet"
        return {
            "boundaryID": self.name,
            "displayName": f"shard-{index}",
            "id": key,
            "inputs": argo.parameters({"source": source, "shard": str(index)}),
            "name": f"{self.name}.shard-{index}",
            "phase": "Pending",
            "progress": "0/1",
            "startedAt": _time(index // 10),
            "taskResultSynced": False,
            "templateName": "work",
            "templateScope": f"local/{self.name}",
            "type": "Pod",
        }

    def _succeeded(self, index: int) -> Object:
        logs = {"name": "main-logs", "s3": {"key": f"{self.name}/{self.keys[index]}/main.log"}}
        return {
            "finishedAt": _time(index // 10 + 20 + index % 41),
            "hostNodeName": f"node-{index % 200}",
            "outputs": {"artifacts": [logs], "exitCode": "0"},
            "phase": "Succeeded",
            "progress": "1/1",
            "resourcesDuration": {"cpu": 1 + index % 7, "memory": 20 + index % 90},
            "taskResultSynced": True,
        }


def _time(seconds: int) -> str:
    return f"{_BEGINNING + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"
