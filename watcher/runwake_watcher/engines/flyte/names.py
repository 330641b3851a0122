"""The names that Flyte gives to pods, which are all that ties a pod to its node."""

import re
from base64 import b32encode

from fnv_hash_fast import fnv1a_32

from runwake_watcher.limits import text_cache

UNIQUE_ID_LIMIT = 20
POD_NAME_LIMIT = 50

_ALPHABET = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"abcdefghijklmnopqrstuvwxyz123456"
)
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DNS_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")


def unique_id(lineage: str, node_id: str) -> str:
    """A node's id within its run. `lineage` is empty, or `<parent's unique id>-<attempt>-`."""
    return _fit(lineage + node_id, UNIQUE_ID_LIMIT)


def pod_name(run: str, unique_node_id: str, attempt: int) -> str:
    name = _fit(f"{run}-{unique_node_id}-{attempt}", POD_NAME_LIMIT)
    if _DNS_SUBDOMAIN.fullmatch(name):
        return name
    kebab = re.sub(r"([a-z0-9])([A-Z])", r"\1-\2", name).lower()
    return re.sub(r"[^-.a-z0-9]", "", kebab).strip(".-")


def _fit(text: str, limit: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= limit else _hashed(encoded)


@text_cache(16384)
def _hashed(text: bytes) -> str:
    digest = fnv1a_32(text).to_bytes(4, "big")
    return "f" + b32encode(digest).rstrip(b"=").translate(_ALPHABET).decode()
