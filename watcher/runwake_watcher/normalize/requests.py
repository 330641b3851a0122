"""A pod's images, and its effective requests as the scheduler computes them.

A pod's spec hardly changes and its siblings' are alike, so both are worked out once and cached.
"""

import re
from itertools import islice
from typing import TypeVar

from msgspec import Raw, Struct
from msgspec.json import Decoder
from xxhash import xxh3_64_intdigest

from runwake_schemas import LIST_LIMIT, NAME_LIMIT, encode
from runwake_watcher.decode.kubernetes_types import NO_FIELDS, Container, Fields, PodObject, PodSpec
from runwake_watcher.masking import safe_id, safe_text

T = TypeVar("T")

LARGEST_AMOUNT = 1e19
CACHED_DIGESTS, CACHED_FOOTPRINT_BYTES = 8192, 1024
FACTORS = {
    **{unit: 1000.0**power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{unit}i": 1024.0**power for power, unit in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"(.*?)([numkMGTPE]|[KMGTPE]i|)")


class Resources(Fields, frozen=True):
    requests: dict[str, str | float] | None = None


class Declared(Struct, array_like=True, gc=False):
    """A container's spec."""

    name: str
    image: str
    resources: Raw
    is_init: bool
    is_sidecar: bool


Amounts = dict[str, float]
Footprint = tuple[Amounts, tuple[str, ...]]
Reported = tuple[str, str, Raw, Raw]
"""From a container's status: its name, image id, resources and allocated resources."""

_decode_containers = Decoder(tuple[Container, ...] | None).decode
_decode_resources = Decoder(Resources | None).decode
_decode_amounts = Decoder(dict[str, str | float] | None).decode
_specs: dict[int, int] = {}
_footprints: dict[int, Footprint] = {}


def footprint_of(pod: PodObject) -> Footprint:
    """Its requests and its images. The result is shared, so it must not be changed."""
    spec, status = pod.spec, pod.status
    # Siblings differ in their arguments, but seldom in what they declare.
    whole = xxh3_64_intdigest(spec.containers, xxh3_64_intdigest(spec.init_containers))
    declared = _specs.get(whole)
    if declared is None:
        declared = _remember(_specs, whole, xxh3_64_intdigest(encode(_declared(spec))))
    reported = []
    for each in status.init_container_statuses + status.container_statuses:
        reported.append((each.name, each.image_id, each.resources, each.allocated_resources))
    infeasible = False
    for condition in status.conditions:
        if condition.reason == "Infeasible":
            infeasible = True
    rest = reported, spec.resources, spec.overhead, infeasible
    key = xxh3_64_intdigest(encode(rest), declared)
    if found := _footprints.get(key):
        return found
    found = _footprint(_declared(spec), *rest)
    if len(encode(found)) <= CACHED_FOOTPRINT_BYTES:
        _remember(_footprints, key, found)
    return found


def _remember(cache: dict[int, T], digest: int, value: T) -> T:
    if len(cache) >= CACHED_DIGESTS:
        cache.clear()
    cache[digest] = value
    return value


def _declared(spec: PodSpec) -> list[Declared]:
    return [
        Declared(each.name, each.image, each.resources, is_init, each.restart_policy == "Always")
        for is_init, encoded in ((True, spec.init_containers), (False, spec.containers))
        for each in _decode_containers(encoded) or ()
    ]


def _footprint(
    declared: list[Declared],
    reported: list[Reported],
    pod_level: Raw,
    overhead: Raw,
    infeasible: bool,
) -> Footprint:
    statuses, unreported = {each[0]: each for each in reported}, ("", "", NO_FIELDS, NO_FIELDS)
    lasting: Amounts = {}
    peak: Amounts = {}
    images = []
    for container in declared:
        _, image_id, actual, allocated = statuses.get(container.name) or unreported
        images.append(_with_digest(container.image, image_id))
        # During a resize the node keeps the larger amount. One that can't be done keeps the old.
        held = _larger(_requests(actual), _amounts(_decode_amounts(allocated)))
        own = held if infeasible and held else _larger(held, _requests(container.resources))
        if container.is_init and not container.is_sidecar:
            peak = _larger(peak, _added(lasting, own))
        else:
            lasting = _added(lasting, own)
    total = _added(
        _larger(lasting, peak) | _requests(pod_level), _amounts(_decode_amounts(overhead))
    )
    amounts = islice(sorted(each for each in total.items() if each[1] > 0), LIST_LIMIT)
    requests = {safe_id(name): min(round(amount, 9), LARGEST_AMOUNT) for name, amount in amounts}
    return requests, tuple(dict.fromkeys(filter(None, images)))[-LIST_LIMIT:]


def _requests(resources: Raw) -> Amounts:
    decoded = _decode_resources(resources)
    return _amounts(decoded.requests if decoded else None)


def _amounts(quantities: dict[str, str | float] | None) -> Amounts:
    return {name: quantity(str(text)) for name, text in (quantities or {}).items()}


def _added(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: one.get(name, 0) + amount for name, amount in other.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: max(one.get(name, 0), amount) for name, amount in other.items()}


def quantity(text: str) -> float:
    """Kubernetes' notation, such as 500m, 2Gi or 1e3."""
    found = _QUANTITY.fullmatch(text)
    try:
        return float(found[1]) * FACTORS[found[2]] if found else 0
    except ValueError:
        raise ValueError("a resource request is no quantity") from None


def _with_digest(image: str, image_id: str) -> str:
    """An id without an @ is the node's own name for the image, which no registry knows."""
    _, at, digest = image_id.rpartition("@")
    return safe_text(f"{image}@{digest}" if at and "@" not in image else image, 2 * NAME_LIMIT)
