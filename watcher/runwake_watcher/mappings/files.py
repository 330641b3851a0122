"""Reads mapping files. Every fault is one line that names the file, and the line or the key."""

from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec
import yaml

from runwake_runtime.errors import UserError, one_line
from runwake_runtime.yaml_faults import yaml_fault
from runwake_watcher.mappings.model import Mapping, Meaning, State

SIZE_LIMIT = 256 * 1024
# Said in place of the pattern that a value failed to match.
FORMS = {
    "apiVersion": "a group and version, such as tekton.dev/v1",
    "kind": "a kind, such as TaskRun",
    "plural": "a lower-case plural, such as taskruns",
    "engine": "a lower-case word, such as tekton",
    "reason": "a lower-case word, such as disk_full",
}


class TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text, so that phases such as True and 5 need no quotes."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if (folded := key.value.casefold()) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key `{key.value}` is repeated", problem_mark=key.start_mark
                )
            seen.add(folded)
        return mapping


def read_mappings(file: Path) -> Iterator[tuple[str, Mapping]]:
    """Each document of the file, with how a message should refer to it."""
    documents = [document for document in _documents(file) if document]
    if not documents:
        raise UserError(f"{file}: the file holds no mapping")
    for number, document in enumerate(documents, start=1):
        origin = f"{file}, document {number}" if len(documents) > 1 else str(file)
        if isinstance(document, dict) and isinstance(states := document.get("states"), dict):
            meanings = {phase: _meaning(origin, phase, each) for phase, each in states.items()}
            document = document | {"states": meanings}
        try:
            yield origin, msgspec.convert(document, Mapping, dec_hook=_construct)
        except msgspec.ValidationError as error:
            raise _fault(origin, error) from None


def _documents(file: Path) -> list[Any]:
    try:
        with file.open("rb") as stream:
            content = stream.read(SIZE_LIMIT + 1)
        if len(content) > SIZE_LIMIT:
            raise UserError(f"{file}: a mapping file may hold at most {SIZE_LIMIT // 1024} KiB")
        return list(yaml.load_all(content, TextLoader))
    except OSError as error:
        raise UserError(f"can't read the mapping {file}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise UserError(yaml_fault(file, content, error)) from None
    except RecursionError:
        raise UserError(f"{file}: nested too deeply to be a mapping") from None


def _meaning(origin: str, phase: str, written: object) -> Meaning:
    fields = written if isinstance(written, dict) else {"state": written}
    if isinstance(state := fields.get("state"), str):
        fields = fields | {"state": state.lower()}
    try:
        return msgspec.convert(fields, Meaning, strict=False)
    except msgspec.ValidationError as error:
        raise _fault(origin, error, "states", phase) from None


def _fault(origin: str, error: msgspec.ValidationError, *within: str) -> UserError:
    problem, _, place = one_line(error).partition(" - at `$")
    keys = [*within, *filter(None, place.rstrip("`").split("."))]
    if " matching regex " in problem and keys and keys[-1] in FORMS:
        problem = f"Expected {FORMS[keys[-1]]}"
    elif within and keys[-1] == "state":
        problem += f"; the states are {', '.join(get_args(State))}"
        keys.pop()
    return UserError(f"{origin}: {problem}" + (f" - at `{'.'.join(keys)}`" if keys else ""))


def _construct(kind: type, written: object) -> object:
    return kind(written)
