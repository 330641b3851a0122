"""Query parameters that several routes share. What can't be understood is a 400."""

import json
import re
from datetime import datetime
from typing import Annotated

from litestar.exceptions import ValidationException
from litestar.params import QueryParameter

from runwake_processor.query.paging import Paging
from runwake_runtime.selectors import parse_selector
from runwake_runtime.times import parse_time
from runwake_schemas import LABELS_CUT

LARGEST_PAGE = 1000
_TIME = "RFC 3339, a duration before now such as `2h`, or words such as `yesterday 14:00` (UTC)."

Cluster = Annotated[str | None, QueryParameter(description="Only this cluster.")]
Namespace = Annotated[str | None, QueryParameter(description="Only this namespace.")]
Name = Annotated[str | None, QueryParameter(description="The exact name.")]
Time = Annotated[str | None, QueryParameter(description=_TIME)]
At = Annotated[str | None, QueryParameter(description=f"As it stood at this time: {_TIME}")]
Deleted = Annotated[bool | None, QueryParameter(description="Whether the object is gone.")]
# Litestar keeps the argument name `state` for itself.
States = Annotated[
    list[str] | None, QueryParameter(name="state", description="Repeat it, or separate by commas.")
]


def time_from(text: str | None) -> datetime | None:
    return parse_time(text, "UTC") if text else None


def choices_from(name: str, given: list[str] | None, known: tuple[str, ...]) -> list[str] | None:
    chosen = {word.strip().lower() for words in given or () for word in words.split(",")} - {""}
    if unknown := chosen - set(known):
        raise ValidationException(f"{name} {min(unknown)!r} is not one of {', '.join(known)}")
    return sorted(chosen) or None


def label_test(selectors: list[str] | None) -> tuple[str | None, list[str] | None]:
    """Kubernetes label selectors as one SQL/JSON path predicate.

    Also returns the keys that only have to exist, which an index can't tell from the predicate.
    A run whose labels were cut matches wherever a dropped label might have.
    """
    cut = "$.{} == {}".format(*map(json.dumps, LABELS_CUT))
    tests, keys = [], []
    for each in parse_selector(selectors or ()):
        label = f"$.{json.dumps(each.key)}"
        equalities = [f"{label} == {json.dumps(value)}" for value in each.values]
        test = " || ".join(equalities) or f"exists({label})"
        if not (each.values or each.negated):
            keys.append(each.key)
        tests.append(f"!({test})" if each.negated else f"({test} || {cut} && !exists({label}))")
    return " && ".join(tests) or None, keys or None


def containing(part: str | None) -> str | None:
    """A LIKE pattern in which every character of `part` stands for itself."""
    return "%" + re.sub(r"[\\%_]", r"\\\g<0>", part) + "%" if part else None


def image_pattern(image: str | None) -> str | None:
    """Matches whole parts of an image's name within a JSON list, so `etl:1` is not `etl:10`."""
    image = (image or "").strip()
    if not image.isascii():
        raise ValidationException("an image's name is ASCII")
    name, _, digest = map(re.escape, image.partition("@"))
    tail = f'(:[^"@]*)?@{digest}"' if digest else '[":@]'
    return f'["/@]{name}{tail}' if image else None


async def provide_paging(
    limit: Annotated[int, QueryParameter(ge=1, le=LARGEST_PAGE)] = 100,
    cursor: Annotated[str | None, QueryParameter(description="The previous page's `next`.")] = None,
) -> Paging:
    return Paging(limit, cursor)
