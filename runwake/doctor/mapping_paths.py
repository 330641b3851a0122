"""Whether a mapping's paths lead anywhere: by the schema, or else by the objects."""

from collections.abc import Iterator, Sequence

import msgspec

from runwake.doctor import Check, Level
from runwake.doctor.kinds import Object
from runwake_watcher.mappings.engine import read_time
from runwake_watcher.mappings.model import Expression, Mapping
from runwake_watcher.mappings.paths import ANYTHING, TEXT, Missing, Schema, Trace, outline

_TEXTS = {"additionalProperties": TEXT}
POD = {
    "properties": {
        "metadata": {"properties": {"name": TEXT, "labels": _TEXTS, "annotations": _TEXTS}}
    }
}


def check_paths(
    mapping: Mapping,
    schema: Schema | None,
    named: dict[str, Schema],
    objects: Sequence[Object],
    any_has_phase: bool,
) -> Iterator[Check]:
    seen = outline(objects)
    for each in msgspec.structs.fields(mapping):
        key, path = each.encode_name, getattr(mapping, each.name)
        if not isinstance(path, Expression):
            continue
        declared, result = _trace(path, schema or ANYTHING, named)
        yield from (
            _lacking("failed", key, path, one, "the schema lacks") for one in declared.missing
        )
        if declared.unchecked and not objects and key == "phase":
            finding = f"`phase` is {path}, which no schema or object confirms"
            yield Check("warning", finding, "check again when there is an object")
        elif declared.unchecked and not declared.missing:
            found, result = _trace(path, seen)
            for one in found.missing:
                # An optional field may not have come up yet, and a new object has no status.
                wrong = key == "phase" and not any_has_phase and (one.nearest or not one.at_top)
                yield _lacking("failed" if wrong else "warning", key, path, one, "no object has")
        if result.get("items", result).get("type") == "object":
            yield Check("failed", f"`{key}` is {path}, which is an object", "name a field of it")
        if key == "phase":
            yield from _check_listed_phases(mapping, result.get("enum", ()))
        if key in ("startedAt", "finishedAt") and any(_is_no_time(path, o) for o in objects):
            finding = f"`{key}` is {path}, which is not always a time"
            yield Check("warning", finding, "name a field in RFC 3339 or Unix seconds")
    if task := mapping.pods.task:
        for one in _trace(task, POD)[0].missing:
            yield _lacking("failed", "pods.task", task, one, "what is read of a pod lacks")


def _trace(
    path: Expression, schema: Schema, named: dict[str, Schema] | None = None
) -> tuple[Trace, Schema]:
    trace = Trace(schema, named or {})
    result = trace.follow(path.tree, schema)
    trace.missing = list(dict.fromkeys(trace.missing))
    return trace, result


def _lacking(verdict: Level, key: str, path: Expression, field: Missing, lack: str) -> Check:
    fix = f"did you mean {field.nearest}?" if field.nearest else "compare it with `kubectl explain`"
    return Check(verdict, f"`{key}` is {path}, but {lack} the field {field.name}", fix)


def _check_listed_phases(mapping: Mapping, allowed: Sequence[object]) -> Iterator[Check]:
    phases = {str(each).casefold(): str(each) for each in allowed if each not in (None, "")}
    mapped = {each.casefold(): each for each in mapping.states}
    if lacking := [phases[each] for each in phases if each not in mapped]:
        finding = f"`states` lacks {', '.join(lacking)}, which the schema allows"
        yield Check("failed", finding, "add each, or its runs would be taken to be running")
    if phases and (spare := [mapped[each] for each in mapped if each not in phases]):
        finding = f"`states` has {', '.join(spare)}, which the schema does not allow"
        yield Check("warning", finding, "correct or remove each")


def _is_no_time(path: Expression, each: Object) -> bool:
    try:
        return bool(path.values(each)) and read_time(path, each) is None
    except ValueError:
        return False  # That makes the object unreadable, which is said elsewhere.
