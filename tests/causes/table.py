"""Collects the cases. A case is a function that fills a Plot, and what its run `r` must show."""

from typing import NamedTuple

from tests.support.plots import at

CASES = {}
MINUTE = 60


class Case(NamedTuple):
    """`says` must be in the explanation and `not_says` must not. `stuck` are its findings' causes
    two hours on, and `fields` are those of its view.
    """

    play: object
    state: str
    reason: str | None
    says: tuple[str, ...]
    not_says: tuple[str, ...]
    stuck: tuple[str, ...]
    fields: dict


def case(state, reason, *says, not_says=(), stuck=(), **fields):
    def register(play):
        CASES[play.__name__] = Case(play, state, reason, says, not_says, stuck, fields)
        return play

    return register


def job(plot, name="r", **fields):
    return plot.add("Job", name, status={"active": 1, "startTime": at(plot.now)}, **fields)


def replica(plot, run, name, *containers, **options):
    kind, index = name.split("-")
    labels = {"training.kubeflow.org/replica-type": kind}
    labels["training.kubeflow.org/replica-index"] = index
    return plot.pod(run, f"r-{name}", *containers, labels=labels, **options)


def workflow(plot, **fields):
    return plot.add("Workflow", "r", status={"phase": "Running", "startedAt": at(0)}, **fields)


def step(plot, run, name, *containers, **options):
    annotations = {"workflows.argoproj.io/node-id": name}
    node(plot, run, plot.now, name, "Running")
    return plot.pod(run, f"r-{name}", *containers, annotations=annotations, **options)


def node(plot, run, second, name, phase, **fields):
    body = {"id": name, "name": f"r[0].{name}", "displayName": name, "phase": phase}
    body |= {"boundaryID": "r", "finishedAt": at(second) if phase == "Failed" else None}
    root = {"id": "r", "name": "r", "type": "Steps", "templateName": "main"}
    plot.change(run, second, status={"nodes": {"r": root, name: body | fields}})


def fail_workflow(plot, run, second, message=None):
    plot.change(
        run, second, status={"phase": "Failed", "finishedAt": at(second), "message": message}
    )


def task_run(plot, name="r", owner=None, **labels):
    labels = {f"tekton.dev/{key}": value for key, value in labels.items()}
    run = plot.add("TaskRun", name, owner, labels=labels)
    plot.conclude(run, plot.now, "Succeeded", "Unknown", "Running")
    return run


def spark(plot, state="RUNNING"):
    status = {"applicationState": {"state": state}, "lastSubmissionAttemptTime": at(0)}
    return plot.add("SparkApplication", "r", status=status)


def ray(plot, deployment="Running"):
    run = plot.add("RayJob", "r", status={"jobDeploymentStatus": deployment})
    return run, plot.add("RayCluster", "r-cluster", run)
