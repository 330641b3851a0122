"""Events to bytes and back. Whatever decodes here can be stored in PostgreSQL."""

import re
from typing import Any, get_args

import msgspec

from runwake_schemas.events import Event

HEADERS = [("content-type", b"application/cloudevents+json")]

encode = msgspec.json.Encoder().encode

_decode = msgspec.json.Decoder(Event).decode
_KNOWN_TYPES = {kind.__struct_config__.tag for kind in get_args(Event)}
_BACKSLASH = ord("\\")
_CALENDAR_EDGE = re.compile(r"(0001-01-01|9999-12-31)[Tt ][0-9:.]+([Zz]|[+-][0-9:]+)")


class UnreadableError(ValueError):
    """A record that is no event of this contract."""


class _AnyCloudEvent(msgspec.Struct):
    type: str


def decode_event(record: bytes) -> Event | None:
    """Decode a record, or return None for a subject that this version does not know."""
    try:
        if _may_not_store(record):
            record = encode(_storable(msgspec.json.decode(record)))
        try:
            event: Event = _decode(record)
        except msgspec.ValidationError:
            kind = msgspec.json.decode(record, type=_AnyCloudEvent).type
            if kind in _KNOWN_TYPES or not kind.startswith("io.runwake.v1."):
                raise
            return None
    except (ValueError, RecursionError) as error:
        raise UnreadableError(str(error)) from error
    return event


def _may_not_store(record: bytes) -> bool:
    # Searching backwards is three times as quick for needles that end in common characters.
    find = record.rfind
    return (
        (_BACKSLASH in record and find(b"\\u0000") > 0)
        or find(b'"0001-01-01') > 0
        or find(b'"9999-12-31') > 0
    )


def _storable(value: Any) -> Any:
    """PostgreSQL refuses NUL, and a time at the calendar's edge overflows in another zone."""
    if isinstance(value, str):
        edge = _CALENDAR_EDGE.fullmatch(value)
        return f"{edge[1]}T12:00:00Z" if edge else value.replace("\0", "\ufffd")
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return value
