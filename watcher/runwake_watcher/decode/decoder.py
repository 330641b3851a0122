"""Bytes from the API server to slim objects. A damaged object keeps its identity."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from runwake_runtime.kubernetes.client import Status
from runwake_watcher.decode.kubernetes_types import Fields, Metadata, Object
from runwake_watcher.decode.unreadable import cause_of

T = TypeVar("T")

# Deeper than any engine reads, so cutting a page of objects here changes none of the others.
DEPTH_LIMIT = 300
_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*+"|[][{}]')
_METADATA_FIELDS = msgspec.structs.fields(Metadata)


class Notice(Struct, Generic[T], gc=False):
    """One line of a watch."""

    type: str
    object: T


class Damaged(Object, frozen=True):
    """Stands in for an object whose body could not be decoded."""

    cause: str = ""


class _Outline(Struct):
    metadata: dict[str, Raw]


class PageMetadata(Fields, frozen=True):
    resource_version: str
    next_page: str = msgspec.field(default="", name="continue")


class ListPage(Struct, Generic[T]):
    metadata: PageMetadata
    items: list[T] | None


class Decoder:
    """Decodes one resource. Raises ValueError only for what is no Kubernetes object at all."""

    def __init__(self, shape: type[Any], build: Callable[[Raw], Any] | None = None) -> None:
        self._object = build or msgspec.json.Decoder(shape).decode
        self._typed = None if build else msgspec.json.Decoder(Notice[shape]).decode  # type: ignore[valid-type]
        self._typed_page = None if build else msgspec.json.Decoder(ListPage[shape]).decode  # type: ignore[valid-type]

    def page(self, body: bytes) -> ListPage[Any]:
        if self._typed_page:
            with suppress(ValueError, RecursionError):
                return self._typed_page(body)
        page = decode_page(body)
        return ListPage(page.metadata, [self.item(raw) for raw in page.items or ()])

    def notice(self, line: bytes | memoryview) -> Notice[Any]:
        """An ERROR notice holds a Status."""
        if self._typed:
            try:
                notice: Notice[Any] = self._typed(line)
                # A Status also fits any shape whose fields all have defaults.
                if notice.type != "ERROR":
                    return notice
            except (ValueError, RecursionError):
                pass
        notice = decode_shallow(line, Notice[Raw])
        if notice.type == "ERROR":
            return Notice("ERROR", decode_shallow(notice.object, Status))
        return Notice(notice.type, self.item(notice.object))

    def item(self, raw: Raw) -> Any:
        try:
            return self._object(raw)
        except Exception as error:  # One odd object must not stop the others.
            metadata = decode_metadata(raw)
            return Damaged(metadata, cause_of(error, metadata))


def decode_metadata(document: bytes | Raw) -> Metadata:
    """Every field that can be decoded, whatever is wrong with the others or with the body."""
    written, fields = decode_shallow(document, _Outline).metadata, {}
    for field in _METADATA_FIELDS:
        with suppress(KeyError, ValueError):
            fields[field.name] = decode_shallow(written[field.encode_name], field.type)
    return Metadata(**fields)


def decode_page(body: bytes) -> ListPage[Raw]:
    return decode_shallow(body, ListPage[Raw])


def decode_shallow(document: bytes | memoryview | Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(document, type=shape)
    except RecursionError:
        # Kubernetes stores 10,000 levels of nesting, which is more than Python can skip over.
        return msgspec.json.decode(b"".join(_upper_levels(bytes(document))), type=shape)


def _upper_levels(document: bytes) -> Iterator[bytes]:
    depth = kept_from = 0
    for token in _TOKEN.finditer(document):
        if token[0] in b"[{":
            depth += 1
            if depth == DEPTH_LIMIT:
                yield document[kept_from : token.start()] + b"null"
        elif token[0] in b"]}":
            if depth == DEPTH_LIMIT:
                kept_from = token.end()
            depth -= 1
    yield document[kept_from:]


class Lines:
    """Splits a stream at newlines, copying only a line that spans chunks."""

    def __init__(self) -> None:
        self._unfinished: list[bytes | memoryview] = []

    def feed(self, chunk: bytes) -> Iterator[bytes | memoryview]:
        view, start = memoryview(chunk), 0
        while (end := chunk.find(b"\n", start)) >= 0:
            if self._unfinished:
                line = b"".join([*self._unfinished, view[start:end]])
                self._unfinished.clear()
                yield line
            elif end > start:
                yield view[start:end]
            start = end + 1
        if start < len(chunk):
            self._unfinished.append(view[start:])
