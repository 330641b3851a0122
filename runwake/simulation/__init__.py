"""Plays a kubelet and the workflow engines against a real API server that has neither.

    async with Cluster.connect(kubeconfig) as cluster:
        run = await ArgoRun.create(cluster, "default", "nightly", ["prepare", "train"])
        await run.play("prepare")
        await run.start("train")
        await run.delete()
        await run.drain()

The same objects can be built with no server from `runwake.simulation.objects`.
"""

from runwake.simulation.argo import ArgoRun
from runwake.simulation.cluster import ApiError, Cluster, eventually
from runwake.simulation.flyte import FlyteRun
from runwake.simulation.job import JobRun
from runwake.simulation.kubeflow import KubeflowV1Run, KubeflowV2Run
from runwake.simulation.kubelet import Pod, create_claim
from runwake.simulation.run import Run
from runwake.simulation.schedule import Schedule
from runwake.simulation.volcano import VolcanoRun

ENGINES: dict[str, type[Run]] = {
    "argo": ArgoRun,
    "kubeflow-v1": KubeflowV1Run,
    "kubeflow-v2": KubeflowV2Run,
    "flyte": FlyteRun,
    "volcano": VolcanoRun,
    "job": JobRun,
}

__all__ = [
    "ENGINES",
    "ApiError",
    "ArgoRun",
    "Cluster",
    "FlyteRun",
    "JobRun",
    "KubeflowV1Run",
    "KubeflowV2Run",
    "Pod",
    "Run",
    "Schedule",
    "VolcanoRun",
    "create_claim",
    "eventually",
]
