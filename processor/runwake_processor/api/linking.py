"""Fills the link templates for a run and its attempts."""

from collections.abc import Iterable

from runwake_processor.query.views import Pod, Run
from runwake_runtime.links import Link, Links


def run_links(links: Links, run: Run) -> list[Link]:
    return links.fill(run.engine, _values(run), run.created_at, run.finished_at)


def add_pod_links(links: Links, run: Run, pods: Iterable[Pod]) -> None:
    for pod in pods if links.templates else ():
        values = _values(run) | {"pod": pod.name, "pod_uid": pod.uid, "node": pod.node}
        since = min(pod.created_at, pod.admitted_at or pod.created_at)
        pod.links = links.fill(run.engine, values, since, pod.finished_at)


def _values(run: Run) -> dict[str, str | None]:
    return {
        "cluster": run.cluster,
        "namespace": run.namespace,
        "run": run.name,
        "run_uid": run.uid,
        "engine_run_id": run.engine_run_id,
        "pipeline": run.pipeline,
    }
