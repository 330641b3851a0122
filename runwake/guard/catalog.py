"""Each guard: which requests it is sent, which rights it needs, and what answers."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from runwake.acting.objects import Document, JsonPatch
from runwake.guard import deletions, heartbeats, kubeflow_cache, stand_ins, volcano_repeats
from runwake.guard.kubeflow_steps import CACHE_ENABLED
from runwake.guard.review import Context, Request
from runwake_runtime.errors import UserError
from runwake_watcher.engines import built_in_engines, built_in_schedulers, volcano
from runwake_watcher.engines.argo.workflows import ENGINE as ARGO
from runwake_watcher.engines.contract import CLAIMS, NAMESPACES, PODS, Resource
from runwake_watcher.engines.kubeflow.marks import V2_COMPONENT
from runwake_watcher.engines.kubeflow.scheduled_workflows import SCHEDULER
from runwake_watcher.engines.volcano import STAND_IN
from runwake_watcher.mappings import load_engines

POD_STATUS = Resource("", "v1", "pods/status", "Pod")
EVICTIONS = Resource("", "v1", "pods/eviction", "Eviction")
SCHEDULE_STATUS = Resource("kubeflow.org", "v1beta1", "scheduledworkflows/status", "")
NOTE_VERBS = ("get", "list", "create", "patch", "delete")
FIRST_REQUEST = "!has(oldObject.metadata.deletionTimestamp)"


class Hook(NamedTuple):
    """`label` is a key, with or without `=value`. `condition` is in CEL."""

    name: str
    operation: str
    resources: Sequence[Resource]
    label: str = ""
    condition: str = ""
    mutates: bool = False


Rights = Sequence[tuple[Resource, tuple[str, ...]]]


@dataclass(frozen=True)
class Guard:
    name: str
    review: Callable[[Context, Request], Awaitable[JsonPatch | None]]
    hooks: Sequence[Hook]
    rights: Rights = ()
    keeps_notes: bool = False


def run_resources(mappings: Sequence[Path] = ()) -> list[Resource]:
    return [each.resource for each in (*built_in_engines(), *load_engines(mappings))]


def all_guards(runs: Sequence[Resource]) -> list[Guard]:
    return [_volcano_repeats(), _kubeflow_cache(), _heartbeats(), _deletions(runs)]


def chosen_guards(names: Sequence[str], runs: Sequence[Resource]) -> list[Guard]:
    guards = {guard.name: guard for guard in all_guards(runs)}
    unknown = [name for name in names if name not in guards]
    if unknown or not names:
        fault = f"there is no guard {unknown[0]!r}" if unknown else "no guard is enabled"
        raise UserError(f"{fault}; give --enable some of {', '.join(guards)}")
    return [guard for name, guard in guards.items() if name in names]


def _volcano_repeats() -> Guard:
    job_name = "volcano.sh/job-name"
    done = f"oldObject.status.phase == 'Succeeded' || '{STAND_IN}' in oldObject.metadata.labels"
    hooks = [
        Hook("create", "CREATE", [PODS], job_name, mutates=True),
        Hook("delete", "DELETE", [PODS], job_name, f"{FIRST_REQUEST} && ({done})"),
        # An eviction carries no pod, so only its name can tell: Volcano's end in a number.
        Hook("evict", "CREATE", [EVICTIONS], condition="request.name.matches('-[0-9]+$')"),
    ]
    rights = [
        (PODS, ("get", "list", "watch", "patch")),
        (POD_STATUS, ("patch",)),
        (volcano.ENGINE.resource, ("get",)),
    ]
    return Guard(stand_ins.NAME, volcano_repeats.review, hooks, rights, keeps_notes=True)


def _kubeflow_cache() -> Guard:
    is_driver = "object.spec.containers.exists(c, has(c.args) && 'CONTAINER' in c.args)"
    hooks = [
        Hook("v1", "CREATE", [PODS], f"{CACHE_ENABLED}=true", mutates=True),
        Hook("v2", "CREATE", [PODS], f"{V2_COMPONENT}=true", is_driver, mutates=True),
    ]
    rights = [(ARGO.resource, ("get", "patch")), (CLAIMS, ("get",)), (PODS, ("create",))]
    return Guard(kubeflow_cache.NAME, kubeflow_cache.review, hooks, rights, keeps_notes=True)


def _heartbeats() -> Guard:
    resources = [SCHEDULER.resource, SCHEDULE_STATUS]
    same_spec = "object.spec == oldObject.spec"
    hook = Hook("update", "UPDATE", resources, condition=same_spec, mutates=True)
    return Guard(heartbeats.NAME, heartbeats.review, [hook])


def _deletions(runs: Sequence[Resource]) -> Guard:
    owners = [*runs, *(each.resource for each in built_in_schedulers()), NAMESPACES]
    kinds = json.dumps(sorted({each.kind for each in runs}))
    # These only follow the deletion of a run or a namespace, whose own request is recorded.
    followers = [
        deletions.CONTROLLERS + name
        for name in ("generic-garbage-collector", "namespace-controller")
    ]
    of_a_run = (
        f"{FIRST_REQUEST} && !(request.userInfo.username in {json.dumps(followers)})"
        " && has(oldObject.metadata.ownerReferences)"
        f" && oldObject.metadata.ownerReferences.exists(each, each.kind in {kinds})"
    )
    hooks = [
        Hook("runs", "DELETE", owners, condition=FIRST_REQUEST),
        Hook("pods", "DELETE", [PODS], condition=of_a_run),
        Hook("evictions", "CREATE", [EVICTIONS]),
    ]
    return Guard(
        deletions.NAME, deletions.review, hooks, [(each, ("get",)) for each in (PODS, *owners)]
    )


def as_rule(resource: Resource, **more: Sequence[str]) -> Document:
    """As both a role and a webhook name a resource."""
    lists = {key: list(values) for key, values in more.items()}
    return {"apiGroups": [resource.group], "resources": [resource.plural], **lists}
