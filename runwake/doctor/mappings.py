"""Whether a mapping fits its kind and its objects, and the state that it gives each of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import msgspec

from runwake.doctor import Check
from runwake.doctor.kinds import MOST_OBJECTS, Object, Sample, Served, sample_cluster
from runwake.doctor.mapping_paths import check_paths
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_watcher.decode.decoder import Damaged, Decoder
from runwake_watcher.decode.unreadable import cause_of
from runwake_watcher.engines.contract import UNKNOWN_PHASE, AnyEngine, Resource
from runwake_watcher.mappings.engine import mapped_engine
from runwake_watcher.mappings.model import Mapping
from runwake_watcher.normalize.runs import complete_run, unreadable_run

Row = dict[str, str | None]
SHOWN = ("phase", "state", "reason", "message", "unreadable")


@dataclass
class Verdict:
    checks: list[Check]
    runs: list[Row] = field(default_factory=list)


async def check_in_cluster(
    kubernetes: Kubernetes, mapping: Mapping, namespaces: Sequence[str]
) -> Verdict:
    engine = mapped_engine(mapping)
    sample = await sample_cluster(kubernetes, engine.resource, engine.through, namespaces)
    verdict = check_mapping(mapping, sample)
    verdict.checks += filter(None, (_misnamed(each, sample) for each in engine.through))
    return verdict


def check_mapping(mapping: Mapping, sample: Sample) -> Verdict:
    engine = mapped_engine(mapping)
    wanted = engine.resource
    if fault := _misnamed(wanted, sample):
        return Verdict([fault])
    served = next((each for each in sample.served or () if each.resource == wanted), None)
    identity = (mapping.resource.api_version, wanted.kind)
    # The items of a built-in kind's list do not repeat its kind.
    objects = [each for each in sample.objects if _identity(each, identity) == identity]
    if not (served or objects):
        held = sorted({" ".join(_identity(each, identity)) for each in sample.objects})
        finding = (
            f"{sample.source} has no {' '.join(identity)}, only {', '.join(held) or 'nothing'}"
        )
        return Verdict([Check("failed", finding, "correct `resource`, or give other objects")])
    runs = [_run_of(engine, each) for each in objects]
    schema = served.schema if served else None
    checks = [
        *check_paths(mapping, schema, sample.named, objects, any(run["phase"] for run in runs)),
        *_check_runs(mapping, runs),
        *_shortfalls(wanted, sample, served),
    ]
    if not any(each.verdict == "failed" for each in checks):
        against = "its schema and " if schema else ""
        finding = f"the mapping of {wanted.name} fits {against}{len(runs)} of its objects"
        checks.insert(0, Check("ok", finding))
    return Verdict(checks, runs)


def _identity(each: Object, default: tuple[str, str]) -> tuple[str, str]:
    return str(each.get("apiVersion", default[0])), str(each.get("kind", default[1]))


def _misnamed(wanted: Resource, sample: Sample) -> Check | None:
    if sample.served is None:
        return None
    group = [each for each in sample.served if each.resource.group == wanted.group]
    alike = [each for each in group if each.resource.plural == wanted.plural]
    exact = next((each for each in alike if each.resource.version == wanted.version), None)
    if not group:
        finding = f"{sample.source} has no API group {wanted.group}"
        return Check("failed", finding, "correct `apiVersion`, or install the engine")
    if not alike:
        plurals = sorted({each.resource.plural for each in group})
        of_kind = [each.resource.plural for each in group if each.resource.kind == wanted.kind]
        fix = f"install it, or map one of {', '.join(plurals)}"
        if of_kind:
            fix = f"set `plural` to {of_kind[0]}"
        return Check("failed", f"{sample.source} has no {wanted.name}", fix)
    if not exact:
        versions = " or ".join(f"{wanted.group}/{each.resource.version}" for each in alike)
        finding = f"{wanted.name} is not served in the version {wanted.version}"
        return Check("failed", finding, f"set `apiVersion` to {versions}")
    if exact.resource.kind != wanted.kind:
        finding = f"the kind of {wanted.name} is not {wanted.kind}"
        return Check("failed", finding, f"set `kind` to {exact.resource.kind}")
    if not exact.namespaced:
        return Check("failed", f"{wanted.name} has no namespace", "map only namespaced kinds")
    return None


def _run_of(engine: AnyEngine, each: Object) -> Row:
    """By the watcher's own steps, masking included."""
    raw = msgspec.Raw(msgspec.json.encode(each | {"metadata": _metadata(each)}))
    source = Decoder(engine.shape, engine.decode).item(raw)
    try:
        if isinstance(source, Damaged):
            run = unreadable_run(engine, source.cause)
        else:
            run = complete_run(engine.read(source).run, source.metadata)
    except ValueError as error:
        run = unreadable_run(engine, cause_of(error, source.metadata))
    place = {"namespace": source.metadata.namespace, "name": source.metadata.name}
    return place | {name: getattr(run, name) for name in SHOWN}


def _metadata(each: Object) -> Object:
    metadata = each.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def _check_runs(mapping: Mapping, runs: Sequence[Row]) -> Iterator[Check]:
    unknown = {str(run["phase"]): run["name"] for run in runs if run["reason"] == UNKNOWN_PHASE}
    for phase, name in unknown.items():
        near = get_close_matches(phase, mapping.states, n=1, cutoff=0.8)
        finding = f"`states` lacks the phase {phase}, so {name} would be taken to be running"
        yield Check("failed", finding, f"add it, or correct {near[0]}" if near else "add it")
    unreadable = {run["unreadable"]: run["name"] for run in runs if run["unreadable"]}
    for cause, name in unreadable.items():
        yield Check("failed", f"{name} would be unreadable: {cause}", "correct the path or object")


def _shortfalls(wanted: Resource, sample: Sample, served: Served | None) -> Iterator[Check]:
    if not served:
        finding = f"{sample.source} has no definition, so the plural and the schema are unchecked"
        yield Check("warning", finding, "add the CustomResourceDefinition")
    if sample.unlisted:
        finding = f"may not list {wanted.name} in {', '.join(sample.unlisted)}, so saw none there"
        yield Check("warning", finding, "give a --namespace where you may")
    if sample.is_partial:
        finding = f"only the first {MOST_OBJECTS} objects of a list were read"
        yield Check("warning", finding, "give --namespace, or all of them in a file")
