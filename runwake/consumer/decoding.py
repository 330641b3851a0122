"""The data of the feeds' records."""

from msgspec.json import Decoder

from runwake_schemas import Change, ChangeEvent, FindingChange, FindingEvent

_change_event, _finding_event = Decoder(ChangeEvent).decode, Decoder(FindingEvent).decode


def decode_change(record: bytes) -> Change:
    return _change_event(record).data


def decode_finding(record: bytes) -> FindingChange:
    return _finding_event(record).data
