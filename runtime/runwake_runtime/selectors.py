"""Kubernetes label selectors."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from runwake_runtime.errors import UserError

_REQUIREMENT = re.compile(
    r"""\s*(?: !\s*(?P<absent>[\w./-]+)
             | (?P<key>[\w./-]+)
               (?: \s*(?P<sign>==|!=|=)\s*(?P<value>[\w.-]*)
                 | \s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\) )?
        )\s*(?:,|\Z)""",
    re.VERBOSE | re.ASCII,
)


class Requirement(NamedTuple):
    """With no `values`, it only asks whether the label exists."""

    key: str
    values: tuple[str, ...]
    negated: bool

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found != self.negated


def parse_selector(parts: Iterable[str]) -> list[Requirement]:
    selector = ",".join(filter(str.strip, parts))
    requirements, position = [], 0
    while position < len(selector):
        found = _REQUIREMENT.match(selector, position)
        if found is None:
            raise UserError(
                f"label {selector!r} is not a selector such as team=a,tier!=b,env in (c,d),!e"
            )
        position, listed = found.end(), found["value"] or found["values"] or ""
        values = tuple(map(str.strip, listed.split(","))) if found["sign"] or found["word"] else ()
        negated = bool(found["absent"]) or found["sign"] == "!=" or found["word"] == "notin"
        requirements.append(Requirement(found["absent"] or found["key"], values, negated))
    return requirements
