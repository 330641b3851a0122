"""The parts of an Argo Workflow that runwake reads. What is large stays undecoded until needed."""

from msgspec import Raw, field
from msgspec.json import Decoder

from runwake_schemas import Time
from runwake_watcher.decode.kubernetes_types import Fields, Object
from runwake_watcher.limits import Allowance

PREFIX = "workflows.argoproj.io/"
ABSENT = Raw(b"null")


class ValueFrom(Fields, frozen=True):
    json_path: str | None = None
    jq_filter: str | None = None


class Parameter(Fields, frozen=True):
    name: str = ""
    value: object = None
    value_from: ValueFrom | None = None


class Parameters(Fields, frozen=True):
    """The inputs or outputs of a node or template."""

    parameters: tuple[Parameter, ...] | None = None


_decode_parameters = Decoder(Parameters | None).decode


def parameters(encoded: Raw, allowance: Allowance) -> tuple[Parameter, ...]:
    if encoded is ABSENT:
        return ()
    holder: Parameters | None = _decode_parameters(allowance.admit(encoded))
    return (holder and holder.parameters) or ()


class ResourceAction(Fields, frozen=True):
    action: str = ""
    manifest: str = ""


class TemplateMetadata(Fields, frozen=True):
    annotations: dict[str, str] | None = None


class Template(Fields, frozen=True):
    name: str = ""
    metadata: TemplateMetadata | None = None
    resource: ResourceAction | None = None
    outputs: Raw = ABSENT
    dag: Raw = ABSENT
    steps: Raw = ABSENT


class TemplateRef(Fields, frozen=True):
    name: str = ""
    template: str = ""
    cluster_scope: bool = False


class Memoization(Fields, frozen=True):
    hit: bool = False


class Synchronization(Fields, frozen=True):
    waiting: str = ""


class Node(Fields, frozen=True):
    id: str = ""
    name: str = ""
    display_name: str = ""
    type: str = "Pod"
    phase: str = ""
    message: str | None = None
    template_name: str = ""
    template_ref: TemplateRef | None = None
    template_scope: str = ""
    boundary_id: str = field(default="", name="boundaryID")
    started_at: Time | None = None
    finished_at: Time | None = None
    daemoned: bool | None = None
    task_result_synced: bool | None = None
    memoization_status: Memoization | None = None
    synchronization_status: Synchronization | None = None
    children: Raw = ABSENT
    inputs: Raw = ABSENT
    outputs: Raw = ABSENT


class WorkflowSpec(Fields, frozen=True):
    workflow_template_ref: TemplateRef | None = None
    suspend: bool | None = None
    shutdown: str | None = None
    active_deadline_seconds: int | None = None
    templates: Raw = ABSENT


class WorkflowStatus(Fields, frozen=True):
    phase: str | None = None
    message: str | None = None
    started_at: Time | None = None
    finished_at: Time | None = None
    nodes: dict[str, Raw] | None = None
    compressed_nodes: bytes | None = None
    offload_node_status_version: str | None = None
    stored_templates: Raw = ABSENT
    stored_workflow_template_spec: WorkflowSpec | None = None


class Workflow(Object, frozen=True):
    spec: WorkflowSpec = WorkflowSpec()
    status: WorkflowStatus = WorkflowStatus()
