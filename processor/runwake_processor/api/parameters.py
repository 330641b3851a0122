"""Query parameters that several routes share. What can't be understood is a 400."""

import json
import re
from datetime import datetime
from typing import Annotated

from litestar.exceptions import ValidationException
from litestar.params import QueryParameter

from runwake_processor.query.paging import Paging
from runwake_runtime.times import parse_time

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

_REQUIREMENT = re.compile(
    r"""\s*(?: !\s*(?P<absent>[\w./-]+)
             | (?P<key>[\w./-]+)
               (?: \s*(?P<sign>==|!=|=)\s*(?P<value>[\w.-]*)
                 | \s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\) )?
        )\s*(?:,|\Z)""",
    re.VERBOSE | re.ASCII,
)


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
    """
    selector = ",".join(filter(str.strip, selectors or ()))
    tests, keys, position = [], [], 0
    while position < len(selector):
        found = _REQUIREMENT.match(selector, position)
        if found is None:
            raise ValidationException(
                f"label {selector!r} is not a selector such as team=a,tier!=b,env in (c,d),!e"
            )
        position = found.end()
        label = f"$.{json.dumps(found['absent'] or found['key'])}"
        test = f"exists({label})"
        if found["sign"] or found["word"]:
            values = (found["value"] or found["values"] or "").split(",")
            test = " || ".join(f"{label} == {json.dumps(value.strip())}" for value in values)
        elif found["key"]:
            keys.append(found["key"])
        negated = found["absent"] or found["sign"] == "!=" or found["word"] == "notin"
        tests.append(f"!({test})" if negated else f"({test})")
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
