"""What Kubeflow Pipelines adds to an Argo Workflow and its pods, in v1 and in v2."""

import hashlib
from collections.abc import Mapping, Sequence

import orjson

from runwake.simulation.objects import argo, pods
from runwake.simulation.objects.meta import Object, merged

PREFIX = "pipelines.kubeflow.org/"
PERSISTED = "pipeline/persistedFinalState"
DAG_DRIVER = "system-dag-driver"
DRIVER = "system-container-driver"
EXECUTOR = "system-container-executor"
IMPLEMENTATION = "system-container-impl"


def identity(run_id: str, run_name: str) -> Object:
    """The patch that makes a Workflow a Kubeflow run."""
    labels = {"pipeline/runid": run_id}
    return {
        "metadata": {"labels": labels, "annotations": {PREFIX + "run_name": run_name}},
        "spec": {"podMetadata": {"labels": labels}},
    }


def v1_cache_miss(template: Object) -> Object:
    """The patch that the cache webhook puts on every pod."""
    key = hashlib.sha256(template["name"].encode()).hexdigest()
    labels = {PREFIX + "cache_enabled": "true", PREFIX + "cache_id": ""}
    annotations = {PREFIX + "execution_cache_key": key}
    return {"metadata": {"labels": labels, "annotations": annotations}}


def v1_cache_hit(template: Object, outputs: Mapping[str, str]) -> Object:
    """The patch with which the webhook turns a pod into one that only echoes."""
    stored_outputs = orjson.dumps(argo.parameters(outputs, template)).decode()
    return {
        "metadata": {
            "labels": {PREFIX + "reused_from_cache": "true", PREFIX + "cache_id": "1"},
            "annotations": {argo.PREFIX + "outputs": stored_outputs},
        },
        "spec": {
            "initContainers": None,
            "containers": [pods.container("main", "example.invalid/busybox:1")],
        },
    }


def v2_workflow(namespace: str, name: str, tasks: Sequence[str], retries: int = 0) -> Object:
    """Each task is a driver, and a DAG whose one node, `executor`, is the user's pod."""

    def dag(name: str, templates: Mapping[str, str]) -> Object:
        listed = [{"name": task, "template": template} for task, template in templates.items()]
        return {"name": name, "dag": {"tasks": listed}}

    root: dict[str, str] = {}
    for task in tasks:
        root |= {f"{task}-driver": DRIVER, task: EXECUTOR}
    workflow = argo.workflow(namespace, name, (), retries)
    templates = [
        dag("entrypoint", {"root-driver": DAG_DRIVER, "root": "root"}),
        dag("root", root),
        dag(EXECUTOR, {"executor": IMPLEMENTATION}),
        argo.container_template(DAG_DRIVER),
        argo.container_template(DRIVER),
        argo.template_of(workflow, "work") | {"name": IMPLEMENTATION},
    ]
    mark = {PREFIX + "v2_component": "true"}
    spec = {
        "entrypoint": "entrypoint",
        "templates": templates,
        "podMetadata": {"labels": mark, "annotations": mark},
    }
    return merged(workflow, {"spec": spec})


def driver_inputs(task: str, image: str = pods.IMAGE, **constants: str) -> Object:
    arguments = {key: {"runtimeValue": {"constant": value}} for key, value in constants.items()}
    values = {
        "task": {
            "taskInfo": {"name": task},
            "componentRef": {"name": f"comp-{task}"},
            "cachingOptions": {"enableCache": True},
            "inputs": {"parameters": arguments},
        },
        "container": {"image": image},
    }
    return argo.parameters({key: orjson.dumps(value).decode() for key, value in values.items()})


def driver_outputs(*, cached: bool = False, claims: Sequence[str] = ()) -> Object:
    patch = pods.mounting({"spec": {"containers": [pods.container("main")]}}, claims)["spec"]
    values = {
        "pod-spec-patch": "" if cached else orjson.dumps(patch).decode(),
        "cached-decision": "true" if cached else "false",
        "condition": "true",
    }
    return argo.parameters(values)
