"""Makes sure that the cluster at the address is still the one in the watcher's memory."""

import msgspec

from runwake_runtime.kubernetes import Kubernetes, RefusedError
from runwake_watcher.memory import Header
from runwake_watcher.objects import Object
from runwake_watcher.restoring import CLUSTER_REPLACED

REVISION_WENT_BACK = "revision_went_back"


class ContinuityError(Exception):
    """No watch's checkpoint holds any longer."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


async def confirm_cluster(kubernetes: Kubernetes, header: Header) -> None:
    """Go by the uid of kube-system or, without the right to read it, by the cluster's CA."""
    try:
        body = await kubernetes.call("GET", "/api/v1/namespaces/kube-system")
        uid = msgspec.json.decode(body, type=Object).metadata.uid
    except RefusedError as error:
        if error.status.code != 403:
            raise
        uid = None
    if uid and header.cluster_uid:
        same = uid == header.cluster_uid
    else:
        same = header.cluster_ca in (None, kubernetes.authority)
    if not same:
        raise ContinuityError(CLUSTER_REPLACED)
    header.cluster_uid, header.cluster_ca = uid or header.cluster_uid, kubernetes.authority
