"""A pod's images, and its effective requests as the scheduler computes them.

A pod's spec hardly changes and its siblings' are alike, so both are worked out once and cached.
"""

import re
from functools import lru_cache
from itertools import islice

from msgspec import Raw, Struct
from msgspec.json import Decoder
from xxhash import xxh3_64_intdigest

from runwake_schemas import LIST_LIMIT, NAME_LIMIT, encode
from runwake_watcher.decode.kubernetes_types import Container, Fields, PodObject
from runwake_watcher.masking import safe_id, safe_text

LARGEST_AMOUNT = 1e19
CACHED_SPECS, CACHED_SPEC_BYTES = 8192, 2048
FACTORS = {
    **{unit: 1000.0**power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{unit}i": 1024.0**power for power, unit in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"(.*?)([numkMGTPE]|[KMGTPE]i|)")


class Resources(Fields, frozen=True):
    requests: dict[str, str | float] | None = None


class Declared(Struct, frozen=True, gc=False, cache_hash=True):
    """A container's spec. `resources` is JSON."""

    name: str
    image: str
    resources: bytes
    is_init: bool
    is_sidecar: bool


Amounts = dict[str, float]
Footprint = tuple[Amounts, tuple[str, ...]]
Reported = tuple[str, str, bytes, bytes]
"""From a container's status: its name, image id, resources and allocated resources."""

_decode_containers = Decoder(tuple[Container, ...] | None).decode
_decode_resources = Decoder(Resources | None).decode
_decode_amounts = Decoder(dict[str, str | float] | None).decode
_specs: dict[int, tuple[Declared, ...]] = {}


def footprint_of(pod: PodObject) -> Footprint:
    """Its requests and its images. The result is shared, so it must not be changed."""
    spec, status, is_small = pod.spec, pod.status, True
    digest = xxh3_64_intdigest(spec.containers, xxh3_64_intdigest(spec.init_containers))
    declared = _specs.get(digest)
    if declared is None:
        declared = (*_declared(spec.init_containers, True), *_declared(spec.containers, False))
        if is_small := len(encode(declared)) <= CACHED_SPEC_BYTES:
            if len(_specs) >= CACHED_SPECS:
                _specs.clear()
            _specs[digest] = declared
    reported = [
        (each.name, each.image_id, bytes(each.resources), bytes(each.allocated_resources))
        for each in status.init_container_statuses + status.container_statuses
    ]
    infeasible = False
    for condition in status.conditions:
        if condition.reason == "Infeasible":
            infeasible = True
    compute = _cached_footprint if is_small else _footprint
    pod_level, overhead = bytes(spec.resources), bytes(spec.overhead)
    return compute(declared, tuple(reported), pod_level, overhead, infeasible)


def _declared(encoded: Raw, is_init: bool) -> list[Declared]:
    return [
        Declared(
            each.name, each.image, bytes(each.resources), is_init, each.restart_policy == "Always"
        )
        for each in _decode_containers(encoded) or ()
    ]


def _footprint(
    declared: tuple[Declared, ...],
    reported: tuple[Reported, ...],
    pod_level: bytes,
    overhead: bytes,
    infeasible: bool,
) -> Footprint:
    statuses = {each[0]: each for each in reported}
    lasting: Amounts = {}
    peak: Amounts = {}
    images = []
    for container in declared:
        _, image_id, actual, allocated = statuses.get(container.name) or ("", "", b"{}", b"{}")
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


_cached_footprint = lru_cache(1024)(_footprint)


def _requests(resources: bytes) -> Amounts:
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
