"""What a cluster, or a file of objects, shows of the kinds that a mapping names."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import orjson
import yaml

from runwake_runtime.errors import UserError, one_line
from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_runtime.yaml_faults import yaml_fault
from runwake_watcher.engines.contract import Resource
from runwake_watcher.mappings.paths import Schema
from runwake_watcher.watch.requests import pages

MOST_OBJECTS = 500
Object = dict[str, Any]


@dataclass(frozen=True)
class Served:
    resource: Resource
    namespaced: bool
    schema: Schema | None = None


@dataclass
class Sample:
    """`served` is None where the kinds are unknown. `named` holds what schemas refer to."""

    source: str
    served: list[Served] | None
    named: dict[str, Schema] = field(default_factory=dict)
    objects: list[Object] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)
    is_partial: bool = False


async def sample_cluster(
    kubernetes: Kubernetes, wanted: Resource, links: Sequence[Resource], namespaces: Sequence[str]
) -> Sample:
    """Discovery and schemas are open to every account. Only the objects need a right."""
    document = await _get(kubernetes, f"/openapi/v3{wanted.api_path}")
    named = document.get("components", {}).get("schemas", {})
    served = []
    for group in {each.group for each in (wanted, *links)}:
        served += await _served_in(kubernetes, group, named)
    sample = Sample("the cluster", served, named)
    if any(each.resource == wanted and each.namespaced for each in served):
        for namespace in namespaces or [""]:
            try:
                await _list(kubernetes, wanted, namespace, sample)
            except RefusedError as error:
                if error.status.code != 403:
                    raise
                sample.unlisted.append(namespace or "all namespaces")
    return sample


async def _served_in(kubernetes: Kubernetes, group: str, named: dict[str, Schema]) -> list[Served]:
    schemas = {
        (each["group"], each["version"], each["kind"]): schema
        for schema in named.values()
        for each in schema.get("x-kubernetes-group-version-kind", ())
    }
    listed = (await _get(kubernetes, f"/apis/{group}")).get("versions", ()) if group else ()
    served = []
    for version in [each["version"] for each in listed] if group else ["v1"]:
        found = await _get(kubernetes, Resource(group, version, "", "").api_path)
        served += [
            Served(
                Resource(group, version, each["name"], each["kind"]),
                each["namespaced"],
                schemas.get((group, version, each["kind"])),
            )
            for each in found.get("resources", ())
            if "/" not in each["name"]
        ]
    return served


async def _get(kubernetes: Kubernetes, path: str) -> Any:
    try:
        return orjson.loads(await kubernetes.call("GET", path))
    except RefusedError as error:
        if error.status.code != 404:
            raise
        return {}


async def _list(kubernetes: Kubernetes, kind: Resource, namespace: str, sample: Sample) -> None:
    count = 0
    async with aclosing(pages(kubernetes, kind.path(namespace or None), None)) as listing:
        async for page in listing:
            for item in page.items or ():
                if (count := count + 1) > MOST_OBJECTS:
                    sample.is_partial = True
                    return
                sample.objects.append(msgspec.json.decode(item))


class _Loader(yaml.CSafeLoader):
    """To Kubernetes a time is text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def sample_files(files: Sequence[Path]) -> Sample:
    """YAML or JSON, as kubectl prints or takes it. Definitions among the objects give the kinds."""
    sample = Sample(", ".join(map(str, files)), None)
    for file in files:
        try:
            content = file.read_bytes()
            for each in _objects_in(content):
                if each["kind"] == "CustomResourceDefinition":
                    sample.served = [*(sample.served or ()), *_defined_by(each["spec"])]
                else:
                    sample.objects.append(each)
        except OSError as error:
            raise UserError(f"can't read {file}: {error.strerror}") from None
        except yaml.YAMLError as error:
            raise UserError(yaml_fault(file, content, error)) from None
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
            raise UserError(
                f"{file} must hold objects as `kubectl get -o yaml` prints them ({one_line(cause)})"
            ) from None
    return sample


def _objects_in(content: bytes) -> list[Object]:
    documents = list(filter(None, yaml.load_all(content, _Loader)))
    # Through JSON, so that every key is text.
    documents = orjson.loads(orjson.dumps(documents, option=orjson.OPT_NON_STR_KEYS))
    lists = [each if isinstance(each, list) else [each] for each in documents]
    objects = msgspec.convert([each for items in lists for each in items], list[Object])
    return msgspec.convert([v for each in objects for v in each.get("items", [each])], list[Object])


def _defined_by(spec: Object) -> list[Served]:
    names, served = spec["names"], []
    for version in spec["versions"]:
        if version.get("served"):
            schema = version.get("schema", {}).get("openAPIV3Schema")
            if schema:
                # A definition need not mention these, and can't describe the metadata.
                implied: Schema = {"apiVersion": {}, "kind": {}, "metadata": {}}
                schema = schema | {"properties": schema.get("properties", {}) | implied}
            resource = Resource(spec["group"], version["name"], names["plural"], names["kind"])
            served.append(Served(resource, spec["scope"] == "Namespaced", schema))
    return served
