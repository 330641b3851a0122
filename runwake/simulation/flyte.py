"""Plays Flyte's propeller for one execution. A task's name is its node id."""

from collections.abc import Sequence
from typing import Any

from runwake.simulation.cluster import Propagation, now
from runwake.simulation.kubelet import Pod
from runwake.simulation.objects import flyte
from runwake.simulation.objects.flyte import NodePhase, Phase, TaskPhase
from runwake.simulation.objects.meta import Object
from runwake.simulation.run import PodOptions, Run


class FlyteRun(Run):
    async def set_node(self, node: str, phase: NodePhase, **fields: Any) -> None:
        await self.apply(lambda workflow: flyte.with_node(workflow, node, phase, now(), **fields))

    async def skip(self, task: str) -> None:
        await self.set_node(task, NodePhase.SKIPPED)

    async def delete(self, propagation: Propagation = "Background") -> None:
        """Deleting an unfinished execution aborts it, and only then releases its finalizer."""
        await super().delete(propagation)
        held = await self.cluster.get(self.object)
        if held and flyte.FINALIZER in held["metadata"].get("finalizers", []):
            await self.cluster.update(held, lambda obj: flyte.ended(obj, Phase.ABORTED, now()))

    @staticmethod
    def _build(namespace: str, name: str, tasks: Sequence[str], retries: int) -> Object:
        return flyte.workflow(namespace, name, tasks, retries)

    async def _next_pod(self, task: str, options: PodOptions) -> Pod:
        return await self._create_pod(flyte.pod(self.object, task, self._failures[task]), options)

    async def _begin(self) -> None:
        await self.apply(lambda workflow: flyte.started(workflow, now()))

    async def _launched(self, task: str) -> None:
        await self.set_node(
            task,
            NodePhase.RUNNING,
            message="running",
            attempts=self._failures[task] or None,
            TaskNodeStatus={"phase": TaskPhase.QUEUED.value},
        )

    async def _running(self, task: str) -> None:
        running = {"phase": TaskPhase.RUNNING.value}
        await self.set_node(task, NodePhase.RUNNING, TaskNodeStatus=running)

    async def _judge(self, task: str, ok: bool, final: bool) -> None:
        pod = self.pods[task]
        message = f"[{pod.name}] terminated with an error."
        if ok:
            await self.set_node(task, NodePhase.SUCCEEDED)
        elif final:
            error = flyte.error(message, "RetriesExhausted|Error")
            await self.set_node(task, NodePhase.FAILED, error=error)
        else:
            error = flyte.error(message)
            await self.set_node(task, NodePhase.RETRYABLE_FAILURE, error=error, message=message)
            await pod.remove()

    async def _conclude(self, ok: bool, message: str | None) -> None:
        phase = Phase.SUCCESS if ok else Phase.FAILED
        await self.apply(lambda workflow: flyte.ended(workflow, phase, now(), message))
