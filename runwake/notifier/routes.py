"""A route, and the file that holds several. Each error names its line, and none shows a URL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import yaml
from msgspec import Meta, Struct

from runwake.notifier.filters import Filters, check_words
from runwake.notifier.formats import FORMATS
from runwake.notifier.messages import Style
from runwake.notifier.webhook import Webhook, secret_from, signing_key
from runwake_runtime.errors import UserError
from runwake_runtime.selectors import parse_selector
from runwake_runtime.yaml_faults import yaml_fault
from runwake_watcher.settings import check_cluster_name, check_namespace

LARGEST_FILE, MOST_ROUTES = 2**20, 200
POSTS_PER_MINUTE = 10
RUN_OUTCOMES = ("succeeded", "failed", "terminated")
CASELESS = ("engine", "cause", "finding", "subject", "state", "trigger")
Words = Annotated[str, Meta(pattern=r"[^\s,]")] | Annotated[list[str], Meta(min_length=1)] | None


@dataclass(frozen=True, kw_only=True)
class Route:
    group: str
    filters: Filters
    webhook: Webhook
    per_minute: int = 0


class Match(Struct, forbid_unknown_fields=True):
    cluster: Words = None
    namespace: Words = None
    engine: Words = None
    pipeline: Words = None
    run: Words = None
    cause: Words = None
    finding: Words = None
    subject: Words = "run"
    state: Words = None
    trigger: Words = None
    label: Words | dict[str, str] = None
    top: bool = True


class Entry(Struct, forbid_unknown_fields=True):
    name: str
    match: Match = msgspec.field(default_factory=Match)
    url: str | None = None
    url_file: str | None = None
    secret_file: str | None = None
    format: str = "cloudevents"
    labels: list[str] = []
    container_text: bool = False
    posts_per_minute: Annotated[int, Meta(ge=0, le=100_000)] = POSTS_PER_MINUTE


class RoutesFile(Struct, forbid_unknown_fields=True):
    routes: Annotated[list[Entry], Meta(min_length=1, max_length=MOST_ROUTES)]


def read_routes(path: Path, group: str, style: Style, give_up_seconds: float) -> list[Route]:
    """A relative path in the file starts at its folder."""
    source, routes = _Source(path), dict[str, Route]()
    for index, entry in enumerate(source.entries()):
        with source.at("routes", index, "name"):
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,50}", entry.name):
                raise UserError("a name must be 1 to 50 ASCII letters, digits, '.', '_' or '-'")
            if entry.name in routes:
                raise UserError(f"there is already a route named {entry.name}")
        filters = _filters(entry.match, source, index)
        with source.at("routes", index, "format"):
            its_format = next((each for each in FORMATS if each == entry.format.lower()), None)
            if its_format is None:
                raise UserError(f"format takes {', '.join(FORMATS)}; not {entry.format!r}")
        with source.at("routes", index, "secret_file"):
            secret = secret_from("secret", None, source.beside(entry.secret_file))
            key = signing_key(secret) if secret else None
        shown = [*entry.labels, *(each.key for each in filters.label)]
        with source.at("routes", index, "url_file" if entry.url_file else "url"):
            if not (url := secret_from("URL", entry.url, source.beside(entry.url_file))):
                raise UserError("the route needs a url or a url_file")
            webhook = Webhook(
                url=url,
                key=key,
                format=its_format,
                style=replace(style, labels=shown, container_text=entry.container_text),
                give_up_seconds=give_up_seconds,
            )
        routes[entry.name] = Route(
            group=f"{group}.{entry.name}",
            filters=filters,
            webhook=webhook,
            per_minute=entry.posts_per_minute,
        )
    return list(routes.values())


def _filters(match: Match, source: "_Source", index: int) -> Filters:
    given: dict[str, Any] = {}
    for name, value in msgspec.structs.asdict(match).items():
        parts = [value] if isinstance(value, str) else value or []
        with source.at("routes", index, "match", name):
            if name == "top":
                given[name] = value
            elif name == "label":
                pairs = map("=".join, value.items()) if isinstance(value, dict) else parts
                given[name] = parse_selector(pairs)
            else:
                words = [word.strip() for part in parts for word in part.split(",") if word.strip()]
                given[name] = [word.lower() for word in words] if name in CASELESS else words
                check_words(name, given[name])
                for namespace in words if name == "namespace" else ():
                    check_namespace(namespace)
                for cluster in words if name == "cluster" else ():
                    check_cluster_name(cluster)
    if not (match.state or match.trigger or match.finding):
        given["state"] = RUN_OUTCOMES
    return Filters(**given)


class _Source:
    """Every scalar is read as text, so that a namespace named 007 or no keeps its name."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            if path.stat().st_size > LARGEST_FILE:
                raise UserError(f"{path}: a routes file may hold at most 1 MiB")
            content = path.read_bytes()
            loader = yaml.BaseLoader(content)
            self._root = loader.get_single_node()
            self._data = self._root and loader.construct_document(self._root)
        except OSError as error:
            raise UserError(f"can't read {path}: {error.strerror}") from None
        except yaml.YAMLError as error:
            raise UserError(yaml_fault(path, content, error)) from None
        except RecursionError:
            raise UserError(f"{path} is nested too deeply") from None

    def entries(self) -> list[Entry]:
        try:
            entries = msgspec.convert(self._data or {}, RoutesFile, strict=False).routes
        except msgspec.ValidationError as error:
            cause, _, where = str(error).partition(" - at `$")
            steps = [int(n) if n else key for key, n in re.findall(r"\.(\w+)|\[(\d+)\]", where)]
            with self.at(*steps, *re.findall("unknown field `(.*)`", cause)):
                raise UserError(cause) from None
        self._refuse_repeated_keys(self._root)
        return entries

    def _refuse_repeated_keys(self, node: Any) -> None:
        """YAML's readers keep the last, which would silently drop a filter or a route."""
        seen = set()
        for child in node.value if isinstance(node, yaml.CollectionNode) else ():
            key, value = child if isinstance(child, tuple) else (None, child)
            if key and key.value in seen:
                line = key.start_mark.line + 1
                raise UserError(f"{self._path}, line {line}: {key.value} is given twice")
            seen.add(key and key.value)
            self._refuse_repeated_keys(value)

    def beside(self, name: str | None) -> Path | None:
        return self._path.parent / name if name else None

    @contextmanager
    def at(self, *steps: str | int) -> Iterator[None]:
        """Gives an error the line of the deepest of these steps that the file has."""
        try:
            yield
        except UserError as error:
            node: Any = self._root
            line = node.start_mark.line if node else 0
            for step in steps:
                if isinstance(node, yaml.MappingNode):
                    pairs = {key.value: (key, value) for key, value in node.value}
                    marked, node = pairs.get(step, (None, None))
                else:
                    marked = node = node.value[step] if node and isinstance(step, int) else None
                line = marked.start_mark.line if marked else line
            raise UserError(f"{self._path}, line {line + 1}: {error}") from None
