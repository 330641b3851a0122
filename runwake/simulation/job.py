"""Plays only the kubelet for a batch Job: the real controller makes its pods and its status."""

from collections.abc import Sequence

from runwake.simulation.cluster import eventually
from runwake.simulation.kubelet import Pod
from runwake.simulation.objects import batch, pod_status
from runwake.simulation.objects.meta import POD, Object, is_deleting
from runwake.simulation.run import PodOptions, Run


class JobRun(Run):
    """Task number i is index i. The controller waits ten seconds or more before a retry."""

    async def suspend(self) -> None:
        await self.patch({"spec": {"suspend": True}})
        for pod in await self._discover():
            if not pod_status.is_finished(pod.object):
                await pod.shut_down()

    async def resume(self) -> None:
        await self.patch({"spec": {"suspend": False}})

    async def drain(self, code: int = 143) -> None:
        await self._discover()
        await super().drain(code)

    def _is_next(self, pod: Pod, index: str) -> bool:
        return (
            pod.object["metadata"].get("annotations", {}).get(batch.INDEX, index) == index
            and not (pod_status.is_finished(pod.object) or is_deleting(pod.object))
            and pod not in self.pods.values()
        )

    async def _discover(self) -> list[Pod]:
        """The Job's pods that exist now."""
        found = await self.cluster.list(POD, self.namespace, f"{batch.CONTROLLER_UID}={self.uid}")
        known = {pod.object["metadata"]["uid"]: pod for pod in self._every_pod}
        live = [known.setdefault(obj["metadata"]["uid"], Pod(self.cluster, obj)) for obj in found]
        self._every_pod = list(known.values())
        return live

    @staticmethod
    def _build(namespace: str, name: str, tasks: Sequence[str], retries: int) -> Object:
        return batch.job(namespace, name, tasks, retries)

    async def _next_pod(self, task: str, options: PodOptions) -> Pod:
        if options != PodOptions():
            raise ValueError("A Job's pods follow its template: pass `patch` to `create`.")
        index = str(self.tasks.index(task))

        async def find() -> Pod | None:
            return next((pod for pod in await self._discover() if self._is_next(pod, index)), None)

        return await eventually(find, f"a pod for task {task} of Job {self.name}")

    async def _begin(self) -> None:
        if not self.object["spec"].get("suspend"):
            for task in self.tasks[: self.object["spec"]["parallelism"]]:
                await self.launch(task)

    async def _conclude(self, ok: bool, message: str | None) -> None:
        """The controller ends the Job once every task has finished; wait for it to agree."""
        outcome = batch.outcome(await self.cluster.wait_until(self.object, batch.outcome))
        if (outcome == "Complete") != ok:
            raise ValueError(f"Job {self.name} ended as {outcome}: only its pods decide that.")
