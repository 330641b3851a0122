"""What the workload did, and when. Nothing here is read from runwake or worked out by its code."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

PODS = "pods"
RESOURCES = {
    "argo": "workflows.argoproj.io",
    "kubeflow-v1": "workflows.argoproj.io",
    "kubeflow-v2": "workflows.argoproj.io",
    "flyte": "flyteworkflows.flyte.lyft.com",
    "volcano": "jobs.batch.volcano.sh",
    "job": "jobs.batch",
}
# These engines make every pod at once, and their objects say nothing about single tasks.
POD_LED = ("volcano", "job")


@dataclass
class Span:
    """Something happened between these two moments."""

    start: float
    end: float = inf


@contextmanager
def timed() -> Iterator[Span]:
    span = Span(time.time())
    yield span
    span.end = time.time()


@dataclass
class PodAccount:
    uid: str
    created: Span
    started: Span | None = None
    exited: Span | None = None
    gone: Span | None = None


@dataclass
class TaskAccount:
    """`judged` is when the engine gave its final verdict. Every pod but the last has failed."""

    state: str = "pending"
    pods: list[PodAccount] = field(default_factory=list)
    judged: Span | None = None


@dataclass
class RunAccount:
    uid: str
    name: str
    engine: str
    created: Span
    state: str = "running"
    ended: Span | None = None
    deleted: Span | None = None
    tasks: dict[str, TaskAccount] = field(default_factory=dict)

    @property
    def resource(self) -> str:
        return RESOURCES[self.engine]

    def __str__(self) -> str:
        return f"{self.engine} run {self.name} ({self.uid})"
