"""How Argo names nodes. A name alone gives a node's id, its task and the steps around it."""

import re

from fnv_hash_fast import fnv1a_32

from runwake_watcher.masking import masked

# A fan-out step is named `step(0:item)`, and the item may hold dots.
_STEP = re.compile(r"(?:[^.(]++|\([^()]*+\)|\()++")
_STEP_GROUP = re.compile(r"\[\d++\]$")


def node_id(workflow: str, name: str) -> str:
    return workflow if name == workflow else f"{workflow}-{fnv1a_32(name.encode())}"


def without_attempt(name: str) -> str:
    """`fetch` for `fetch(2)`, which is the name of an attempt below a Retry node."""
    if name.endswith(")"):
        retried, _, number = name[:-1].rpartition("(")
        if retried and number.isdecimal():
            return retried
    return name


def path_of(workflow: str, name: str) -> list[str]:
    """The steps from the root down to a node: `etl[1].load.copy` has `load` and `copy`."""
    below = name.removeprefix(workflow)
    below = masked(below if below[:1] in ".[(" else name)
    steps = _STEP.findall(below) if "(" in below else below.split(".")
    if "[" in below:
        steps = [_STEP_GROUP.sub("", step) for step in steps]
    if steps and steps[0].startswith("("):
        # The root itself is retried. Only a later attempt needs telling from the first.
        steps[0] = "" if steps[0] == "(0)" else workflow + steps[0]
    return [step for step in steps if step] or [name]
