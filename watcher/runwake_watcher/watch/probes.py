"""Questions to the API server that tell a deletion or a restore from what only looks like one."""

import aiohttp
import msgspec

from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_watcher.decode.decoder import Decoder, Lines, decode_metadata
from runwake_watcher.engines.contract import Resource
from runwake_watcher.publish.inventory import Checkpoint, InventoryEntry
from runwake_watcher.watch.cluster_identity import HISTORY_REWRITTEN, ContinuityError


class _Served(msgspec.Struct):
    name: str
    verbs: list[str] = []


class _Discovery(msgspec.Struct):
    resources: list[_Served] = []


async def proves_history(
    replay: aiohttp.ClientResponse, decoder: Decoder, checkpoint: Checkpoint
) -> bool:
    """Whether the server's history up to the checkpoint is still the one that was watched.

    A cluster that is restored from a backup uses the same resourceVersions again for other
    writes, and takes an old checkpoint without complaint. So `replay` is a watch from just before
    the last write that was seen. That write must come first, and no other up to the checkpoint.
    """
    lines, witnessed = Lines(), False
    async for chunk in replay.content.iter_any():
        for notice in map(decoder.notice, lines.feed(chunk)):
            if notice.type == "ERROR":
                return False
            if notice.type == "BOOKMARK":
                continue
            metadata = notice.object.metadata
            revision = int(metadata.resource_version)
            if witnessed:
                return revision > checkpoint.revision
            if (metadata.uid, revision) != checkpoint.witness:
                raise ContinuityError(HISTORY_REWRITTEN)
            if revision == checkpoint.revision:
                return True
            witnessed = True
    return witnessed


async def served_verbs(kubernetes: Kubernetes, resource: Resource) -> list[str]:
    """What discovery, which is open to every account, offers for the resource."""
    try:
        body = await kubernetes.call("GET", resource.api_path)
    except RefusedError as error:
        if error.status.code not in (403, 404):
            raise
        return ["list", "create"] if error.status.code == 403 else []
    served = msgspec.json.decode(body, type=_Discovery).resources
    return next((each.verbs for each in served if each.name == resource.plural), [])


async def is_being_removed(kubernetes: Kubernetes, resource: Resource, path: str) -> bool:
    """Removing a CRD first withdraws `create`, then deletes its objects, then answers 404."""
    if verbs := await served_verbs(kubernetes, resource):
        return "create" not in verbs
    try:
        await kubernetes.call("GET", path, {"limit": 1})
    except RefusedError as error:
        if error.status.code not in (403, 404):
            raise
        return True
    return False


async def is_gone(
    kubernetes: Kubernetes, resource: Resource, uid: str, entry: InventoryEntry
) -> bool:
    """Only NotFound, or another object under the name, means that it was deleted."""
    try:
        body = await kubernetes.call("GET", f"{resource.path(entry.namespace)}/{entry.name}")
    except RefusedError as error:
        # A 404 that names no object is about the whole resource.
        if error.status.code == 404 and error.status.details.get("name"):
            return True
        if error.status.code != 403:
            raise
        return False
    return decode_metadata(body).uid != uid
