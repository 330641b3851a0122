"""Finds the tasks in Flyte's tree of nodes, leaving out the nodes that only give it structure.

A task's id is its path, `n1/n0`. A retried parent runs its children afresh, so its attempt is
part of their path, `n1(2)/n0`, and their earlier results stay apart.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, repeat

from msgspec import Raw
from msgspec.json import Decoder

from runwake_schemas import Role, Task
from runwake_watcher.engines.contract import Sieve
from runwake_watcher.engines.flyte.names import pod_name, unique_id
from runwake_watcher.engines.flyte.tasks import node_task
from runwake_watcher.engines.flyte.types import (
    ArrayStatus,
    NodePhase,
    NodeSpec,
    NodeStatus,
    Phased,
    Workflow,
    WorkflowSpec,
)
from runwake_watcher.limits import BYTES_PER_VALUE, Allowance
from runwake_watcher.masking import safe_id

DYNAMIC_NODE = "dynamic-node"
ENDS = frozenset({"start-node", "end-node"})
NESTING_LIMIT = 64
# Working out a pod's name, or a node's id, costs as much as this many JSON values.
NAME_VALUES = 8

_status = Decoder(NodeStatus | None).decode
_node_spec = Decoder(NodeSpec | None).decode
_workflow_spec = Decoder(WorkflowSpec | None).decode


def workflow_tasks(workflow: Workflow, sieve: Sieve) -> Iterable[Task]:
    statuses = workflow.status.node_status or {}
    spec_elsewhere = bool(workflow.workflow_closure_reference)
    top = Level(workflow, Allowance(), statuses, workflow.spec, spec_elsewhere)
    return top.tasks(sieve(statuses))


@dataclass(frozen=True)
class Level:
    """Sibling nodes. `spec_elsewhere` says that Flyte keeps their spec outside the object."""

    workflow: Workflow
    allowance: Allowance
    statuses: Mapping[str, Raw]
    spec: WorkflowSpec | None
    spec_elsewhere: bool
    path: str = ""
    group: str = ""
    lineage: str = ""
    depth: int = 0
    role: Role | None = None

    def tasks(self, node_ids: Iterable[str]) -> Iterator[Task]:
        for node_id in node_ids:
            if node_id not in ENDS and (node := self._node(node_id)):
                yield from self._tasks_of(node_id, node)

    def _tasks_of(self, node_id: str, node: NodeStatus) -> Iterator[Task]:
        spec = self._spec_of(node_id)
        name = spec.name or node_id
        if self._is_task(node_id, node, spec):
            yield self._task(node_id, name, node)
        if node.array_node_status:
            item = (spec.array and spec.array.item) or NodeSpec()
            inside = self._inside(node_id, name, node)
            for index, status in enumerate(_items(node.array_node_status, item)):
                yield inside._task(f"n{index}", f"{item.name or name}[{index}]", status)
        elif children := node.sub_node_status:
            inside = self._inside(node_id, name, node)
            if DYNAMIC_NODE in children:
                dynamic = _status(self.allowance.admit(children[DYNAMIC_NODE]))
                children = (dynamic and dynamic.sub_node_status) or {}
                inside = replace(inside, statuses=children, spec_elsewhere=True)
            else:
                inside = replace(inside, statuses=children, spec=self._sub_workflow(spec))
            yield from inside.tasks(children)

    def _is_task(self, node_id: str, node: NodeStatus, spec: NodeSpec) -> bool:
        if node.plugin or DYNAMIC_NODE in (node.sub_node_status or ()):
            return True
        if node.sub_node_status or node.branch_status or node.array_node_status:
            return False
        if spec.kind == "workflow":
            # A launch plan runs as another execution, and this node is all that shows of it.
            return bool(spec.workflow and not spec.workflow.sub_workflow_ref)
        if spec.kind:
            return spec.kind not in ("branch", "array", "start", "end")
        # With no spec, what a node is only shows once it has started.
        if self.spec_elsewhere and node.phase in (NodePhase.NotYetStarted, NodePhase.Queued):
            return False
        return node_id not in self._branches

    def _task(self, node_id: str, name: str, node: NodeStatus) -> Task:
        pods = partial(pod_name, self.workflow.metadata.name, self._unique_id(node_id, node))
        task = node_task(safe_id(self.path + node_id), name, self.group, node, pods)
        self._pay_for_names(len(task.pods), name)
        task.role = self._role(node_id)
        return task

    def _role(self, node_id: str) -> Role | None:
        on_failure = self.spec and self.spec.on_failure
        return "cleanup" if on_failure and on_failure.id == node_id else self.role

    def _pay_for_names(self, count: int, name: str) -> None:
        """Every node repeats the names of all those around it."""
        size = len(self.path) + len(self.group) + len(name)
        self.allowance.spend(count * NAME_VALUES + size // BYTES_PER_VALUE)

    def _inside(self, node_id: str, name: str, node: NodeStatus) -> "Level":
        if self.depth == NESTING_LIMIT:
            raise ValueError(f"nodes are nested more than {NESTING_LIMIT} deep")
        self._pay_for_names(1, name)
        attempt = f"({node.attempts + 1})" if node.attempts else ""
        return Level(
            self.workflow,
            self.allowance,
            statuses={},
            spec=None,
            spec_elsewhere=self.spec_elsewhere,
            path=f"{self.path}{node_id}{attempt}/",
            group=f"{self.group}/{name}{attempt}" if self.group else name + attempt,
            lineage=f"{self._unique_id(node_id, node)}-{node.attempts}-",
            depth=self.depth + 1,
            role=self._role(node_id),
        )

    def _unique_id(self, node_id: str, node: NodeStatus, depth: int = 0) -> str:
        meta = self.workflow.workflow_meta
        if meta and meta.event_version == 0:
            return node_id
        lineage = self.lineage
        # The arm that a branch took sits beside the branch, yet descends from it.
        if (branch_id := node.parent_node) and (branch := self._node(branch_id)):
            if depth == NESTING_LIMIT:
                raise ValueError(f"branches are nested more than {NESTING_LIMIT} deep")
            self._pay_for_names(1, branch_id)
            lineage = f"{self._unique_id(branch_id, branch, depth + 1)}-{branch.attempts}-"
        return unique_id(lineage, node_id)

    @cached_property
    def _branches(self) -> set[str | None]:
        return {node.parent_node for node in map(self._node, self.statuses) if node}

    def _node(self, node_id: str) -> NodeStatus | None:
        raw = self.statuses.get(node_id)
        return None if raw is None else _status(self.allowance.admit(raw))

    def _spec_of(self, node_id: str) -> NodeSpec:
        spec = self.spec or WorkflowSpec()
        if raw := (spec.nodes or {}).get(node_id):
            return _node_spec(self.allowance.admit(raw)) or NodeSpec()
        if spec.on_failure and spec.on_failure.id == node_id:
            return spec.on_failure
        return NodeSpec()

    def _sub_workflow(self, spec: NodeSpec) -> WorkflowSpec | None:
        reference = spec.workflow and spec.workflow.sub_workflow_ref
        raw = (self.workflow.sub_workflows or {}).get(reference or "")
        return None if raw is None else _workflow_spec(self.allowance.admit(raw))


def _items(array: ArrayStatus, spec: NodeSpec) -> Iterator[NodeStatus]:
    has_plugin = spec.kind != "workflow" and array.subtphase.count > 0
    columns = (array.subtphase, array.subattempts, array.subsysfailures)
    padded = (chain(column.unpack(), repeat(0)) for column in columns)
    for phase, plugin, attempts, failures in zip(array.subphase.unpack(), *padded, strict=False):
        yield NodeStatus(
            phase=phase,
            attempts=attempts,
            system_failures=failures,
            plugin=Phased(plugin) if has_plugin else None,
        )
