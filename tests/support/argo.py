"""Builds Argo nodes by name, with the ids that Argo would give them, and reads them back."""

from runwake.simulation.objects.meta import fnv32
from runwake_watcher.engines.argo.workflows import ENGINE
from tests.support.engines import pod_metadata, reading_of

ARGO = "workflows.argoproj.io/"


def id_of(path):
    """`path` follows the workflow's name: `.train`, `[0].train`, `(0).root(0)`."""
    return f"run-{fnv32('run' + path)}" if path else "run"


def node(path, phase="Running", kind="Pod", children=(), **fields):
    body = {"id": id_of(path), "name": "run" + path, "type": kind, "phase": phase}
    return {id_of(path): body | {"children": [id_of(child) for child in children]} | fields}


def retry(path, phase, *attempts, **fields):
    """A Retry node and its pods. An attempt is a phase, or a phase and a message."""
    paths = [f"{path}({number})" for number in range(len(attempts))]
    nodes = node(path, phase, "Retry", paths, **fields)
    for attempt_path, attempt in zip(paths, attempts, strict=True):
        attempt_phase, message = (attempt, None) if isinstance(attempt, str) else attempt
        nodes |= node(attempt_path, attempt_phase, **fields | {"message": message})
    return nodes


def values(**parameters):
    return {"parameters": [{"name": name, "value": value} for name, value in parameters.items()]}


def tasks_of(nodes, changed=None, phase="Running", status=None, **fields):
    status = {"phase": phase, "nodes": nodes} | (status or {})
    reading = reading_of(ENGINE, status=status, **fields)
    return list(reading.tasks(lambda raw: raw if changed is None else changed))


def mark_of(path, name="pod", labels=None, annotations=None, shows=("node-id", "node-name")):
    marks = {"node-id": id_of(path), "node-name": "run" + path}
    metadata = pod_metadata(
        name=name,
        labels=labels or {},
        annotations={ARGO + key: marks[key] for key in shows} | (annotations or {}),
        ownerReferences=[{"kind": "Workflow", "name": "run", "uid": "1", "controller": True}],
    )
    return ENGINE.mark(metadata)
