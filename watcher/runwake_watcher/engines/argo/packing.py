"""Unpacks a Workflow's compressed nodes, and stops at a limit however much the data would give."""

import mmap
import re
from contextlib import suppress
from typing import cast

import cramjam
from isal import isal_zlib
from msgspec import Raw
from msgspec.json import Decoder

from runwake_watcher.limits import (
    NODE_ID_LIMIT,
    NODE_LIMIT,
    STRING_LIMIT,
    UNPACKED_LIMIT,
    LimitError,
)

GZIP_MAGIC, ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
# An extension of brotli that Argo never writes. Its decoder would fill a window of 1 GiB.
LARGE_WINDOW = b"\x11"

_STRING_EDGE = re.compile(rb'"(?<!\\")')


class _NodeReader:
    """Keys of the type `object` pass through the hook, which can stop the decoder part way."""

    def __init__(self) -> None:
        self._decode = Decoder(dict[object, Raw] | None, dec_hook=self._counted).decode
        self._left = 0

    def read(self, unpacked: bytes | memoryview) -> dict[str, Raw]:
        self._left = NODE_LIMIT
        return cast("dict[str, Raw]", self._decode(unpacked) or {})

    def _counted(self, _: type, key: str) -> str:
        self._left -= 1
        if self._left < 0:
            raise LimitError(f"{NODE_LIMIT:,} nodes")
        if len(key) > NODE_ID_LIMIT:
            raise LimitError(f"{NODE_ID_LIMIT} characters for a node's id")
        return key


# Making a decoder costs more than reading a few nodes.
_read_nodes = _NodeReader().read


def unpack_nodes(packed: bytes) -> dict[str, Raw]:
    unpacked = _unpack(packed)
    # A decoded string can take four times its size, so a huge one must be found beforehand.
    for end in range(STRING_LIMIT, len(unpacked), STRING_LIMIT // 4):
        if not _STRING_EDGE.search(unpacked, end - STRING_LIMIT, end):
            raise LimitError(f"{STRING_LIMIT >> 20} MiB for one string")
    return _read_nodes(unpacked)


def _unpack(packed: bytes) -> bytes | memoryview:
    if packed.startswith(LARGE_WINDOW):
        raise ValueError("status.compressedNodes is damaged, or is brotli with a large window")
    with suppress(isal_zlib.error, cramjam.DecompressionError):  # type: ignore[arg-type]
        if not packed.startswith(GZIP_MAGIC):
            # Brotli has no magic number. Mapped memory costs only the pages that are written.
            codec = cramjam.zstd if packed.startswith(ZSTD_MAGIC) else cramjam.brotli
            room = memoryview(mmap.mmap(-1, UNPACKED_LIMIT, flags=mmap.MAP_PRIVATE))
            return room[: codec.decompress_into(packed, room)]
        stream = isal_zlib.decompressobj(wbits=31)
        unpacked = stream.decompress(packed, UNPACKED_LIMIT)
        if stream.eof:
            return unpacked
    raise ValueError(
        f"status.compressedNodes is damaged, or unpacks to over {UNPACKED_LIMIT >> 20} MiB"
    )
