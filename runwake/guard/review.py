"""An admission request, and what a guard has at hand to answer it."""

import asyncio
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from runwake.acting.acts import Acts, Target
from runwake.acting.objects import Document
from runwake.guard.notes import Notes
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_watcher.decode.kubernetes_types import Fields, Metadata
from runwake_watcher.engines.contract import PODS, Resource


class User(Fields, frozen=True):
    username: str = ""


class RequestedResource(Fields, frozen=True):
    group: str = ""
    version: str = ""
    resource: str = ""


class Request(Struct, rename="camel"):
    uid: str
    operation: str = ""
    resource: RequestedResource = RequestedResource()
    sub_resource: str = ""
    namespace: str = ""
    name: str = ""
    user_info: User = User()
    dry_run: bool = False
    object: Document | None = None
    old_object: Document | None = None
    options: Document | None = None

    @property
    def is_eviction(self) -> bool:
        return self.sub_resource == "eviction"

    @property
    def delete_options(self) -> Document:
        """An eviction has these in its body. A dry run asked for there is not in `dry_run`."""
        if self.is_eviction:
            return (self.object or {}).get("deleteOptions") or {}
        return self.options or {}

    @property
    def target_resource(self) -> Resource:
        return Resource(self.resource.group, self.resource.version, self.resource.resource, "")


@dataclass
class Context:
    """With no `namespaces`, the guard acts in all."""

    kubernetes: Kubernetes
    acts: Acts
    notes: Notes
    namespaces: Sequence[str]
    run_resources: Sequence[Resource]
    volcano_user: str
    after_answer: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    def start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        """For work that no request waits for, but a stop does. It replaces any of the same name."""

        def forget(done: asyncio.Task[None]) -> None:
            if self.after_answer.get(name) is done:
                del self.after_answer[name]

        if earlier := self.after_answer.get(name):
            earlier.cancel()
        self.after_answer[name] = asyncio.create_task(work)
        self.after_answer[name].add_done_callback(forget)


def pod_target(pod: Metadata, namespace: str) -> Target:
    """A pod that is being created has no uid yet, so its run's is used."""
    owner = pod.controller()
    run_uid = owner.uid if owner and owner.may_exist() else ""
    return Target(PODS.name, namespace, pod.name, run_uid and (pod.uid or run_uid), run_uid)
