"""Picks the names of volume claims out of a step's outputs. No other output ever leaves."""

import re
from collections.abc import Callable, Sequence

from runwake_schemas import LIST_LIMIT
from runwake_watcher.engines.argo_objects import Parameter, Template, ValueFrom, parameters

_OBJECT_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
_KIND = re.compile(r"""\bkind["']?\s*:\s*["']?(\w+)""")
_CLAIM_WORD = re.compile(r"pvc|claim|volume", re.IGNORECASE)


def is_object_name(value: object) -> bool:
    return isinstance(value, str) and _OBJECT_NAME.fullmatch(value) is not None


def claims_among(
    outputs: Sequence[Parameter], find_template: Callable[[], Template | None]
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
    template = find_template()
    sources = (
        {each.name: each.value_from for each in parameters(template.outputs)} if template else {}
    )
    claims = {
        str(output.value)
        for output in candidates
        if _names_claim(
            output.name, output.value_from or sources.get(output.name), outputs, template
        )
    }
    return tuple(sorted(claims)[:LIST_LIMIT])


def _names_claim(
    name: str, source: ValueFrom | None, outputs: Sequence[Parameter], template: Template | None
) -> bool:
    if source and not _selects_name(source):
        return False
    called_name, called_claim = name.lower().endswith("name"), bool(_CLAIM_WORD.search(name))
    if template and template.resource:
        if template.resource.action == "delete":
            return False
        if template.resource.manifest:
            is_name = bool(source) or called_name or name in ("claim", "pvc", "volume")
            return is_name and _is_claim(template.resource.manifest)
    elif template and not source:
        # A program wrote this output, so it could be anything.
        return False
    # With no manifest at hand, Kubeflow's resource steps still output the object they made.
    twin = f"{name.removesuffix('-name')}-manifest"
    for output in outputs:
        if output.name == twin and _KIND.search(manifest := str(output.value)):
            return _is_claim(manifest)
    sized = any(_selects(each.value_from, ".status.capacity.storage") for each in outputs)
    return (bool(source) or called_name) and (called_claim or sized)


def _selects_name(source: ValueFrom) -> bool:
    return _selects(source, ".metadata.name")


def _selects(source: ValueFrom | None, path: str) -> bool:
    return bool(source and (source.json_path or source.jq_filter or "").strip("{}$'\" \n") == path)


def _is_claim(manifest: str) -> bool:
    """Whether the outermost `kind` is a claim's. Placeholders can make a manifest invalid YAML."""
    kinds = [
        (len(line) - len(line.lstrip()), found[1])
        for line in manifest.splitlines()
        if (found := _KIND.search(line))
    ]
    return bool(kinds) and min(kinds, key=lambda kind: kind[0])[1] == "PersistentVolumeClaim"
