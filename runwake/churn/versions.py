"""An object's versions, kept section by section, so that only those that change are parsed."""

from typing import Any

import orjson
from cachetools import LRUCache
from cramjam import lz4
from msgspec import Raw, Struct, field
from xxhash import xxh3_64_intdigest

from runwake_schemas import encode
from runwake_watcher.decode.decoder import decode_shallow
from runwake_watcher.decode.kubernetes_types import NO_FIELDS, NO_ITEMS

VERSIONS_BYTES = 64 * 2**20
BYTES_PER_PART = 200

Sections = dict[str, Raw]
"""The top level of an object."""


class _ManagedFields(Struct, gc=False):
    manager: str | None = None
    time: str | None = None
    owned: Sections | None = field(default=None, name="fieldsV1")


_AllManagedFields = list[_ManagedFields]


class Manager(Struct, gc=False):
    """`sections` are those in which it owns a field. `digest` is that of its whole entry."""

    name: str | None
    time: str
    sections: tuple[str, ...]
    digest: int


class Section(Struct, gc=False):
    digest: int
    packed: bytes

    def parsed(self) -> Any:
        return parsed(lz4.decompress_block(self.packed))


class Version(Struct, gc=False):
    """Without what every write changes."""

    sections: dict[str, Section]
    managers: list[Manager]

    def memory(self) -> int:
        size = BYTES_PER_PART * (1 + len(self.sections) + len(self.managers))
        for section in self.sections.values():
            size += len(section.packed)
        return size


class Document:
    """An object as it was read. `size` is that of its JSON, and `json` lacks its managedFields."""

    def __init__(self, sections: Sections) -> None:
        # Each name has quotes, a colon, and a comma or a brace.
        self.size = (
            1 + sum(map(len, sections)) + sum(map(len, sections.values())) + 4 * len(sections)
        )
        metadata = decode_shallow(sections.get("metadata", NO_FIELDS), Sections)
        self._managed = metadata.pop("managedFields", NO_ITEMS)
        self.json = Raw(encode({**sections, "metadata": metadata}))
        for name in ("resourceVersion", "generation"):
            metadata.pop(name, None)
        self._sections = {**sections, "metadata": Raw(encode(metadata))}
        # The items of a list of built-in objects lack these.
        for name in ("apiVersion", "kind"):
            self._sections.pop(name, None)

    def version(self, earlier: Version | None) -> Version:
        """A section that is as it was is the same object as in `earlier`."""
        known, sections = earlier.sections if earlier else {}, {}
        for name, raw in self._sections.items():
            section, digest = known.get(name), xxh3_64_intdigest(raw)
            if section is None or section.digest != digest:
                section = Section(digest, bytes(lz4.compress_block(raw)))
            sections[name] = section
        managers = [
            Manager(
                each.manager,
                each.time or "",
                tuple(each.owned or ()),
                xxh3_64_intdigest(encode(each)),
            )
            for each in decode_shallow(self._managed, _AllManagedFields)
        ]
        return Version(sections, managers)


def recent_versions(budget: int = VERSIONS_BYTES) -> LRUCache[str, Version]:
    """The last version of each object by its uid, for as many as fit."""
    return LRUCache(budget, getsizeof=Version.memory)


def parsed(json: Any) -> Any:
    try:
        return orjson.loads(memoryview(json))
    except orjson.JSONDecodeError:
        # Nested too deeply to read: its size still counts.
        return {}
