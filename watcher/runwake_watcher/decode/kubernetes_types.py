"""The parts of Kubernetes objects that runwake reads. The decoder skips all others."""

import re

from msgspec import Raw, Struct, field

from runwake_schemas import NAME_LIMIT, WORD_LIMIT, Int32, Owner, Time
from runwake_watcher.masking import masked, safe_text

NO_FIELDS, NO_ITEMS = Raw(b"{}"), Raw(b"[]")
_UID = re.compile(rf"[\w.-]{{1,{WORD_LIMIT}}}", re.ASCII)


class Fields(Struct, rename="camel", frozen=True, gc=False):
    """Base for any part of a Kubernetes object."""


class OwnerReference(Fields, frozen=True):
    """The API server takes any text in these, and does not check that the owner exists."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False

    def may_exist(self) -> bool:
        return _UID.fullmatch(self.uid) is not None and masked(self.uid) == self.uid


class Metadata(Fields, frozen=True):
    uid: str = ""
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    resource_version: str = ""
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[OwnerReference, ...] = ()

    def controller(self) -> OwnerReference | None:
        """The controller, or else the first owner."""
        for reference in self.owner_references:
            if reference.controller:
                return reference
        return self.owner_references[0] if self.owner_references else None

    def owner(self) -> Owner | None:
        reference = self.controller()
        if reference is None or not reference.may_exist():
            return None
        kind, name = safe_text(reference.kind, NAME_LIMIT), safe_text(reference.name, NAME_LIMIT)
        return Owner(kind, name, reference.uid)


class Object(Fields, frozen=True):
    """Base for a whole object."""

    metadata: Metadata


class Condition(Fields, frozen=True):
    type: str = ""
    status: str = ""
    reason: str | None = None
    message: str | None = None


class TimedCondition(Condition, frozen=True):
    last_transition_time: Time | None = None


class Waiting(Fields, frozen=True):
    reason: str = ""
    message: str | None = None


class Running(Fields, frozen=True):
    started_at: Time | None = None


class Terminated(Fields, frozen=True):
    exit_code: Int32 = 0
    reason: str = ""
    message: str | None = None
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Fields, frozen=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(Fields, frozen=True):
    name: str = ""
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: Int32 = 0
    image_id: str = field(default="", name="imageID")
    resources: Raw = NO_FIELDS
    allocated_resources: Raw = NO_FIELDS


class PodStatus(Fields, frozen=True):
    phase: str | None = None
    reason: str | None = None
    message: str | None = None
    start_time: Time | None = None
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class ClaimSource(Fields, frozen=True):
    claim_name: str = ""


class PodVolume(Fields, frozen=True):
    persistent_volume_claim: ClaimSource | None = None


class ExitCodes(Fields, frozen=True):
    operator: str = "In"
    values: tuple[int, ...] = ()


class RestartRule(Fields, frozen=True):
    exit_codes: ExitCodes = ExitCodes()


class Container(Fields, frozen=True):
    name: str = ""
    image: str = ""
    resources: Raw = NO_FIELDS
    restart_policy: str | None = None
    restart_policy_rules: tuple[RestartRule, ...] = ()


class PodSpec(Fields, frozen=True):
    """What is large, and the same in most updates, stays undecoded until it is needed."""

    containers: Raw = NO_ITEMS
    init_containers: Raw = NO_ITEMS
    resources: Raw = NO_FIELDS
    overhead: Raw = NO_FIELDS
    priority_class_name: str | None = None
    scheduler_name: str = ""
    node_name: str | None = None
    restart_policy: str = "Always"
    volumes: tuple[PodVolume, ...] = ()


class PodObject(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()
