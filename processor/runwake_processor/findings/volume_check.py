"""Whether a claim still exists, for a cache that is about to reuse a result."""

from typing import Literal

from msgspec import Struct

from runwake_processor.findings.inquiry import CLAIMS, Inquiry
from runwake_processor.query.observation import Observation, observation_of
from runwake_processor.query.reader import Reader
from runwake_processor.query.volumes import Volume, newest_named
from runwake_runtime.errors import UserError

Answer = Literal["exists", "replaced", "gone", "unknown"]


class VolumeCheck(Struct):
    """Reuse a result only on `exists`. `exists` and `same` are null where they are not known."""

    answer: Answer
    exists: bool | None
    same: bool | None
    reason: str
    volume: Volume | None
    observation: Observation


async def check_volume(
    reader: Reader, cluster: str | None, namespace: str, name: str, uid: str | None
) -> VolumeCheck:
    inquiry = await Inquiry.begin(reader)
    cluster = cluster or _only_cluster(inquiry)
    volume = await newest_named(reader, cluster, namespace, name)
    seen = await observation_of(reader, cluster, namespace)
    if seen.stale:
        return VolumeCheck("unknown", None, None, "stale_cluster", volume, seen)
    in_sight = reader.visibility.includes(cluster, namespace)
    if not (in_sight and inquiry.sees(CLAIMS, cluster, namespace)):
        return VolumeCheck("unknown", None, None, "not_watched", volume, seen)
    if volume is None and reader.visibility.cut_short:
        return VolumeCheck("unknown", None, None, "cut_short", None, seen)
    if volume is None:
        return VolumeCheck("gone", False, None, "never_seen", None, seen)
    if volume.state == "untracked":
        return VolumeCheck("unknown", None, None, "untracked", volume, seen)
    same = volume.uid == uid if uid else None
    if volume.state not in ("pending", "bound"):
        return VolumeCheck("gone", False, same, volume.state, volume, seen)
    answer: Answer = "replaced" if same is False else "exists"
    return VolumeCheck(answer, True, same, volume.state, volume, seen)


def _only_cluster(inquiry: Inquiry) -> str:
    names = [name for name, report in inquiry.reports.items() if not report.retired]
    if len(names) > 1:
        raise UserError("the record holds several clusters; give `cluster`")
    return names[0] if names else ""
