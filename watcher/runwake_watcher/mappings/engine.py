"""Makes an engine of a mapping. Its run follows the object's phase, and its tasks their pods."""

from collections.abc import Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import msgspec
import orjson

from runwake_schemas import OUTCOMES, Mark, Run, Task, Time
from runwake_watcher.decode.kubernetes_types import Metadata, Object
from runwake_watcher.engines.contract import (
    UNKNOWN_PHASE,
    Engine,
    Reading,
    Resource,
    usual_main_containers,
)
from runwake_watcher.engines.refusals import without_usage
from runwake_watcher.limits import MAPPED_VALUE_LIMIT, Allowance
from runwake_watcher.mappings.model import Expression, MappedResource, Mapping, Meaning
from runwake_watcher.masking import safe_id


class Document(Object, frozen=True):
    content: Any = None


def mapped_engine(mapping: Mapping) -> Engine[Document]:
    return Engine(
        mapping.engine,
        resource_of(mapping.resource),
        Document,
        partial(_read, mapping),
        partial(_mark, mapping.pods.task),
        partial(_main_containers, mapping.pods.main_containers),
        _decode,
        runs_services=True,
        runs_steps=bool(mapping.pods.main_containers),
        through=tuple(map(resource_of, mapping.pods.through)),
    )


def resource_of(named: MappedResource) -> Resource:
    group, _, version = named.api_version.rpartition("/")
    return Resource(group, version, named.plural, named.kind)


def _decode(raw: msgspec.Raw) -> Document:
    content = orjson.loads(memoryview(Allowance(MAPPED_VALUE_LIMIT).admit(raw)))
    return Document(msgspec.convert(content, Object).metadata, content)


def _read(mapping: Mapping, document: Document) -> Reading:
    content = document.content
    phase, meaning = _interpret(mapping.states, mapping.phase.values(content))
    stop_requested = _holds(mapping.stop_requested, content)
    run = Run(
        engine=mapping.engine,
        kind=mapping.resource.kind,
        state=meaning.state,
        phase=phase,
        reason=meaning.reason,
        started_at=read_time(mapping.started_at, content),
        stop_requested=stop_requested,
        unmarked_pods=mapping.pods.otherwise,
        queued=meaning.queued,
        pipeline=_first(mapping.pipeline, content),
    )
    if _holds(mapping.tolerated, content):
        run.role = "tolerated"
    elif _holds(mapping.cleanup, content):
        run.role = "cleanup"
    if run.state in OUTCOMES:
        run.finished_at = read_time(mapping.finished_at, content)
    # A healthy live run's message tends to count its progress, which is no news.
    if run.state in OUTCOMES or run.reason:
        run.message = without_usage(_first(mapping.message, content) or "") or None
    if run.state == "terminated" and not run.reason:
        run.reason = "cancelled" if stop_requested else "stopped"
    skipped = mapping.skipped_tasks.values(content) if mapping.skipped_tasks else ()
    tasks = [Task(id=safe_id(name), name=name, state="skipped") for name in skipped]
    return Reading(run, lambda sieve: tasks)


def _interpret(states: dict[str, Meaning], phases: list[str]) -> tuple[str | None, Meaning]:
    """Of several phases, such as the conditions that hold, the one listed first decides."""
    if not phases:
        return None, Meaning("pending")
    shown = {phase.casefold(): phase for phase in phases}
    for known, meaning in states.items():
        if phase := shown.get(known.casefold()):
            return phase, meaning
    return phases[0], Meaning("running", UNKNOWN_PHASE)


def _first(expression: Expression | None, content: Any) -> str | None:
    return next(iter(expression.values(content)), None) if expression else None


def _holds(expression: Expression | None, content: Any) -> bool:
    return (_first(expression, content) or "false").lower() != "false"


def read_time(expression: Expression | None, content: Any) -> datetime | None:
    try:
        time: datetime = msgspec.convert(_first(expression, content), Time, strict=False)
    except msgspec.ValidationError:
        return None  # The run's state is worth more than a time that can't be read.
    return time


def _mark(task: Expression | None, pod: Metadata) -> Mark | None:
    if task is None:
        return None
    metadata = {"name": pod.name, "labels": pod.labels, "annotations": pod.annotations}
    name = safe_id("-".join(task.values({"metadata": metadata})))
    return Mark(task_id=name, task_name=name) if name else None


def _main_containers(patterns: Sequence[str], pod: Metadata, names: Sequence[str]) -> Sequence[str]:
    chosen = [name for name in names if any(fnmatchcase(name, each) for each in patterns)]
    return chosen or usual_main_containers(pod, names)
