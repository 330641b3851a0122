"""Makes sure that the cluster at the address is still the one in the watcher's inventory."""

from runwake_runtime.kubernetes.client import Kubernetes, RefusedError
from runwake_schemas import CLUSTER_REPLACED
from runwake_watcher.decode.decoder import decode_metadata
from runwake_watcher.publish.inventory import Header

REVISION_WENT_BACK, HISTORY_REWRITTEN = "revision_went_back", "history_rewritten"


class ContinuityError(Exception):
    """No watch's checkpoint holds any longer."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


async def confirm_cluster(kubernetes: Kubernetes, header: Header) -> None:
    uid = await read_cluster_uid(kubernetes)
    if not is_same_cluster(header, uid, kubernetes.authority):
        raise ContinuityError(CLUSTER_REPLACED)
    header.cluster_uid, header.cluster_ca = uid or header.cluster_uid, kubernetes.authority


async def read_cluster_uid(kubernetes: Kubernetes) -> str | None:
    """That of kube-system, or None without the right to read it."""
    try:
        body = await kubernetes.call("GET", "/api/v1/namespaces/kube-system")
    except RefusedError as error:
        if error.status.code != 403:
            raise
        return None
    return decode_metadata(body).uid


def is_same_cluster(header: Header, uid: str | None, authority: str) -> bool:
    """By the uid where both sides have one, and otherwise by the cluster's CA."""
    if uid and header.cluster_uid:
        return uid == header.cluster_uid
    return header.cluster_ca in (None, authority)
