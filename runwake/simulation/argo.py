"""Plays the Argo Workflows controller for one DAG."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from runwake.simulation.cluster import Cluster, now
from runwake.simulation.kubelet import Pod, create_claim
from runwake.simulation.objects import argo, pod_status
from runwake.simulation.objects.meta import CLAIM, Object, merged
from runwake.simulation.run import PodOptions, Run


class ArgoRun(Run):
    def __init__(self, cluster: Cluster, obj: Object, tasks: Sequence[str], retries: int) -> None:
        super().__init__(cluster, obj, tasks, retries)
        self.storage: argo.NodeStorage = "plain"
        """How the nodes are held from the next write on."""
        self.outputs: dict[str, Mapping[str, str]] = {}
        """The parameters that each task outputs when it succeeds."""

    async def set_node(self, path: str, phase: str, **fields: Any) -> None:
        await self.apply(lambda workflow: argo.with_node(workflow, path, phase, now(), **fields))

    async def store_nodes(self, storage: argo.NodeStorage) -> None:
        self.storage = storage
        await self.patch({})

    async def skip(self, task: str, message: str = "when 'no == yes' evaluated false") -> None:
        fields = {"type": "Skipped", "templateName": self._template(task)["name"]}
        await self.set_node(self._task_path(task), "Skipped", message=message, **fields)

    async def cache_hit(self, task: str, outputs: Mapping[str, str] | None = None) -> None:
        """The task is served from the cache. A memoized node is born finished, with no pod."""
        template = self._template(task)
        await self.set_node(
            task,
            "Succeeded",
            templateName=template["name"],
            memoizationStatus={"hit": True, "key": task, "cacheName": "results"},
            outputs={"exitCode": "0", **argo.parameters(outputs or {}, template)},
        )
        self.outcomes[task] = True

    async def create_claim(self, task: str, suffix: str = "scratch") -> str:
        """Play a resource step that creates the claim `<run>-<suffix>` and outputs its name."""
        claim = f"{self.name}-{suffix}"
        self.outputs[task] = {await self._declare_claim_step(task, suffix): claim}
        await self.start(task)
        await create_claim(self.cluster, self.namespace, claim)
        await self.finish(task)
        return claim

    async def reuse_claim(self, task: str, claim: str, suffix: str = "scratch") -> None:
        """That same step is a cache hit: it creates nothing and names an earlier run's claim."""
        await self.cache_hit(task, {await self._declare_claim_step(task, suffix): claim})

    async def delete_claim(self, task: str, claim: str) -> None:
        """Play a step that deletes a claim, which lingers for as long as a pod names it."""
        template = argo.claim_template(task, "delete", "{{inputs.parameters.claim}}")
        await self.apply(lambda workflow: argo.with_template(workflow, template))
        await self.start(task)
        inputs = argo.parameters({"claim": claim})
        await self.set_node(self._pod_path(task), "Running", inputs=inputs)
        await self.cluster.delete(CLAIM.named(self.namespace, claim))
        await self.finish(task)

    async def suspend(self) -> None:
        await self.patch({"spec": {"suspend": True}})

    async def resume(self) -> None:
        await self.patch({"spec": {"suspend": None}})

    async def stop(self, strategy: Literal["Stop", "Terminate"] = "Stop") -> None:
        await self._shut_down({"shutdown": strategy}, f"Stopped with strategy '{strategy}'")

    async def retry(self) -> None:
        """Retry a failed run on the same uid. Its failed tasks can then be started again."""
        await self.apply(self._retried)
        for task in [task for task, ok in self.outcomes.items() if not ok]:
            prefix = argo.node_name(self.object, self._task_path(task))
            for pod in self._every_pod:
                node = pod.object["metadata"]["annotations"][argo.PREFIX + "node-name"]
                if node.partition("(")[0] == prefix:
                    await pod.remove()
            del self.outcomes[task], self.pods[task], self._failures[task]
        await self.apply(lambda workflow: argo.started(workflow, now()))

    def _retried(self, workflow: Object) -> Object:
        return argo.retried(workflow, now())

    async def _shut_down(self, request: Object, message: str | None) -> None:
        await self.patch({"spec": request})
        for task in [task for task in self.pods if task not in self.outcomes]:
            pod = self.pods[task]
            if not pod_status.is_finished(pod.object):
                await pod.kill()
            await self._judge(task, ok=False, final=True)
            self.outcomes[task] = False
        await self.end(False, message)

    async def _declare_claim_step(self, task: str, suffix: str) -> str:
        output = f"{task}-name"
        template = argo.claim_template(task, "create", "{{workflow.name}}-" + suffix, output)
        await self.apply(lambda workflow: argo.with_template(workflow, template))
        return output

    def _outgoing(self) -> Object:
        return argo.packed(self.object, self.storage)

    def _template(self, task: str) -> Object:
        return argo.template_of(self.object, task)

    def _task_path(self, task: str) -> str:
        return task

    def _pod_path(self, task: str) -> str:
        attempt = f"({self._failures[task]})" if self.retries else ""
        return self._task_path(task) + attempt

    @staticmethod
    def _build(namespace: str, name: str, tasks: Sequence[str], retries: int) -> Object:
        return argo.workflow(namespace, name, tasks, retries)

    async def _next_pod(self, task: str, options: PodOptions) -> Pod:
        pod = argo.pod(self.object, self._pod_path(task), self._template(task))
        return await self._create_pod(pod, options)

    async def _begin(self) -> None:
        await self.apply(lambda workflow: argo.started(workflow, now()))

    async def _launched(self, task: str) -> None:
        def change(workflow: Object) -> Object:
            fields: Object = {"templateName": self._template(task)["name"]}
            if self.retries:
                path = self._task_path(task)
                workflow = argo.with_node(workflow, path, "Running", now(), type="Retry", **fields)
                fields["nodeFlag"] = {"retried": True}
            return argo.with_node(workflow, self._pod_path(task), "Pending", now(), **fields)

        await self.apply(change)

    async def _running(self, task: str) -> None:
        host = self.pods[task].object["spec"]["nodeName"]
        await self.set_node(
            self._pod_path(task), "Running", hostNodeName=host, taskResultSynced=False
        )

    async def _exit(self, pod: Pod, code: int) -> None:
        await pod.exit(code, "main")
        if not pod_status.is_finished(pod.object):
            await pod.exit(0)

    async def _judge(self, task: str, ok: bool, final: bool) -> None:
        main = pod_status.container_states(self.pods[task].object)["main"].get("terminated", {})
        code, phase = main.get("exitCode", 1), "Succeeded" if ok else "Failed"
        values = argo.parameters(self.outputs.get(task, {}) if ok else {}, self._template(task))
        verdict: Object = {
            "outputs": {"exitCode": str(code), **values},
            "message": None if ok else f"main: {main.get('reason', 'Error')} (exit code {code})",
        }

        def change(workflow: Object) -> Object:
            synced = merged(verdict, {"taskResultSynced": True})
            workflow = argo.with_node(workflow, self._pod_path(task), phase, now(), **synced)
            if final:
                workflow = argo.with_node(workflow, self._task_path(task), phase, now(), **verdict)
            return workflow

        await self.apply(change)

    async def _conclude(self, ok: bool, message: str | None) -> None:
        phase = "Succeeded" if ok else "Failed"
        await self.apply(lambda workflow: argo.ended(workflow, phase, now(), message))
