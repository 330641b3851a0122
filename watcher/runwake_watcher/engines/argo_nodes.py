"""A Workflow's nodes, plain or compressed. Only those that are asked for are decoded."""

import mmap
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, count, takewhile

import cramjam
from isal import isal_zlib
from msgspec import Raw
from msgspec.json import Decoder
from msgspec.structs import replace

from runwake_watcher.engines.argo_names import node_id, without_attempt
from runwake_watcher.engines.argo_objects import ABSENT, Node, Template, Workflow, WorkflowSpec

UNPACKED_LIMIT = 128 * 2**20
GZIP_MAGIC, ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
FEW_NODES = 100

_decode_nodes = Decoder(dict[str, Raw] | None).decode
_decode_node = Decoder(Node).decode
_decode_children = Decoder(list[str] | None).decode
_decode_templates = Decoder(list[Template] | None).decode
_decode_stored_templates = Decoder(dict[str, Template] | None).decode


def unpack(packed: bytes) -> bytes | memoryview:
    """Stops at the limit, however much more the data would give."""
    with suppress(isal_zlib.error, cramjam.DecompressionError):  # type: ignore[arg-type]
        if not packed.startswith(GZIP_MAGIC):
            # Brotli has no magic number. Mapped memory costs only the pages that are written.
            codec = cramjam.zstd if packed.startswith(ZSTD_MAGIC) else cramjam.brotli
            room = memoryview(mmap.mmap(-1, UNPACKED_LIMIT, flags=mmap.MAP_PRIVATE))
            return room[: codec.decompress_into(packed, room)]
        stream = isal_zlib.decompressobj(wbits=31)
        unpacked = stream.decompress(packed, UNPACKED_LIMIT)
        if stream.eof:
            return unpacked
    raise ValueError(
        f"status.compressedNodes is damaged, or unpacks to over {UNPACKED_LIMIT >> 20} MiB"
    )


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
            self.raw = _decode_nodes(unpack(status.compressed_nodes)) or {}
        self._decoded: dict[str, Node] = {}
        self._nameless: set[str] = set()

    def __getitem__(self, key: str) -> Node:
        node = self._decoded.get(key)
        if node is None:
            node = _decode_node(self.raw[key])
            if not node.name:
                self._nameless.add(key)
            if node.id != key or not node.name:
                node = replace(node, id=key, name=node.name or self._likely_name(key, node))
            self._decoded[key] = node
        return node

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
        return [self[key] for key in _decode_children(node.children) or () if key in self.raw]

    def head(self, node: Node) -> Node:
        """The Retry node of which this node is an attempt, or else the node itself."""
        if not self._may_be_attempt(node):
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
        listed = [child for child in self.children(node) if self._may_be_attempt(child)]
        numbered = (self.named(f"{node.name}({number})", node) for number in count())
        return listed or list(filter(None, takewhile(bool, numbered)))

    def has_suspended_step(self) -> bool:
        # Searching many nodes costs more than all else, so the templates are asked first.
        if len(self.raw) > FEW_NODES:
            status = self.workflow.status
            sources = [status.stored_templates, *(spec.templates for spec in self._specs)]
            templates = b"".join(source for source in sources if source != ABSENT)
            if templates and b'"suspend' not in templates:
                return False
        found = self._mentioning(b'"Suspend')
        return any(node.type == "Suspend" and node.phase == "Running" for node in found)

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

    def _may_be_attempt(self, node: Node) -> bool:
        if node.type == "Retry":
            return False
        return node.id in self._nameless or without_attempt(node.name) != node.name

    def _likely_name(self, key: str, node: Node) -> str:
        if key == self.workflow_name:
            return key
        enclosing = self.workflow_name
        if node.boundary_id in self.raw and node.boundary_id != enclosing:
            boundary = _decode_node(self.raw[node.boundary_id])
            enclosing = boundary.name or f"{enclosing}.{boundary.display_name or node.boundary_id}"
        return f"{enclosing}.{node.display_name or key}"

    @property
    def _specs(self) -> Iterator[WorkflowSpec]:
        return filter(
            None, (self.workflow.status.stored_workflow_template_spec, self.workflow.spec)
        )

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
