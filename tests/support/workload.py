"""A seeded workload with its own account of every hour, worked out without runwake's code."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import ceil
from random import Random

from tests.support.plots import Plot, at, ended, oom, running

HOUR, DAY = 3600, 86_400
SIZES = {
    "small": ({"cpu": "500m", "memory": "1Gi"}, {"cpu": 0.5, "memory": 2**30}),
    "gpu": ({"cpu": "4", "nvidia.com/gpu": "2"}, {"cpu": 4, "nvidia.com/gpu": 2}),
}
PIPELINES = {"etl": ("data", "small"), "score": ("ads", "small"), "train": ("vision", "gpu")}
NODES = ["n1", "n2", "n3", "n4", "bad"]
DISRUPTIONS = {"preempted": "PreemptionByScheduler", "evicted": "EvictionByEvictionAPI"}
SECRET = "s3cret-argument"


@dataclass
class Stay:
    """One pod on its node."""

    node: str
    since: int
    until: int
    requests: dict
    waste: str | None
    state: str
    is_retry: bool = False


@dataclass
class Entry:
    """One top run."""

    pipeline: str
    team: str
    created: int
    stays: list[Stay] = field(default_factory=list)
    finished: int = 0
    state: str = "succeeded"
    cause: str | None = None

    @property
    def last(self):
        return max(self.finished, *(stay.until for stay in self.stays))


class Workload:
    """Jobs, JobSets and Volcano jobs over `days`. In the last half, `train` takes twice as long."""

    def __init__(self, seed, runs=150, days=4):
        self.plot, self.entries, self._random = Plot(), [], Random(seed)
        self._middle = days * DAY // 2
        for created in sorted(self._random.randrange(days * DAY) for _ in range(runs)):
            self._add_run(created)

    def _add_run(self, created):
        random, plot = self._random, self.plot
        pipeline = random.choice(list(PIPELINES))
        entry = Entry(pipeline, PIPELINES[pipeline][0], created)
        self.entries.append(entry)
        plot.now, kind = created, random.choice(["Job", "Job", "JobSet", "VolcanoJob"])
        name, labels = f"{pipeline}-{len(self.entries)}", {"team": entry.team}
        top = job = plot.add(kind, name, labels=labels, metadata={"generateName": f"{pipeline}-"})
        if kind == "JobSet":
            job = plot.add("Job", f"{name}-0", top)
        fates = [
            random.choice(["failed", *DISRUPTIONS]) for _ in range(random.choice([0, 0, 1, 2]))
        ]
        last = random.choices(
            ["succeeded", "oom", "repeated", "deleted", "leaked"], [9, 2, 1, 1, 1]
        )[0]
        fates += ["succeeded", last] if last == "repeated" else [last]
        for fate in fates:
            pod = self._add_pod(entry, job, fate)
        entry.finished = plot.now
        if last == "oom":
            entry.state, entry.cause = "failed", "out_of_memory"
        elif last == "deleted":
            entry.state, entry.cause = "terminated", "deleted"
        for run in [job, top] if job is not top else [top]:
            self._end(run, entry)
        if last == "leaked":
            stay = entry.stays[-1]
            entry.stays.append(
                Stay(stay.node, stay.until, stay.until + HOUR, stay.requests, "leaked", "")
            )
            plot.delete(pod, stay.until + HOUR)

    def _add_pod(self, entry, job, fate):
        random, plot = self._random, self.plot
        written, requests = SIZES[PIPELINES[entry.pipeline][1]]
        node = "bad" if fate == "failed" else random.choice(NODES[:-1])
        since = plot.now + random.randrange(1, 120)
        slow = entry.pipeline == "train" and entry.created > self._middle
        until = since + random.randrange(2 * HOUR, 3 * HOUR) * (1 + slow)
        container = {"name": "main", "image": f"example.invalid/{entry.pipeline}:1"}
        container |= {"args": [SECRET], "env": [{"name": "A", "value": SECRET}]}
        spec = {"nodeName": node, "containers": [container | {"resources": {"requests": written}}]}
        name = f"{job['metadata']['name']}-{len(entry.stays)}"
        annotations = {"volcano.sh/task-spec": "work", "volcano.sh/task-index": "0"}
        pod = plot.pod(job, name, spec=spec, annotations=annotations, status={"startTime": None})
        plot.report(pod, since, "Running", running("main", since), startTime=at(since))
        state, waste = "succeeded", {"repeated": "repeated"}.get(fate)
        if fate in DISRUPTIONS or fate == "deleted":
            notice = {"type": "DisruptionTarget", "status": "True", "reason": DISRUPTIONS.get(fate)}
            plot.change(
                pod, until - 1, status={"conditions": [notice] if fate in DISRUPTIONS else []}
            )
            plot.kill(pod, until - 1, ended("main", 143, until))
            state, waste = "terminated", fate
        elif fate in ("failed", "oom"):
            plot.report(
                pod,
                until,
                "Failed",
                oom("main", until) if fate == "oom" else ended("main", 1, until),
            )
            state, waste = "failed", "failed"
        elif fate == "leaked":
            plot.report(pod, until, "Running", ended("main", 0, until), running("istio-proxy"))
        else:
            plot.report(pod, until, "Succeeded", ended("main", 0, until))
        is_retry = bool(entry.stays) and fate != "repeated"
        entry.stays.append(Stay(node, since, until, requests, waste, state, is_retry))
        return pod

    def _end(self, run, entry):
        failed = entry.state == "failed"
        if entry.state == "terminated":
            self.plot.delete(run, entry.finished)
        elif run["apiVersion"].startswith("batch.volcano"):
            state = {
                "phase": "Failed" if failed else "Completed",
                "lastTransitionTime": at(entry.finished),
            }
            self.plot.change(run, entry.finished, status={"state": state})
        else:
            done = "Completed" if run["kind"] == "JobSet" else "Complete"
            self.plot.conclude(run, entry.finished, "Failed" if failed else done)

    def account(self, key_of, since, until):
        """Figures by the key of each top run."""
        groups = defaultdict(list)
        for entry in self.entries:
            if entry.created < until and entry.last >= since:
                groups[key_of(entry)].append(entry)
        return {
            key: {
                "runs": len(entries),
                "outcomes": Counter(entry.state for entry in entries),
                "duration_seconds": _spread(entry.finished - entry.created for entry in entries),
                "queue_seconds": _spread(entry.stays[0].since - entry.created for entry in entries),
                "retries": sum(stay.is_retry for entry in entries for stay in entry.stays),
                "causes": Counter(entry.cause for entry in entries if entry.cause),
                "hours": hours_of(
                    [stay for entry in entries for stay in entry.stays], since, until
                ),
            }
            for key, entries in groups.items()
        }


def hours_of(stays, since, until):
    """By why they were wasted, or None, and resource."""
    hours = Counter()
    for stay in stays:
        seconds = min(stay.until, until) - max(stay.since, since)
        for resource, amount in stay.requests.items() if seconds > 0 else ():
            hours[stay.waste, resource] += amount * seconds / HOUR
    return hours


def _spread(values):
    values = sorted(values)
    return {f"p{rank}": values[ceil(len(values) * rank / 100) - 1] for rank in (50, 95)}
