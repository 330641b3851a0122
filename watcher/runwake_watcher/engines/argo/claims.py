"""Picks the names of volume claims out of a step's outputs. No other output ever leaves."""

import re
from collections.abc import Callable, Sequence

from runwake_schemas import LIST_LIMIT
from runwake_watcher.engines.argo.types import Parameter, Template, ValueFrom, parameters
from runwake_watcher.limits import BYTES_PER_VALUE, Allowance

CLAIM_KIND = "PersistentVolumeClaim"

_OBJECT_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
_KIND = re.compile(r"""kind(?<!\wkind)["']?\s*+:\s*+["']?(\w+)""")
_CLAIM_WORD = re.compile(r"pvc|claim|volume", re.IGNORECASE)


def is_object_name(value: object) -> bool:
    return isinstance(value, str) and _OBJECT_NAME.fullmatch(value) is not None


def claims_among(
    outputs: Sequence[Parameter], find_template: Callable[[], Template | None], allowance: Allowance
) -> tuple[str, ...]:
    """The outputs that are the name of a Kubernetes object, where that object is a claim."""
    candidates = [
        output
        for output in outputs
        if (output.value_from is None or _selects_name(output.value_from))
        and is_object_name(output.value)
    ]
    if not candidates:
        return ()
    step = _Step(outputs, find_template(), allowance)
    claims = {str(output.value) for output in candidates if step.names_claim(output)}
    return tuple(sorted(claims)[:LIST_LIMIT])


class _Step:
    """Holds what all of a step's outputs are judged by, so that it is worked out only once."""

    def __init__(
        self, outputs: Sequence[Parameter], template: Template | None, allowance: Allowance
    ) -> None:
        self._template = template
        declared = parameters(template.outputs, allowance) if template else ()
        self._selects_name = {
            each.name: _selects_name(each.value_from) for each in declared if each.value_from
        }
        self._sized = any(_selects(each.value_from, ".status.capacity.storage") for each in outputs)
        resource = template.resource if template else None
        self._manifest_kind = _outermost_kind(resource.manifest, allowance) if resource else None
        self._output_kinds = {
            each.name: _outermost_kind(str(each.value), allowance)
            for each in outputs
            if each.name.endswith("-manifest") and not (resource and resource.manifest)
        }

    def names_claim(self, output: Parameter) -> bool:
        name, template = output.name, self._template
        selects_name = True if output.value_from else self._selects_name.get(name)
        if selects_name is False:
            return False
        is_name = selects_name or name.lower().endswith("name")
        if template and template.resource:
            if template.resource.action == "delete":
                return False
            if template.resource.manifest:
                is_name = is_name or name in ("claim", "pvc", "volume")
                return is_name and self._manifest_kind == CLAIM_KIND
        elif template and not selects_name:
            # A program wrote this output, so it could be anything.
            return False
        # With no manifest at hand, Kubeflow's resource steps still output the object they made.
        if kind := self._output_kinds.get(f"{name.removesuffix('-name')}-manifest"):
            return kind == CLAIM_KIND
        return is_name and (self._sized or bool(_CLAIM_WORD.search(name)))


def _selects_name(source: ValueFrom) -> bool:
    return _selects(source, ".metadata.name")


def _selects(source: ValueFrom | None, path: str) -> bool:
    return bool(source and (source.json_path or source.jq_filter or "").strip("{}$'\" \n") == path)


def _outermost_kind(manifest: str, allowance: Allowance) -> str | None:
    """Found without parsing, since placeholders can make a manifest invalid YAML."""
    allowance.spend(manifest.count("\n") + len(manifest) // BYTES_PER_VALUE)
    kinds = [
        (len(line) - len(line.lstrip()), found[1])
        for line in manifest.split("\n")
        if (found := _KIND.search(line))
    ]
    return min(kinds, key=lambda kind: kind[0])[1] if kinds else None
