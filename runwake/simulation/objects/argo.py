"""Argo Workflows and their pods, with the ids and names that Argo would derive.

A node is addressed by its path below the root: `train`, `fetch(1)`, `root.train.executor`.
"""

import base64
import gzip
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import orjson

from runwake.simulation.objects import pods
from runwake.simulation.objects.meta import CLAIM, START, WORKFLOW, Object, fnv32, merged, name_of

PREFIX = "workflows.argoproj.io/"
NodeStorage = Literal["plain", "compressed", "offloaded"]

_FAILED = ("Failed", "Error", "Omitted")
_FINAL = ("Succeeded", "Skipped", *_FAILED)
_EXECUTOR = "example.invalid/argoexec:1"


def workflow(namespace: str, name: str, tasks: Sequence[str], retries: int = 0) -> Object:
    """A DAG as it is submitted. Every task uses the template `work` until given another."""
    retry = {"retryStrategy": {"limit": str(retries)}} if retries else {}
    dag = {"tasks": [{"name": task, "template": "work"} for task in tasks]}
    templates = [{"name": "flow", "dag": dag}, container_template("work") | retry]
    spec = {"entrypoint": "flow", "arguments": {}, "templates": templates}
    return WORKFLOW.named(namespace, name) | {"spec": spec, "status": {}}


def container_template(name: str) -> Object:
    return {"name": name, "container": pods.container("")}


def claim_template(name: str, action: str, claim: str, output: str | None = None) -> Object:
    """A resource template that creates or deletes a claim, and may output its name."""
    manifest = orjson.dumps(CLAIM.named(None, claim)).decode()
    template: Object = {"name": name, "resource": {"action": action, "manifest": manifest}}
    if output:
        source = {"name": output, "valueFrom": {"jsonPath": "{.metadata.name}"}}
        template["outputs"] = {"parameters": [source]}
    return template


def with_template(workflow: Object, template: Object) -> Object:
    """Add a template, and point the DAG task of the same name at it."""
    name = template["name"]
    entry, *others = workflow["spec"]["templates"]
    tasks = [t | {"template": name} if t["name"] == name else t for t in entry["dag"]["tasks"]]
    kept = [other for other in others if other["name"] != name]
    return merged(
        workflow, {"spec": {"templates": [entry | {"dag": {"tasks": tasks}}, *kept, template]}}
    )


def template_of(workflow: Object, task: str) -> Object:
    templates: dict[str, Object] = {t["name"]: t for t in workflow["spec"]["templates"][1:]}
    return templates.get(task) or templates["work"]


def parameters(values: Mapping[str, str], template: Object | None = None) -> Object:
    """A node's inputs or outputs. An output repeats how its `template` declares it."""
    declared = {p["name"]: p for p in (template or {}).get("outputs", {}).get("parameters", [])}
    listed = [declared.get(key, {"name": key}) | {"value": value} for key, value in values.items()]
    return {"parameters": listed} if listed else {}


def node_name(workflow: Object, path: str) -> str:
    return f"{name_of(workflow)}.{path}" if path else name_of(workflow)


def node_id(workflow: Object, path: str) -> str:
    return f"{name_of(workflow)}-{fnv32(node_name(workflow, path))}" if path else name_of(workflow)


def with_node(workflow: Object, path: str, phase: str, at: str = START, **fields: Any) -> Object:
    """Add or update a node. A new one is a Pod node, and a child of its DAG or Retry node."""
    nodes, key = workflow["status"].get("nodes", {}), node_id(workflow, path)
    patch: Object = {key: {"phase": phase, "finishedAt": at if phase in _FINAL else None} | fields}
    if key not in nodes:
        enclosing, _, display_name = path.rpartition(".")
        patch[key] = {
            "id": key,
            "name": node_name(workflow, path),
            "displayName": display_name or name_of(workflow),
            "type": "Pod",
            "templateName": "work",
            "templateScope": f"local/{name_of(workflow)}",
            "boundaryID": node_id(workflow, enclosing) if path else None,
            "startedAt": at,
        } | patch[key]
        attempt = re.fullmatch(r"(.*)\(\d+\)", path)
        parent = node_id(workflow, attempt[1] if attempt else enclosing)
        if parent in nodes:
            patch[parent] = {"children": [*nodes[parent].get("children", []), key]}
    return merged(workflow, {"status": {"nodes": patch}})


def started(workflow: Object, at: str = START) -> Object:
    patch = {
        "metadata": {
            "labels": {PREFIX + "phase": "Running", PREFIX + "completed": "false"},
            "annotations": {PREFIX + "pod-name-format": "v2"},
        },
        "status": {"phase": "Running", "startedAt": workflow["status"].get("startedAt", at)},
    }
    entrypoint = workflow["spec"]["entrypoint"]
    return with_node(
        merged(workflow, patch), "", "Running", at, type="DAG", templateName=entrypoint
    )


def ended(workflow: Object, phase: str, at: str = START, message: str | None = None) -> Object:
    completed = [{"type": "PodRunning", "status": "False"}, {"type": "Completed", "status": "True"}]
    patch = {
        "metadata": {"labels": {PREFIX + "phase": phase, PREFIX + "completed": "true"}},
        "status": {"phase": phase, "finishedAt": at, "message": message, "conditions": completed},
    }
    return with_node(merged(workflow, patch), "", phase, at)


def retried(workflow: Object, at: str = START) -> Object:
    """What `argo retry` leaves: failed work is gone, and there is no phase until it restarts."""
    failed = {k: n for k, n in workflow["status"]["nodes"].items() if n["phase"] in _FAILED}
    dropped = {key for key, node in failed.items() if node["type"] != "DAG"}
    # A task that succeeded in the end keeps its failed attempts.
    for node in workflow["status"]["nodes"].values():
        if node["type"] == "Retry" and node["phase"] == "Succeeded":
            dropped -= set(node["children"])
    nodes: Object = dict.fromkeys(dropped)
    for key, node in failed.items():
        if node["type"] == "DAG":
            children = [child for child in node.get("children", []) if child not in dropped]
            nodes[key] = {"phase": "Running", "finishedAt": None, "children": children or None}
    cleared = dict.fromkeys(("phase", "finishedAt", "message", "conditions"))
    patch = {
        "metadata": {"labels": {PREFIX + "completed": None}},
        "spec": {"shutdown": None, "activeDeadlineSeconds": None},
        "status": cleared | {"startedAt": at, "nodes": nodes},
    }
    return merged(workflow, patch)


def packed(workflow: Object, storage: NodeStorage) -> Object:
    """The workflow with its nodes held as Argo holds those of a large one."""
    if storage == "plain":
        return workflow
    nodes = orjson.dumps(workflow["status"]["nodes"])
    if storage == "compressed":
        instead = {"compressedNodes": base64.b64encode(gzip.compress(nodes, mtime=0)).decode()}
    else:
        instead = {"offloadNodeStatusVersion": f"fnv:{fnv32(nodes.decode())}"}
    return merged(workflow, {"status": {"nodes": None, **instead}})


def pod(workflow: Object, path: str, template: Object | None = None) -> Object:
    template, name = template or container_template("work"), node_name(workflow, path)
    if "resource" in template:
        spec = pods.spec([pods.container("main", _EXECUTOR)], [pods.container("init", _EXECUTOR)])
    else:
        containers = [pods.container("wait", _EXECUTOR), pods.container("main")]
        spec = pods.spec(containers, [pods.container("init", _EXECUTOR)])
    labels = {PREFIX + "workflow": name_of(workflow), PREFIX + "completed": "false"}
    annotations = {
        "kubectl.kubernetes.io/default-container": "main",
        PREFIX + "node-id": node_id(workflow, path),
        PREFIX + "node-name": name,
    }
    prefix = f"{name_of(workflow)}-{template['name']}"[:242]
    built = pods.pod(workflow, f"{prefix}-{fnv32(name)}", spec, labels, annotations)
    return merged(built, {"metadata": workflow["spec"].get("podMetadata", {})})
