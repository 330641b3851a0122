"""The Kubernetes Events that say why a run or pod makes no progress, where its status does not."""

import re

from runwake_schemas import ClusterWarning, Time
from runwake_watcher.decode.kubernetes_types import Fields, Object
from runwake_watcher.engines.refusals import REFUSED, refusal_in
from runwake_watcher.masking import safe_text

POD_CAUSES = {
    "FailedMount": "mount",
    "FailedAttachVolume": "mount",
    "FailedMapVolume": "mount",
    "FailedCreatePodSandBox": "sandbox",
    "FailedCreatePodContainer": "sandbox",
    "NetworkNotReady": "sandbox",
    "FailedPrepareDynamicResources": "device",
}
# Controllers word it differently: FailedCreate, FailedToCreateHeadPod, JobCreationFailed.
_NOT_CREATED = re.compile("Failed(To)?Create|CreationFailed")


class Involved(Fields, frozen=True):
    kind: str = ""
    uid: str = ""


class Series(Fields, frozen=True):
    last_observed_time: Time | None = None


class KubernetesEvent(Object, frozen=True):
    involved_object: Involved = Involved()
    reason: str = ""
    message: str = ""
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    event_time: Time | None = None
    series: Series | None = None


def read_warning(source: KubernetesEvent) -> ClusterWarning | None:
    cause = None
    if source.involved_object.kind == "Pod":
        cause = POD_CAUSES.get(source.reason)
    elif _NOT_CREATED.search(source.reason) and "already exists" not in source.message:
        cause = refusal_in(source.message) or REFUSED
    first_at = source.first_timestamp or source.event_time or source.metadata.creation_timestamp
    if cause is None or first_at is None:
        return None
    last_at = (source.series and source.series.last_observed_time) or source.last_timestamp
    return ClusterWarning(cause, first_at, last_at or first_at, safe_text(source.message) or None)
