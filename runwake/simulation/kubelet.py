"""Plays the kubelet of one pod. Each step is one write, and keeps what others wrote."""

from collections.abc import Callable
from typing import Self

from runwake.simulation.cluster import Cluster, eventually, now
from runwake.simulation.objects import pod_status, pods
from runwake.simulation.objects.meta import Object, is_deleting, name_of


async def create_claim(
    cluster: Cluster, namespace: str, name: str, *, bound: bool = True
) -> Object:
    await cluster.create(pods.volume(), exist_ok=True)
    claim = pods.claim(namespace, name, bound=bound)
    return await cluster.patch_status(await cluster.create(claim), claim["status"])


class Pod:
    def __init__(self, cluster: Cluster, pod: Object) -> None:
        self.cluster = cluster
        self.object = pod

    @classmethod
    async def create(
        cls, cluster: Cluster, pod: Object, placement: pods.Placement = "bound"
    ) -> Self:
        return cls(cluster, await cluster.create(pods.placed(pod, placement)))

    @property
    def name(self) -> str:
        return name_of(self.object)

    async def report(self, change: Callable[[Object], Object]) -> None:
        self.object = await self.cluster.update(self.object, change, "status")

    async def wait_until(self, condition: Callable[[Object], object]) -> None:
        self.object = await self.cluster.wait_until(self.object, condition)

    async def schedule(self) -> None:
        """Mark a bound pod as scheduled, bind a manual one, or wait for the real scheduler."""
        spec = self.object["spec"]
        if "nodeName" in spec:
            await self.report(lambda pod: pod_status.scheduled(pod, now()))
            return
        if spec["schedulerName"] != "default-scheduler":
            await self.cluster.bind(self.object, pods.NODE_NAME)
        await self.wait_until(lambda pod: "nodeName" in pod["spec"])

    async def unschedulable(self, message: str) -> None:
        await self.report(lambda pod: pod_status.unschedulable(pod, message, now()))

    async def wait_unschedulable(self) -> str:
        """The real scheduler's reason for leaving the pod where it is."""

        def refusals(pod: Object) -> list[str]:
            conditions = pod["status"].get("conditions", [])
            return [each["message"] for each in conditions if each.get("reason") == "Unschedulable"]

        await self.wait_until(refusals)
        return refusals(self.object)[0]

    async def start_init(self) -> None:
        await self.report(lambda pod: pod_status.init_running(pod, now()))

    async def finish_init(self) -> None:
        await self.report(lambda pod: pod_status.init_done(pod, now()))

    async def waiting(self, reason: str, message: str = "") -> None:
        await self.report(lambda pod: pod_status.waiting(pod, reason, message, now()))

    async def run(self, *, ready: bool = True) -> None:
        """Start the containers, skipping any steps before that, or change their readiness."""
        if "nodeName" not in self.object["spec"]:
            await self.schedule()
        await self.report(lambda pod: pod_status.running(pod, now(), ready=ready))

    async def exit(
        self, code: int = 0, *containers: str, reason: str | None = None, move_phase: bool = True
    ) -> None:
        """End the named containers, or all that are left."""
        await self.report(
            lambda pod: pod_status.exited(
                pod,
                code,
                now(),
                reason=reason,
                containers=containers or None,
                move_phase=move_phase,
            )
        )

    async def crash(self, code: int = 1, reason: str | None = None) -> None:
        """Count a restart and back off; `run` brings the containers back."""
        await self.report(lambda pod: pod_status.crashed(pod, code, now(), reason=reason))

    async def disrupt(self, reason: str = "PreemptionByScheduler") -> None:
        await self.report(lambda pod: pod_status.disrupted(pod, reason, now()))

    async def evict(self, message: str = "The node was low on resource: memory.") -> None:
        await self.report(lambda pod: pod_status.evicted(pod, message, now()))

    async def kill(self, code: int = 143) -> None:
        await self.report(lambda pod: pod_status.killed(pod, code, now()))

    async def delete(self, grace: int | None = None) -> None:
        """Ask for deletion. A bound pod with no outcome lingers until `shut_down`."""
        await self.cluster.delete(self.object, grace=grace)
        self.object = await self.cluster.get(self.object) or self.object

    async def shut_down(self, code: int = 143) -> None:
        """Once somebody deletes the pod, end its containers and send the closing delete."""

        async def is_asked_to_go() -> bool:
            current = await self.cluster.get(self.object)
            self.object = current or self.object
            return current is None or is_deleting(current)

        await eventually(is_asked_to_go, f"pod {self.name} to be deleted")
        lingering = self.object["metadata"].get("deletionGracePeriodSeconds")
        unfinished = lingering and not pod_status.is_finished(self.object)
        if unfinished and await self.cluster.get(self.object):
            await self.kill(code)
        await self.cluster.delete(self.object, grace=0)
        await self.cluster.wait_gone(self.object)

    async def remove(self, code: int = 143) -> None:
        """Delete the pod gracefully and see it gone."""
        await self.cluster.delete(self.object)
        await self.shut_down(code)
