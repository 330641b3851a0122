"""What an engine is: pure functions from its Kubernetes objects to runs, tasks and marks.

A function that meets something it can't understand raises ValueError, as msgspec does. The
object is then reported as unreadable, so the message must not quote its values. Any other error
is reported as a bug.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Raw

from runwake_schemas import Mark, Run, Schedule, Task
from runwake_watcher.decode.kubernetes_types import Metadata, Object

T = TypeVar("T", bound=Object)

UNKNOWN_PHASE = "unknown_phase"
"""The reason of a live run or task whose phase the engine's module does not know."""

Sieve = Callable[[Mapping[str, Raw]], Iterable[str]]
"""Gives the keys of those undecoded nodes that changed since the run was last read.

An engine may call it once to skip the rest; one that ignores it is slower, never wrong.
"""

SIDECARS = frozenset(
    {
        "cloud-sql-proxy",
        "cloudsql-proxy",
        "consul-dataplane",
        "daprd",
        "envoy",
        "envoy-sidecar",
        "gke-gcsfuse-sidecar",
        "istio-proxy",
        "kuma-sidecar",
        "linkerd-proxy",
        "vault-agent",
    }
)


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str

    @property
    def name(self) -> str:
        """As kubectl spells it: `pods`, `jobs.batch`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_path(self) -> str:
        return f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"

    def path(self, namespace: str | None) -> str:
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{self.api_path}{scope}/{self.plural}"


PODS = Resource("", "v1", "pods", "Pod")
CLAIMS = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
EVENTS = Resource("", "v1", "events", "Event")
NAMESPACES = Resource("", "v1", "namespaces", "Namespace")


def no_tasks(sieve: Sieve) -> Iterable[Task]:
    return ()


class Reading(NamedTuple):
    """An engine's view of one run object.

    The watcher adds what all objects share (owner, creation, deletion and, unless
    `labels_chosen`, labels) and masks and cuts text. Task ids, and the text in a mark, must pass
    through `safe_id` or `safe_text`.
    """

    run: Run
    tasks: Callable[[Sieve], Iterable[Task]] = no_tasks
    labels_chosen: bool = False


def any_container(name: str, failed: bool) -> bool:
    return True


def usual_main_containers(metadata: Metadata, names: Sequence[str]) -> Sequence[str]:
    """The default container, or `main`, or else all that are no well-known sidecar."""
    chosen = metadata.annotations.get("kubectl.kubernetes.io/default-container", "main")
    if chosen in names:
        return (chosen,)
    return [name for name in names if name not in SIDECARS] or names


@dataclass(frozen=True)
class Engine(Generic[T]):
    """A kind of run.

    `shape` names the fields to decode. `mark` reads a pod's task off its metadata, within the
    contract's limits. `main_containers` picks, from a pod's several containers, those whose
    exit is its outcome. An engine with no fixed shape sets `decode` to build one from JSON.
    `runs_services` says that its pods may have restartPolicy Always, where an exit ends nothing.
    `runs_steps` says that a pod's main containers may end one long after another. `awaits` says
    whether a container that outlives them is a hang, given whether they failed. `queues_pods` says
    that its pods are unschedulable until their turn. `through` are the kinds that stand between a
    run and its pods. `other_names` lists what else `read` may put in a run's `engine`.
    """

    name: str
    resource: Resource
    shape: type[T]
    read: Callable[[T], Reading]
    mark: Callable[[Metadata], Mark | None]
    main_containers: Callable[[Metadata, Sequence[str]], Sequence[str]] = usual_main_containers
    decode: Callable[[Raw], T] | None = None
    runs_services: bool = False
    runs_steps: bool = False
    awaits: Callable[[str, bool], bool] = any_container
    queues_pods: bool = False
    through: tuple[Resource, ...] = ()
    other_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scheduler(Generic[T]):
    """A kind of schedule. The watcher adds its creation and deletion, and cuts its text."""

    resource: Resource
    shape: type[T]
    read: Callable[[T], Schedule]


AnyEngine = Engine[Any]
AnyScheduler = Scheduler[Any]
