"""The parts of a FlyteWorkflow that runwake reads. Nodes stay undecoded until they are needed."""

from collections.abc import Iterator
from enum import IntEnum

from msgspec import Raw, field

from runwake_schemas import Time
from runwake_watcher.decode.kubernetes_types import Fields, Object


class NodePhase(IntEnum):
    NotYetStarted = 0
    Queued = 1
    Running = 2
    Failing = 3
    Succeeding = 4
    Succeeded = 5
    Failed = 6
    Skipped = 7
    RetryableFailure = 8
    TimingOut = 9
    TimedOut = 10
    DynamicRunning = 11
    Recovered = 12


class Error(Fields, frozen=True):
    code: str = ""
    message: str | None = None


class Phased(Fields, frozen=True):
    phase: int = 0


class PackedArray(Fields, frozen=True):
    """`count` numbers of `item` bits each, packed into 32-bit words."""

    words: tuple[int, ...] | None = field(default=None, name="BitSet")
    count: int = 0
    item: int = 0

    def unpack(self) -> Iterator[int]:
        """Items start at each word's low end, with their own high bit first."""
        bits, left = "", self.count if 0 < self.item <= 64 else 0
        for word in self.words or ():
            bits += f"{word & 0xFFFFFFFF:032b}"[::-1]
            while left > 0 and len(bits) >= self.item:
                yield int(bits[: self.item], 2)
                bits, left = bits[self.item :], left - 1
            if left <= 0:
                return


class ArrayStatus(Fields, frozen=True):
    subphase: PackedArray = PackedArray()
    subtphase: PackedArray = PackedArray()
    subattempts: PackedArray = PackedArray()
    subsysfailures: PackedArray = PackedArray()


class NodeStatus(Fields, frozen=True):
    phase: int = 0
    attempts: int = 0
    system_failures: int = 0
    started_at: Time | None = None
    stopped_at: Time | None = None
    message: str | None = None
    error: Error | None = None
    cached: bool = False
    parent_node: str | None = None
    sub_node_status: dict[str, Raw] | None = None
    plugin: Phased | None = field(default=None, name="TaskNodeStatus")
    branch_status: Phased | None = None
    array_node_status: ArrayStatus | None = None


class SubWorkflow(Fields, frozen=True):
    sub_workflow_ref: str | None = None


class ArraySpec(Fields, frozen=True):
    item: "NodeSpec | None" = field(default=None, name="SubNodeSpec")


class NodeSpec(Fields, frozen=True):
    id: str = ""
    name: str = ""
    kind: str = ""
    workflow: SubWorkflow | None = None
    array: ArraySpec | None = None


class WorkflowSpec(Fields, frozen=True):
    id: str = ""
    nodes: dict[str, Raw] | None = None
    on_failure: NodeSpec | None = None


class WorkflowStatus(Fields, frozen=True):
    phase: int = 0
    started_at: Time | None = None
    stopped_at: Time | None = None
    message: str | None = None
    error: Error | None = None
    node_status: dict[str, Raw] | None = None


class ExecutionId(Fields, frozen=True):
    project: str = ""
    domain: str = ""
    name: str = ""


class WorkflowMeta(Fields, frozen=True):
    event_version: int = 0


class Workflow(Object, frozen=True):
    spec: WorkflowSpec | None = None
    status: WorkflowStatus = WorkflowStatus()
    execution_id: ExecutionId | None = None
    sub_workflows: dict[str, Raw] | None = None
    workflow_meta: WorkflowMeta | None = None
    workflow_closure_reference: str = ""
