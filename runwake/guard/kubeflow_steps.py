"""Reads a Kubeflow step's pod, and turns its cache on or off. In v2 that pod is the driver's."""

import jmespath
import msgspec
import orjson
import yaml

from runwake.acting.objects import Document, JsonPatch, put
from runwake_watcher.engines.argo.claims import CLAIM_KIND, is_object_name
from runwake_watcher.engines.argo.types import PREFIX as ARGO
from runwake_watcher.engines.kubeflow.marks import PREFIX
from runwake_watcher.engines.kubeflow.specs import CHANNEL, Argument, is_run_parameter

CACHE_ENABLED, CACHE_KEY = PREFIX + "cache_enabled", PREFIX + "execution_cache_key"
CACHE_DISABLED = "--cache_disabled"
MANIFEST_LIMIT = 2**14
_RUNTIME_CONFIG = jmespath.compile(
    "spec.templates[].dag.tasks[].arguments.parameters[] | [?name == 'runtime-config'].value | [0]"
)


def flags_of(container: Document) -> dict[str, str]:
    """Each argument, with the one after it."""
    args = container.get("args") or []
    return dict(zip(args, [*args[1:], ""], strict=False))


def driver_index(pod: Document) -> int | None:
    """Which container decides whether a v2 task is served from the cache."""
    containers = enumerate(pod["spec"]["containers"])
    return next((index for index, each in containers if _is_driver(each)), None)


def _is_driver(container: Document) -> bool:
    flags = flags_of(container)
    # Before Kubeflow 2.14 there is no --task_name, and the driver would exit on CACHE_DISABLED.
    too_old = "--pod_spec_patch_path" in flags and "--task_name" not in flags
    return flags.get("--type") == "CONTAINER" and not too_old


def with_cache(driver: Document, on: bool) -> list[str]:
    """The driver's arguments."""
    return [each for each in driver["args"] if each != CACHE_DISABLED] + [CACHE_DISABLED] * (not on)


def templates_without_cache(workflow: Document) -> JsonPatch:
    """For the steps that are yet to come, so that they need no guard to be alive."""
    steps = []
    for index, template in enumerate(workflow.get("spec", {}).get("templates", ())):
        here, container = ("spec", "templates", index), template.get("container", {})
        labels = template.get("metadata", {}).get("labels", {})
        if _is_driver(container):
            steps.append(put(with_cache(container, on=False), *here, "container", "args"))
        elif CACHE_ENABLED in labels and CLAIM_KIND not in _created_by(template):
            steps.append(put("false", *here, "metadata", "labels", CACHE_ENABLED))
    return steps


def v1_claim_manifest(pod: Document) -> Document | None:
    """The claim that the step would create. It looks for the template where the cache does."""
    variables = (
        each for container in pod["spec"]["containers"] for each in container.get("env", ())
    )
    found = (each.get("value") for each in variables if each["name"] == "ARGO_TEMPLATE")
    template = next(found, None) or pod["metadata"].get("annotations", {}).get(ARGO + "template")
    text = _created_by(orjson.loads(template)) if template else ""
    if CLAIM_KIND not in text or len(text) > MANIFEST_LIMIT:
        return None
    manifest = yaml.load(text, yaml.BaseLoader)
    return manifest if isinstance(manifest, dict) and manifest.get("kind") == CLAIM_KIND else None


def _created_by(template: Document) -> str:
    resource = template.get("resource", {})
    return resource.get("manifest", "") if resource.get("action") in ("create", "apply") else ""


def v2_claim_argument(driver: Document) -> Document | None:
    """The `pvc_name` of a CreatePVC that may be cached. One with a generated name never is."""
    flags = flags_of(driver)
    if "argostub/createpvc" not in flags.get("--container", ""):
        return None
    task = orjson.loads(flags["--task"])
    cacheable = task.get("cachingOptions", {}).get("enableCache")
    return task.get("inputs", {}).get("parameters", {}).get("pvc_name") if cacheable else None


def v2_claim_name(argument: Document, node_name: str, workflow: Document) -> str | None:
    """None if another step works it out, since outputs never reach Kubernetes."""
    if parameter := argument.get("componentInputParameter"):
        if not is_run_parameter(node_name, parameter):
            return None
        values = orjson.loads(_RUNTIME_CONFIG.search(workflow) or "{}").get("parameterValues", {})
        name = values.get(parameter.removeprefix(CHANNEL))
    else:
        value = msgspec.convert(argument, Argument).runtime_value
        name = value.constant or value.constant_value.string_value
    return str(name) if is_object_name(name) else None
