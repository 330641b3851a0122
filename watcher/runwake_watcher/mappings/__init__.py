"""Engines described in YAML: the mappings that ship with runwake, and the user's own."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from runwake_runtime.errors import UserError
from runwake_watcher.engines import built_in_engines, built_in_schedulers
from runwake_watcher.engines.contract import AnyEngine
from runwake_watcher.mappings.engine import mapped_engine, resource_of
from runwake_watcher.mappings.files import read_mappings
from runwake_watcher.mappings.model import Mapping

__all__ = ["load_engines", "load_mappings"]

SHIPPED = Path(__file__).parent / "shipped"


def load_engines(paths: Sequence[Path]) -> list[AnyEngine]:
    """The shipped mappings and those in the given files or directories, which outrank them."""
    return list(map(mapped_engine, (load_mappings([SHIPPED]) | load_mappings(paths)).values()))


def load_mappings(paths: Sequence[Path]) -> dict[str, Mapping]:
    """By the name of their resource."""
    built_in = {each.resource.name for each in built_in_engines()}
    built_in |= {each.resource.name for each in built_in_schedulers()}
    mappings: dict[str, Mapping] = {}
    origins: dict[str, str] = {}
    for file in {file.absolute(): file for file in _files(paths)}.values():
        for origin, mapping in read_mappings(file):
            resource = resource_of(mapping.resource).name
            if resource in built_in:
                raise UserError(f"{origin}: {resource} is built in, so it can't be mapped")
            if resource in origins:
                raise UserError(f"{origin}: {resource} is already mapped in {origins[resource]}")
            mappings[resource], origins[resource] = mapping, origin
    return mappings


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        try:
            entries = sorted(path.iterdir())
        except NotADirectoryError:
            yield path
            continue
        except OSError as error:
            raise UserError(f"can't read the mapping {path}: {error.strerror}") from None
        files = [
            entry
            for entry in entries
            if entry.suffix.lower() in (".yaml", ".yml") and not entry.name.startswith(".")
        ]
        if not files:
            raise UserError(f"the mapping directory {path} holds no .yaml or .yml file")
        yield from files
