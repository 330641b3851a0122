"""The normalized state that an event carries, the same for every engine.

Nothing here holds env values, arguments, parameters or manifests. Fields are only ever added.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from runwake_schemas.fields import Int32, Name, RunState, TaskState, Text, Time, Word

Revision = Annotated[str, Meta(pattern=r"^[0-9]{1,19}$")]
Offset = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Amount = Annotated[float, Meta(ge=0, le=1e19)]
KILL_CODES = (137, 143)
MADE_UP_EXIT = "container_lost"
"""The reason of an exit that the kubelet invented. It has no code."""
REFUSALS = ("quota_exceeded", "pod_security", "creation_refused")
"""Why a pod was not created: a warning's cause, or the reason of an open run or task."""
Role = Literal["tolerated", "cleanup"]
"""Of a task or child run: its run goes on if it fails, or it runs whatever came before."""


class Subject(Struct, omit_defaults=True, gc=False):
    """Fields that hold their default are left out of the JSON."""


class Owner(Subject):
    """The schedule or run that controls a run."""

    kind: Name
    name: Name
    uid: Word


class Run(Subject, kw_only=True):
    """A run as its engine shows it.

    `state` is the engine's `phase` in runwake's terms. `engine_run_id` and `display_name` are
    the engine's own names for the run. `judges_tasks` says that the engine gives a verdict per
    task; `partial`, that this status does not list them. `unmarked_pods` says what a pod is
    that is in no task. `unreadable` is the cause if the object could not be understood.
    `queued` says that it waits for its turn. `requested_by` is who asked it to stop or suspend.
    `with_namespace` says that it is deleted because its namespace is. `pipeline` is the name that
    its repeats share.
    """

    engine: Word
    kind: Word
    state: RunState
    phase: Word | None = None
    reason: Word | None = None
    message: Text | None = None
    engine_run_id: Name | None = None
    display_name: Name | None = None
    labels: dict[str, str] = {}
    owner: Owner | None = None
    created_at: Time | None = None
    started_at: Time | None = None
    finished_at: Time | None = None
    stop_requested: bool = False
    deletion_requested_at: Time | None = None
    orphaning: bool = False
    judges_tasks: bool = False
    partial: bool = False
    unmarked_pods: Literal["unclaimed", "one_task", "task_each"] = "unclaimed"
    unreadable: Text | None = None
    queued: bool = False
    role: Role | None = None
    requested_by: Name | None = None
    with_namespace: bool = False
    pipeline: Name | None = None


class Task(Subject, kw_only=True):
    """One unit of work as its engine shows it. An outcome in `state` is a final verdict.

    `group` is the path of the enclosing steps, joined by "/". `pods` names pods that carry no
    mark, and `rejected` names those whose work the engine refused; both use a pod's `alias`,
    or else its name, and add up over events. `pod_gone` marks a verdict that says only that
    the pod was lost. `made_claims` are the volume claims that the task's result names.
    `compiled_name` is the engine's name for a task whose author gave it another.
    """

    id: Name
    name: Name
    state: TaskState
    group: Text | None = None
    phase: Word | None = None
    reason: Word | None = None
    message: Text | None = None
    started_at: Time | None = None
    finished_at: Time | None = None
    pods: tuple[Name, ...] = ()
    rejected: tuple[Name, ...] = ()
    pod_gone: bool = False
    daemon: bool = False
    cached: bool = False
    made_claims: tuple[Name, ...] = ()
    role: Role | None = None
    compiled_name: Name | None = None


class Blocked(Subject):
    """Why a pod makes no progress. `cause` and `detail` hold nothing that merely counts.

    For a cause that is about a volume claim, `detail` is the claim's name.
    """

    cause: Word
    detail: Name | None = None
    message: Text | None = None


class Exit(Subject):
    """How a container ended. `container` is named if it failed.

    `message` is the kubelet's, and `termination_message` the container's own.
    """

    reason: Word
    code: Int32 | None = None
    message: Text | None = None
    finished_at: Time | None = None
    container: Name | None = None
    termination_message: Text | None = None


class Straggler(Subject):
    """A container that runs on, and keeps its task open, although `ended` has exited."""

    container: Name
    ended: Name
    since: Time | None = None


class ClusterWarning(Subject):
    """Why a run or pod makes no progress, from a Kubernetes Event of type Warning."""

    cause: Word
    first_at: Time
    last_at: Time
    message: Text | None = None


class Deletion(Subject):
    """A pod's deletion. With no grace, `requested_at` may be later than the true request."""

    requested_at: Time
    grace_seconds: Int32 = 0


class Mark(Subject, kw_only=True):
    """What an engine wrote on a pod.

    `task_id` ties it to a task; `alias` is what the run's status calls it. `rerun` says that
    the engine means to run this work again. `cached` and `made_claims` are as on a task.
    A `stand_in` takes the place of a pod that had succeeded, and runs nothing.
    """

    task_id: Name | None = None
    task_name: Name | None = None
    alias: Name | None = None
    rerun: bool = False
    cached: bool = False
    made_claims: tuple[Name, ...] = ()
    stand_in: bool = False


class Pod(Subject, kw_only=True):
    """A pod whose controller is, or was, a run or something that a run controls.

    `disruption` is set once Kubernetes has announced that it will delete the pod. `mark` is
    absent when the pod no longer shows one. `claims` are the volume claims that it mounts.
    `exit` ended its work, and `crash` is a container's failure that did not. `init_container`
    is the one that is running. `admitted_at` is when its node took it, and `stopped_at` when its
    last container ended, if that was after `exit`. `requests` are in cores, bytes or units.
    """

    stage: Literal["created", "scheduled", "initializing", "starting", "started"]
    phase: Word | None = None
    mark: Mark | None = None
    node: Name | None = None
    ready: bool = False
    restarts: Int32 = 0
    created_at: Time | None = None
    started_at: Time | None = None
    blocked: Blocked | None = None
    exit: Exit | None = None
    disruption: Word | None = None
    deletion: Deletion | None = None
    orphaned: bool = False
    claims: tuple[Name, ...] = ()
    admitted_at: Time | None = None
    crash: Exit | None = None
    init_container: Name | None = None
    straggler: Straggler | None = None
    stopped_at: Time | None = None
    requests: dict[Name, Amount] | None = None
    images: tuple[Text, ...] = ()
    priority_class: Name | None = None


class Timing(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """When a schedule should fire, and when its controller says that it last did.

    With `seconds_first`, each of `crons` begins with a field for seconds. It skips or delays a
    firing while `most_at_once` of its runs are open. A `conditional` one may skip any.
    """

    crons: tuple[Text, ...]
    seconds_first: bool = False
    zone: Name | None = None
    starts_at: Time | None = None
    ends_at: Time | None = None
    most_at_once: Int32 | None = None
    conditional: bool = False
    fired_at: Time | None = None


class Schedule(Subject, kw_only=True):
    """Something that starts runs. `when` is its cron expression or interval.

    `replaces` says that it ends an unfinished run in order to start the next.
    """

    engine: Word
    kind: Word
    enabled: bool
    when: Text | None = None
    message: Text | None = None
    created_at: Time | None = None
    deletion_requested_at: Time | None = None
    replaces: bool = False
    timing: Timing | None = None


class Volume(Subject, kw_only=True):
    """A PersistentVolumeClaim."""

    phase: Word | None = None
    storage_class: Name | None = None
    owner: Owner | None = None
    created_at: Time | None = None
    deletion_requested_at: Time | None = None


class Act(Subject, kw_only=True):
    """What a guard or the reconciler did or, in a `dry_run`, would have done.

    For a request to delete something, `user` is who made it, and `owner_uid` is the object's owner.
    """

    actor: Word
    kind: Word
    message: Text
    dry_run: bool = False
    user: Name | None = None
    owner_uid: Word | None = None


class Watch(Subject, kw_only=True):
    """What the watcher can see of one resource, in one namespace or in all."""

    resource: Name
    status: Literal["starting", "watching", "absent", "forbidden", "unreachable"]
    namespace: Name | None = None
    observed_at: Time | None = None


class Gap(Subject, kw_only=True):
    """A time in which changes to a resource went unseen."""

    resource: Name
    reason: Word
    until: Time
    since: Time | None = None
    namespace: Name | None = None


class Coverage(Subject, kw_only=True):
    """The watcher's report on itself. `partitions` is the count that it hashes keys by.

    A report of a `gap` may leave out the `watches`, which then stay as they were.
    """

    partitions: Int32
    watches: tuple[Watch, ...] = ()
    gap: Gap | None = None
    cluster_uid: Word | None = None
    cluster_ca: Word | None = None
    retired: bool = False


class Pulse(Subject, kw_only=True):
    """What a reader needs in order to know whether its own picture is whole and current.

    Both lists go by partition. `statement` holds the first and last offset of the stretch in
    which every live object was published, and is empty while that is still being done. A reader
    that has read past the offsets in `written` knows of every change to a run object up to
    `seen_until`. `first` says that the watcher remembers no earlier report.
    """

    statement: tuple[tuple[Offset, Offset], ...] = ()
    written: tuple[Offset, ...] = ()
    seen_until: Time | None = None
    first: bool = False


class CalledScope(Subject, kw_only=True):
    """What a roll call says of one resource, in some namespaces or, if none is named, in all.

    With `revision`, it was listed whole at that resourceVersion. With `untracked`, it can't be
    read. With neither, this roll call says nothing about it. `engines` are the values that
    `engine` has in its runs.
    """

    subject: Literal["run", "pod", "schedule", "volume"]
    resource: Name
    kind: Name
    engines: tuple[Word, ...] = ()
    namespaces: tuple[Name, ...] = ()
    revision: Revision | None = None
    untracked: Word | None = None


class RollCall(Subject, kw_only=True):
    """Which objects exist. One that a reader knows from a listed scope, and is not here, is gone.

    A record speaks only for the keys that hash to `partition` of `partitions` and, among those,
    for the uids whose digest leaves `part` when divided by `parts`. `present` and `passed_over`
    are uid digests of 8 bytes each; the second are objects that exist but are not followed.
    An object that no scope covers is untracked for the reason `uncovered`. `cluster_ids` are the
    values that `clusterid` may have for this cluster, which the watcher has followed since the
    epoch `known_since`.
    """

    partition: Int32
    partitions: Count
    part: Int32 = 0
    parts: Count = 1
    scopes: tuple[CalledScope, ...] = ()
    uncovered: Word = "out_of_scope"
    present: bytes = b""
    passed_over: bytes = b""
    cluster_ids: tuple[Word, ...] = ()
    known_since: Int32 = 0
