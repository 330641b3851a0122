"""Which failed nodes are not what failed their Workflow: tolerated ones, and exit handlers."""

import re

from msgspec.json import Decoder

from runwake_schemas import Role
from runwake_watcher.decode.kubernetes_types import Fields
from runwake_watcher.engines.argo.nodes import Nodes
from runwake_watcher.engines.argo.types import Node

DEEPEST_NESTING = 32
_HANDLER = re.compile(r"\.(onExit\b|hooks\.)")


class ContinueOn(Fields, frozen=True):
    failed: bool = False
    error: bool = False


class Step(Fields, frozen=True):
    name: str = ""
    continue_on: ContinueOn | None = None


class Dag(Fields, frozen=True):
    tasks: tuple[Step, ...] | None = None


_decode_dag = Decoder(Dag | None).decode
_decode_steps = Decoder(list[list[Step]] | None).decode


def role_of_failed(nodes: Nodes, node: Node) -> Role | None:
    if nodes.mentions(b'"continueOn"') and _is_tolerated(nodes, node):
        return "tolerated"
    return "cleanup" if _HANDLER.search(node.name) else None


def _is_tolerated(nodes: Nodes, failed: Node) -> bool:
    """`continueOn` may be on the step itself, or on any that encloses it."""
    node = failed
    for _ in range(DEEPEST_NESTING):
        boundary = nodes.boundary(node)
        if boundary is None:
            break
        name = node.name.removeprefix(boundary.name).partition(".")[2].partition("(")[0]
        rule = nodes.once(_rules_within, boundary).get(name)
        if rule and (rule.error if failed.phase == "Error" else rule.failed):
            return True
        node = boundary
    return False


def _rules_within(nodes: Nodes, boundary: Node) -> dict[str, ContinueOn | None]:
    template = nodes.template(boundary)
    if template is None:
        return {}
    dag = _decode_dag(nodes.allowance.admit(template.dag))
    groups = _decode_steps(nodes.allowance.admit(template.steps)) or ()
    steps = [*((dag and dag.tasks) or ()), *(step for group in groups for step in group)]
    return {step.name: step.continue_on for step in steps}
