"""Reads and patches single objects. Only an answer that names the object says that it is gone."""

from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

import msgspec
import orjson

from runwake_runtime.kubernetes.client import JSON, Kubernetes, RefusedError
from runwake_watcher.decode.kubernetes_types import Metadata, Object
from runwake_watcher.engines.contract import Resource
from runwake_watcher.watch.requests import METADATA_ONLY, pages

Document = dict[str, Any]
JsonPatch = list[dict[str, Any]]

LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
ONE_METADATA = METADATA_ONLY.replace("MetadataList", "Metadata")


def path_of(resource: Resource, namespace: str | None, name: str) -> str:
    """A name in an owner reference or an argument can be any text."""
    return f"{resource.path(quote(namespace or '', safe=''))}/{quote(name, safe='')}"


def metadata_of(document: Document) -> Metadata:
    return msgspec.convert(document["metadata"], Metadata)


async def fetch(
    kubernetes: Kubernetes, path: str, accept: str = JSON, method: str = "GET"
) -> Document | None:
    """None if there is no such object."""
    try:
        document: Document = orjson.loads(await kubernetes.call(method, path, accept=accept))
    except RefusedError as error:
        if error.status.code == 404 and error.status.details.get("name"):
            return None
        raise
    return document


async def fetch_metadata(kubernetes: Kubernetes, path: str) -> Metadata | None:
    document = await fetch(kubernetes, path, ONE_METADATA)
    return metadata_of(document) if document else None


async def list_metadata(
    kubernetes: Kubernetes, path: str, selector: str | None = None
) -> AsyncIterator[Metadata]:
    async for page in pages(kubernetes, path, selector, METADATA_ONLY):
        for item in page.items or ():
            yield msgspec.json.decode(item, type=Object).metadata


async def patch(kubernetes: Kubernetes, path: str, change: Document | JsonPatch) -> None:
    """A list is a JSON patch, and a map is a merge patch."""
    form = "json" if isinstance(change, list) else "merge"
    await kubernetes.call("PATCH", path, body=change, content_type=f"application/{form}-patch+json")


def put(value: object, *place: str | int) -> Document:
    """The step of a JSON patch that sets one key of a map."""
    parts = (str(part).replace("~", "~0").replace("/", "~1") for part in place)
    return {"op": "add", "path": "/" + "/".join(parts), "value": value}
