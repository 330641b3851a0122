"""Plays Volcano's job controller for one Job. As there, every task has a pod from the start."""

from collections.abc import Iterable, Sequence

from runwake.simulation.cluster import now
from runwake.simulation.kubelet import Pod
from runwake.simulation.objects import pod_status, volcano
from runwake.simulation.objects.meta import Object
from runwake.simulation.run import PodOptions, Run


class VolcanoRun(Run):
    subresource = "status"

    async def repeat(self, task: str) -> Pod:
        """Somebody deletes the task's pod, and the controller makes another of the same name."""
        await self.pods[task].remove()
        return await self.launch(task)

    async def restart(self) -> None:
        """RestartJob: every pod is killed on purpose, and all the work is pending again."""
        await self._enter("Restarting", "version", "retryCount")
        await self._kill(list(self.pods))
        await self._begin()

    async def terminate(self) -> None:
        await self._wind_down("Terminating", "Terminated")

    async def suspend(self) -> None:
        """AbortJob, which keeps finished pods and can be resumed."""
        await self._wind_down("Aborting", "Aborted")

    async def resume(self) -> None:
        await self._enter("Restarting", "version", "retryCount")
        await self._begin()

    async def _wind_down(self, passing: str, final: str) -> None:
        await self._enter(passing, "version")
        await self._kill([t for t, p in self.pods.items() if not pod_status.is_finished(p.object)])
        await self._enter(final, "version")

    async def _kill(self, tasks: Iterable[str]) -> None:
        for task in tasks:
            pod = self.pods.pop(task)
            if await self.cluster.get(pod.object):
                pod.object = await self.cluster.patch(pod.object, volcano.OUT_OF_SYNC)
                await pod.remove()

    async def _enter(self, phase: str | None, *counters: str) -> None:
        """Count the pods, enter `phase` if one is given, and raise `counters`."""

        def change(job: Object) -> Object:
            job = volcano.counting(job, (pod.object for pod in self.pods.values()))
            return volcano.raised(volcano.in_phase(job, phase, now()) if phase else job, *counters)

        await self.apply(change)

    @staticmethod
    def _build(namespace: str, name: str, tasks: Sequence[str], retries: int) -> Object:
        return volcano.job(namespace, name, tasks, retries)

    async def _next_pod(self, task: str, options: PodOptions) -> Pod:
        return await self._create_pod(volcano.pod(self.object, task), options)

    async def _begin(self) -> None:
        await self._enter("Pending")
        for task in self.tasks:
            if task not in self.pods:
                await self.launch(task)

    async def _launched(self, task: str) -> None:
        await self._enter(None)

    async def _running(self, task: str) -> None:
        # Volcano waits for `minAvailable` pods; a script may run its tasks one by one.
        await self._enter("Running")

    async def _judge(self, task: str, ok: bool, final: bool) -> None:
        await self._enter(None)
        if not final:
            await self._enter("Restarting", "retryCount")
            await self._kill([task])
            await self._begin()

    async def _conclude(self, ok: bool, message: str | None) -> None:
        await self._enter("Completed" if ok else "Failed")
        await self.apply(lambda job: volcano.raised(volcano.counting(job, ()), "version"))
