"""Plays Kubeflow Pipelines, whose runs are Argo Workflows with a cache and rules of their own."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from runwake.simulation.argo import ArgoRun
from runwake.simulation.kubelet import Pod, create_claim
from runwake.simulation.objects import argo, kubeflow
from runwake.simulation.objects.meta import CLAIM, Object, merged
from runwake.simulation.run import PodOptions


class _KubeflowRun(ArgoRun):
    """Has a new run id, unless created with `patch=kubeflow.identity(run_id, run_name)`."""

    @property
    def run_id(self) -> str:
        return str(self.object["metadata"]["labels"]["pipeline/runid"])

    async def stop(self, strategy: Literal["Stop", "Terminate"] = "Terminate") -> None:
        """Kubeflow has one way to stop a run, whatever the strategy: a deadline of zero."""
        await self._shut_down({"activeDeadlineSeconds": 0}, None)

    def _retried(self, workflow: Object) -> Object:
        retried = argo.retried(workflow, workflow["status"]["startedAt"])
        labels = {kubeflow.PERSISTED: None}
        return merged(retried, {"metadata": {"labels": labels}, "status": {"phase": "Running"}})

    async def _conclude(self, ok: bool, message: str | None) -> None:
        await super()._conclude(ok, message)
        await self.patch({"metadata": {"labels": {kubeflow.PERSISTED: "true"}}})


class KubeflowV1Run(_KubeflowRun):
    async def cache_hit(self, task: str, outputs: Mapping[str, str] | None = None) -> None:
        """The task gets a pod that only echoes, and only that pod shows the hit."""
        self.outputs[task] = outputs or {}
        await self.launch(task, patch=kubeflow.v1_cache_hit(self._template(task), outputs or {}))
        await self.play(task)

    @staticmethod
    def _build(namespace: str, name: str, tasks: Sequence[str], retries: int) -> Object:
        return _identified(argo.workflow(namespace, name, tasks, retries), name)

    async def _next_pod(self, task: str, options: PodOptions) -> Pod:
        miss = kubeflow.v1_cache_miss(self._template(task))
        patch = options.patch | merged(miss, {"metadata": options.patch.get("metadata", {})})
        return await super()._next_pod(task, replace(options, patch=patch))


class KubeflowV2Run(_KubeflowRun):
    """Drivers are played without being asked for; `pods` holds only the user's own pods."""

    async def skip(self, task: str, message: str = "when 'false != false' evaluated false") -> None:
        fields = {"type": "Skipped", "templateName": kubeflow.EXECUTOR, "message": message}
        await self.set_node(f"root.{task}", "Skipped", **fields)

    async def cache_hit(self, task: str, outputs: Mapping[str, str] | None = None) -> None:
        """The driver decides, and the executor is skipped. Outputs never reach Kubernetes."""
        await self._prepare(task, cached=True)
        await super().skip(task, "when 'true != true' evaluated false")
        await self.set_node(f"root.{task}", "Succeeded")
        self.outcomes[task] = True

    async def create_claim(self, task: str, suffix: str = "scratch") -> str:
        claim = f"{self.name}-{suffix}"
        await create_claim(self.cluster, self.namespace, claim)
        await self._claim_step(task, "createpvc", claim)
        return claim

    async def reuse_claim(self, task: str, claim: str, suffix: str = "scratch") -> None:
        """A cached createpvc looks like any other, but creates nothing."""
        await self._claim_step(task, "createpvc", claim)

    async def delete_claim(self, task: str, claim: str) -> None:
        await self.cluster.delete(CLAIM.named(self.namespace, claim))
        await self._claim_step(task, "deletepvc", claim)

    async def _claim_step(self, task: str, action: str, claim: str) -> None:
        inputs = kubeflow.driver_inputs(task, f"argostub/{action}", pvc_name=claim)
        await self._drive(f"root.{task}", kubeflow.DRIVER, inputs, kubeflow.driver_outputs())
        self.outcomes[task] = True

    async def _prepare(
        self, task: str, *, cached: bool = False, claims: Sequence[str] = ()
    ) -> None:
        if argo.node_id(self.object, f"root.{task}") in self.object["status"]["nodes"]:
            return
        outputs = kubeflow.driver_outputs(cached=cached, claims=claims)
        driver_inputs = kubeflow.driver_inputs(task)
        await self._drive(f"root.{task}-driver", kubeflow.DRIVER, driver_inputs, outputs)
        inputs = {"parameters": outputs["parameters"][:2]}
        await self.set_node(
            f"root.{task}", "Running", type="DAG", templateName=kubeflow.EXECUTOR, inputs=inputs
        )

    async def _drive(self, path: str, template: str, inputs: Object, outputs: Object) -> None:
        driver = argo.pod(self.object, path, argo.container_template(template))
        pod = await self._create_pod(driver, PodOptions())
        await self.set_node(path, "Pending", templateName=template, inputs=inputs)
        await pod.run()
        await pod.exit(0)
        await self.set_node(path, "Succeeded", outputs={"exitCode": "0", **outputs})

    @staticmethod
    def _build(namespace: str, name: str, tasks: Sequence[str], retries: int) -> Object:
        return _identified(kubeflow.v2_workflow(namespace, name, tasks, retries), name)

    def _template(self, task: str) -> Object:
        return argo.template_of(self.object, kubeflow.IMPLEMENTATION)

    def _task_path(self, task: str) -> str:
        return f"root.{task}.executor"

    async def _next_pod(self, task: str, options: PodOptions) -> Pod:
        await self._prepare(task, claims=options.claims)
        return await super()._next_pod(task, options)

    async def _begin(self) -> None:
        await super()._begin()
        inputs = argo.parameters({"driver-type": "ROOT_DAG"})
        outputs = argo.parameters({"execution-id": "1", "condition": "true"})
        await self._drive("root-driver", kubeflow.DAG_DRIVER, inputs, outputs)
        await self.set_node("root", "Running", type="DAG", templateName="root")

    async def _judge(self, task: str, ok: bool, final: bool) -> None:
        await super()._judge(task, ok, final)
        if final:
            await self.set_node(f"root.{task}", "Succeeded" if ok else "Failed")

    async def _conclude(self, ok: bool, message: str | None) -> None:
        await self.set_node("root", "Succeeded" if ok else "Failed")
        await super()._conclude(ok, message)


def _identified(workflow: Object, name: str) -> Object:
    return merged(workflow, kubeflow.identity(str(uuid.uuid4()), f"Run of {name}"))
