"""A Workflow's nodes, plain or compressed. Only those that are asked for are decoded."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, count, takewhile
from sys import getsizeof
from typing import TypeVar, cast

from msgspec import Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import astuple, replace

from runwake_watcher.engines.argo.names import node_id, path_of, without_attempt
from runwake_watcher.engines.argo.packing import unpack_nodes
from runwake_watcher.engines.argo.types import ABSENT, Node, Template, Workflow, WorkflowSpec
from runwake_watcher.limits import BYTES_PER_VALUE, NODE_LIMIT, Allowance, LimitError

T = TypeVar("T")

FEW_NODES = 100
# A look at a node of the usual size costs as much as this many JSON values; a larger one, more.
USUAL_NODE_VALUES = 8
USUAL_NODE_BYTES = 1024

_decode_node = Decoder(Node).decode
_decode_children = Decoder(list[str] | None).decode
_decode_templates = Decoder(list[Template] | None).decode
_decode_stored_templates = Decoder(dict[str, Template] | None).decode


def _text_size(value: object) -> int:
    """The memory that a node's strings take, which can be four times their JSON."""
    if isinstance(value, Struct):
        return sum(map(_text_size, astuple(value)))
    return getsizeof(value) if isinstance(value, str) else 0


class Nodes:
    """Every node handed out has an `id`, which is its key, and a `name`.

    Argo's ids are hashes of names, so a node's relatives are found without reading any other
    node. Only where an id is no such hash are all nodes searched.
    """

    def __init__(self, workflow: Workflow) -> None:
        status = workflow.status
        self.workflow = workflow
        self.workflow_name = workflow.metadata.name
        self.raw: dict[str, Raw] = status.nodes or {}
        if status.compressed_nodes and not self.raw:
            self.raw = unpack_nodes(status.compressed_nodes)
        if len(self.raw) > NODE_LIMIT:
            raise LimitError(f"{NODE_LIMIT:,} nodes")
        self.allowance = Allowance()
        self._decoded: dict[str, tuple[Node, int]] = {}
        self._like_attempts: set[str] = set()
        self._boundary_names: dict[str, str] = {}
        self._read: dict[tuple[object, str], object] = {}
        self._mentioned: dict[bytes, bool] = {}

    def __getitem__(self, key: str) -> Node:
        node, cost = self._decoded.get(key) or self._decode(key)
        self.allowance.spend(cost)
        return node

    def path(self, name: str) -> list[str]:
        if len(name) > BYTES_PER_VALUE:
            # Splitting takes far longer than decoding, and masking stops at each separator.
            separators = name.count(":") + name.count("=") + name.count(" ")
            self.allowance.spend(len(name) // 6 + 4 * separators)
        return path_of(self.workflow_name, name)

    def id_of(self, name: str) -> str:
        return node_id(self.workflow_name, name)

    def named(self, name: str, near: Node) -> Node | None:
        """The node of that name. `near` is any node, and shows whether ids can be trusted."""
        key = self.id_of(name)
        if key in self.raw:
            return self[key]
        return None if near.id == self.id_of(near.name) else self._by_name.get(name)

    def boundary(self, node: Node) -> Node | None:
        return self[node.boundary_id] if node.boundary_id in self.raw else None

    def children(self, node: Node) -> list[Node]:
        keys = _decode_children(self.allowance.admit(node.children)) or ()
        return [self[key] for key in keys if key in self.raw]

    def head(self, node: Node) -> Node:
        """The Retry node of which this node is an attempt, or else the node itself."""
        if node.id not in self._like_attempts:
            return node
        retry = self.named(without_attempt(node.name), node)
        if retry and retry.type == "Retry":
            return retry
        return self._retry_by_child.get(node.id, node)

    def attempts(self, node: Node) -> list[Node]:
        """A Retry node's attempts, oldest first. Any other node is its own only attempt."""
        if node.type != "Retry":
            return [node]
        # Hooks and successors are children too.
        listed = [child for child in self.children(node) if child.id in self._like_attempts]
        numbered = (self.named(f"{node.name}({number})", node) for number in count())
        return listed or list(filter(None, takewhile(bool, numbered)))

    def has_suspended_step(self) -> bool:
        # Searching many nodes costs more than all else, so the templates are asked first.
        if len(self.raw) > FEW_NODES and self._template_json and not self.mentions(b'"suspend'):
            return False
        found = self._mentioning(b'"Suspend')
        return any(node.type == "Suspend" and node.phase == "Running" for node in found)

    def mentions(self, text: bytes) -> bool:
        """Whether any template's JSON holds the text. If not, none needs to be decoded."""
        if text not in self._mentioned:
            self._mentioned[text] = text in self._template_json
        return self._mentioned[text]

    def once(self, read: Callable[["Nodes", Node], T], node: Node) -> T:
        """For what many nodes ask of the one that encloses them."""
        if (read, node.id) not in self._read:
            self._read[read, node.id] = read(self, node)
        return cast(T, self._read[read, node.id])

    def template(self, node: Node) -> Template | None:
        if reference := node.template_ref:
            scope = "cluster" if reference.cluster_scope else "namespaced"
            return self._templates.get(f"{scope}/{reference.name}/{reference.template}")
        stored = self._templates.get(f"{node.template_scope}/{node.template_name}")
        return stored or self._templates.get(node.template_name)

    def _mentioning(self, text: bytes) -> Iterator[Node]:
        """The nodes whose JSON holds the text, found without decoding the others."""
        joined = b"".join(self.raw.values())
        found = joined.find(text)
        if found < 0:
            return
        keys, ends = list(self.raw), list(accumulate(map(len, self.raw.values())))
        while found >= 0:
            index = bisect_right(ends, found)
            yield self[keys[index]]
            found = joined.find(text, ends[index])

    def _decode(self, key: str) -> tuple[Node, int]:
        """A node, and what each look at it costs."""
        raw = self.raw[key]
        node: Node = _decode_node(raw)
        if node.type != "Retry" and (not node.name or without_attempt(node.name) != node.name):
            self._like_attempts.add(key)
        size = len(raw) - len(node.inputs) - len(node.outputs) - len(node.children)
        if node.id != key or not node.name:
            node = replace(node, id=key, name=node.name or self._likely_name(key, node))
            size += len(key) + len(node.name)
        usual = size <= USUAL_NODE_BYTES
        cost = USUAL_NODE_VALUES + (0 if usual else _text_size(node) // BYTES_PER_VALUE)
        self._decoded[key] = node, cost
        return node, cost

    def _likely_name(self, key: str, node: Node) -> str:
        if key == self.workflow_name:
            return key
        enclosing = self.workflow_name
        if node.boundary_id in self.raw and node.boundary_id != enclosing:
            enclosing = self._boundary_name(node.boundary_id)
        return f"{enclosing}.{node.display_name or key}"

    def _boundary_name(self, key: str) -> str:
        if key not in self._boundary_names:
            boundary = _decode_node(self.raw[key])
            likely = f"{self.workflow_name}.{boundary.display_name or key}"
            self._boundary_names[key] = boundary.name or likely
        return self._boundary_names[key]

    @property
    def _specs(self) -> Iterator[WorkflowSpec]:
        return filter(
            None, (self.workflow.status.stored_workflow_template_spec, self.workflow.spec)
        )

    @cached_property
    def _template_json(self) -> bytes:
        sources = [self.workflow.status.stored_templates, *(each.templates for each in self._specs)]
        return b"".join(source for source in sources if source != ABSENT)

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in map(self.__getitem__, self.raw)}

    @cached_property
    def _retry_by_child(self) -> dict[str, Node]:
        retries = (node for node in self._mentioning(b'"Retry"') if node.type == "Retry")
        return {child.id: retry for retry in retries for child in self.children(retry)}

    @cached_property
    def _templates(self) -> dict[str, Template]:
        status = self.workflow.status
        templates: dict[str, Template] = _decode_stored_templates(status.stored_templates) or {}
        for spec in self._specs:
            templates |= {each.name: each for each in _decode_templates(spec.templates) or ()}
        return templates
