"""Links into people's own tools, made from templates. Every value is percent-encoded."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from string import Template
from urllib.parse import quote

from msgspec import Struct

from runwake_runtime.errors import UserError

OF_POD = {"pod", "pod_uid", "node"}
PLACEHOLDERS = OF_POD | {"cluster", "namespace", "run", "run_uid", "engine_run_id", "pipeline"}
PLACEHOLDERS |= {"from", "to", "from_ms", "to_ms"}
# Clocks differ, and a log line may be shipped late.
MARGIN = timedelta(minutes=1)
EXAMPLE = "Logs=https://logs.example.com/?pod=${pod}"
_FORM = re.compile(r"(?:([a-z][\w-]*):)?([^=:]+)=(https?://([^/?#\s]+)\S*)")


class Link(Struct):
    name: str
    url: str


@dataclass(frozen=True)
class LinkTemplate:
    engine: str | None
    name: str
    url: Template
    needs: frozenset[str]


@dataclass(frozen=True)
class Links:
    templates: tuple[LinkTemplate, ...] = ()

    @classmethod
    def parse(cls, settings: Iterable[str]) -> "Links":
        """Each line is `[ENGINE:]NAME=URL`."""
        lines = (line.strip("\ufeff \t") for each in settings for line in each.splitlines())
        return cls(tuple(map(_template, filter(None, lines))))

    def fill(
        self, engine: str, values: Mapping[str, str | None], since: datetime, until: datetime | None
    ) -> list[Link]:
        """With a `pod` among the values, those of an attempt; else those of a run."""
        if not self.templates:
            return []
        known = {name: value for name, value in values.items() if value}
        for name, time, margin in (
            ("from", since, -MARGIN),
            ("to", until or datetime.now(UTC), MARGIN),
        ):
            if 1 < time.year < 9999:
                edge = (time + margin).astimezone(UTC)
                known[name] = f"{edge:%Y-%m-%dT%H:%M:%SZ}"
                known[f"{name}_ms"] = str(int(edge.timestamp() * 1000))
        escaped = {name: quote(value, safe="") for name, value in known.items()}
        return [
            Link(each.name, each.url.substitute(escaped))
            for each in self.templates
            if each.engine in (None, engine)
            and each.needs <= known.keys()
            and bool(each.needs & OF_POD) == ("pod" in known)
        ]


NO_LINKS = Links()


def _template(line: str) -> LinkTemplate:
    found = _FORM.fullmatch(line)
    if found is None:
        raise UserError(f"a link must look like {EXAMPLE}, with no space in its URL")
    engine, name, url, host = found.groups()
    template = Template(url)
    if not template.is_valid():
        raise UserError(f"the link {name} has a $ that starts no placeholder; write $$ for one")
    needs = frozenset(template.get_identifiers())
    if unknown := needs - PLACEHOLDERS:
        choices = ", ".join(sorted(PLACEHOLDERS))
        raise UserError(f"the link {name} has ${{{min(unknown)}}}, which is not one of {choices}")
    if set(Template(host).get_identifiers()) - {"cluster"}:
        raise UserError(f"the link {name} may have only ${{cluster}} in its host")
    return LinkTemplate(engine, name.strip(), template, needs)
