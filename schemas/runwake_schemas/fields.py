"""Bounded field types, so that no record outgrows Kafka or a database index."""

from datetime import datetime
from typing import Annotated, Literal, overload

from msgspec import Meta
from xxhash import xxh3_64_hexdigest

WORD_LIMIT = 128
NAME_LIMIT = 256
TEXT_LIMIT = 2048
LIST_LIMIT = 64
# The label, and its value, of a run that had more labels than were kept.
LABELS_CUT = ("runwake.io/labels", "cut")
CUT_MARK = "… [cut]"

Word = Annotated[str, Meta(max_length=WORD_LIMIT)]
Name = Annotated[str, Meta(max_length=NAME_LIMIT)]
Text = Annotated[str, Meta(max_length=TEXT_LIMIT)]
Time = Annotated[datetime, Meta(tz=True)]
Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]

RunState = Literal[
    "pending", "running", "suspended", "succeeded", "failed", "terminated", "untracked"
]
TaskState = Literal[
    "pending", "running", "succeeded", "failed", "skipped", "terminated", "untracked"
]
State = RunState | TaskState

RUN_OUTCOMES: tuple[RunState, ...] = ("succeeded", "failed", "terminated")
OUTCOMES: frozenset[State] = frozenset({*RUN_OUTCOMES, "skipped"})


@overload
def clip(text: str, limit: int = ...) -> str: ...
@overload
def clip(text: None, limit: int = ...) -> None: ...
def clip(text: str | None, limit: int = TEXT_LIMIT) -> str | None:
    """Cut text to the limit, with a mark where something is missing."""
    if text is None or len(text) <= limit:
        return text
    return text[: limit - len(CUT_MARK)] + CUT_MARK


def bounded_id(identity: str) -> str:
    """Shorten an identifier to a Name, keeping different ones different."""
    if len(identity) <= NAME_LIMIT:
        return identity
    digest = xxh3_64_hexdigest(identity.encode())
    return f"{identity[: NAME_LIMIT - len(digest) - 1]}~{digest}"
