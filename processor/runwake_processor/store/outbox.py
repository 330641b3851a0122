"""The form in which a batch's changes wait in the `outbox` table."""

import cramjam
import msgspec

from runwake_schemas import Change

Caused = tuple[int, Change]
"""A change, after the offset of the event that caused it."""

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Caused]).decode


def pack_changes(changes: list[Caused]) -> bytes:
    return bytes(cramjam.lz4.compress_block(_encode(changes)))


def unpack_changes(packed: bytes) -> list[Caused]:
    return _decode(bytes(cramjam.lz4.decompress_block(packed)))
