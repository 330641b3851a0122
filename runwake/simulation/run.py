"""The verbs that every engine's player has, so that one script can drive any of them."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

from runwake.simulation.cluster import Cluster, Propagation, now
from runwake.simulation.kubelet import Pod
from runwake.simulation.objects import pod_status, pods, schedules
from runwake.simulation.objects.meta import Object, difference, is_deleting, merged, name_of


@dataclass(frozen=True)
class PodOptions:
    placement: pods.Placement = "bound"
    claims: tuple[str, ...] = ()
    sidecars: tuple[str, ...] = ()
    patch: Object = field(default_factory=dict)


class Player:
    """The controller of one object. It sends only what it changed, so other edits survive."""

    subresource: ClassVar[str] = ""

    def __init__(self, cluster: Cluster, obj: Object) -> None:
        self.cluster = cluster
        self.object: Object = {"status": {}, **obj}
        self._written = self.object
        self.name = name_of(obj)
        self.namespace: str = obj["metadata"]["namespace"]
        self.uid: str = obj["metadata"]["uid"]
        self._writing = asyncio.Lock()

    async def apply(self, change: Callable[[Object], Object]) -> None:
        """Store `change(self.object)` in one write."""
        async with self._writing:
            self.object = change(self.object)
            outgoing = self._outgoing()
            if patch := difference(self._written, outgoing):
                await self.cluster.patch(self.object, patch, self.subresource)
            self._written = outgoing

    async def patch(self, patch: Object) -> None:
        await self.apply(lambda obj: merged(obj, patch))

    async def delete(self, propagation: Propagation = "Background") -> None:
        await self.cluster.delete(self.object, propagation)

    def _outgoing(self) -> Object:
        return self.object


class Run(Player, ABC):
    """One run: `create`, then `start` and `finish` each task, then `end` or `delete`.

    A task that fails with retries left stays open, and the next `start` is its next attempt.
    """

    def __init__(self, cluster: Cluster, obj: Object, tasks: Sequence[str], retries: int) -> None:
        super().__init__(cluster, obj)
        self.tasks = list(tasks)
        self.retries = retries
        self.pods: dict[str, Pod] = {}
        """Each task's newest pod."""
        self.outcomes: dict[str, bool] = {}
        """Whether each finished task succeeded."""
        self._failures = Counter[str]()
        self._every_pod: list[Pod] = []

    @classmethod
    async def create(
        cls,
        cluster: Cluster,
        namespace: str,
        name: str,
        tasks: Sequence[str] = ("main",),
        *,
        retries: int = 0,
        owner: Player | None = None,
        patch: Object | None = None,
    ) -> Self:
        """Submit a run, with `patch` merged into it, and let its engine take it up."""
        obj = merged(cls._build(namespace, name, tasks, retries), patch or {})
        if owner:
            obj = schedules.owned(obj, owner.object, now())
        run = cls(cluster, await cluster.create(obj), tasks, retries)
        await run._begin()
        return run

    async def launch(
        self,
        task: str,
        *,
        placement: pods.Placement = "bound",
        claims: Sequence[str] = (),
        sidecars: Sequence[str] = (),
        patch: Object | None = None,
    ) -> Pod:
        """The task's pending pod, which is created unless the engine has already made it."""
        options = PodOptions(placement, tuple(claims), tuple(sidecars), patch or {})
        if (pod := self.pods.get(task)) and await self._is_pending(pod):
            if options != PodOptions():
                raise ValueError(f"Pod {pod.name} already exists, so it cannot be given options.")
            return pod
        self.pods[task] = await self._next_pod(task, options)
        self.outcomes.pop(task, None)
        await self._launched(task)
        return self.pods[task]

    async def start(self, task: str) -> Pod:
        """Run the task's open pod, launching one if there is none."""
        pod = self.pods.get(task)
        if pod is None or pod_status.is_finished(pod.object):
            pod = await self.launch(task)
        await pod.run()
        await self._running(task)
        return pod

    async def finish(self, task: str, ok: bool = True) -> None:
        """End the task's pod, unless the script already has, and give the engine's verdict."""
        pod = self.pods[task]
        if not pod_status.is_finished(pod.object):
            await self._exit(pod, 0 if ok else 1)
        final = ok or self._failures[task] >= self.retries
        await self._judge(task, ok, final)
        if final:
            self.outcomes[task] = ok
        else:
            self._failures[task] += 1

    async def play(self, task: str, ok: bool = True) -> Pod:
        """One whole attempt."""
        pod = await self.start(task)
        await self.finish(task, ok)
        return pod

    async def end(self, ok: bool | None = None, message: str | None = None) -> None:
        """Finish the run; by default it succeeds unless a task has failed for good."""
        await self._conclude(all(self.outcomes.values()) if ok is None else ok, message)

    async def drain(self, code: int = 143) -> None:
        """After the run or its owner was deleted, shut down the pods as they are collected."""
        await asyncio.gather(*(pod.shut_down(code) for pod in self._every_pod))

    async def collect_pods(self) -> None:
        """Delete the finished pods, as an engine's clean-up does."""
        finished = [pod for pod in self._every_pod if pod_status.is_finished(pod.object)]
        await asyncio.gather(*(pod.remove() for pod in finished))

    async def _is_pending(self, pod: Pod) -> bool:
        if pod.object["status"]["phase"] != "Pending":
            return False
        current = await self.cluster.get(pod.object)
        return current is not None and not is_deleting(current)

    async def _create_pod(self, obj: Object, options: PodOptions) -> Pod:
        obj = pods.with_sidecars(pods.mounting(obj, options.claims), options.sidecars)
        pod = await Pod.create(self.cluster, merged(obj, options.patch), options.placement)
        self._every_pod.append(pod)
        return pod

    async def _exit(self, pod: Pod, code: int) -> None:
        await pod.exit(code)

    @staticmethod
    @abstractmethod
    def _build(namespace: str, name: str, tasks: Sequence[str], retries: int) -> Object: ...

    @abstractmethod
    async def _next_pod(self, task: str, options: PodOptions) -> Pod: ...

    async def _begin(self) -> None:
        """The engine has seen the run."""

    async def _launched(self, task: str) -> None:
        """The engine has created the task's pod."""

    async def _running(self, task: str) -> None:
        """The engine has seen that pod run."""

    async def _judge(self, task: str, ok: bool, final: bool) -> None:
        """The engine has seen it end, and will try again unless `final`."""

    @abstractmethod
    async def _conclude(self, ok: bool, message: str | None) -> None: ...
