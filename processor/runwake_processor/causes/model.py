"""A cause, and the piece of work that it points at."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import field

from runwake_processor.query.evidence import Evidence
from runwake_processor.query.views import Blocked, BriefCause, Pod, Run, Task
from runwake_processor.wording import BLOCKS
from runwake_schemas import OUTCOMES, Exit


class Cause(BriefCause):
    """`message` is the cluster's own words, and `notes` qualify the summary.

    `run_uid` is the run, or the descendant, that has the task or pod. `termination_message` is the
    part of `message` that the container wrote.
    """

    message: str | None = None
    run_uid: str | None = None
    run_name: str | None = None
    task_id: str | None = None
    task_name: str | None = None
    pod: str | None = None
    attempt: int | None = None
    node: str | None = None
    container: str | None = None
    exit_code: int | None = None
    termination_message: str | None = None
    notes: list[str] = field(default_factory=list)


class Work(NamedTuple):
    """A task with the pod that tells most about it, a pod of no task, or a run as a whole.

    `top` is the run that is being explained: `run` itself, or an ancestor.
    """

    top: Run
    run: Run
    task: Task | None = None
    pod: Pod | None = None

    @property
    def name(self) -> str:
        """As it stands inside a sentence."""
        run, task, is_nested = self.run, self.task, self.run is not self.top
        if task:
            says_run = not is_nested or run.name == task.name or run.name.endswith(f"-{task.name}")
            return f"task {task.name}" + ("" if says_run else f" of {run.name}")
        if self.pod:
            return f"pod {self.pod.name}"
        return f"{run.kind} {run.name}" if is_nested else "the run"

    @property
    def block(self) -> Blocked | None:
        """What holds it, or held it to the end."""
        pod, subject = self.pod, self.task or (None if self.pod else self.run)
        if pod and (pod.blocked or pod.last_block):
            return pod.blocked or pod.last_block
        if subject and subject.state not in OUTCOMES and subject.reason in BLOCKS:
            return (self.task and self.task.blocked) or Blocked(
                subject.reason, None, subject.message
            )
        return self.run.refusal if subject is self.run else None

    def cause(
        self,
        kind: str,
        reason: str | None,
        summary: str,
        *texts: str | None,
        end: Exit | None = None,
    ) -> Cause:
        """Of `texts`, the first that is there becomes the message."""
        task, pod, end = self.task, self.pod, end or Exit("")
        message, last_words = next(filter(None, texts), None), end.termination_message
        if last_words and last_words not in (message or ""):
            message = f"{message}\n{last_words}" if message else last_words
        return Cause(
            kind,
            reason,
            f"{summary[0].upper()}{summary[1:]}.",
            message,
            self.run.uid,
            self.run.name,
            task.id if task else None,
            task.name if task else None,
            pod.name if pod else None,
            pod.attempt if pod else None,
            pod.node if pod else None,
            end.container,
            end.code,
            last_words,
        )


def works_of(evidence: Evidence, top: Run) -> Iterator[Work]:
    """One run's own tasks and pods."""
    for task in evidence.tasks:
        yield Work(top, evidence.run, task, _telling_pod(task))
    for pod in evidence.unclaimed_pods:
        yield Work(top, evidence.run, None, pod)


def unfinished_works(evidence: Evidence, top: Run) -> Iterator[Work]:
    """The run and its descendants that have not succeeded, each after its tasks and pods."""
    if evidence.run.state != "succeeded":
        yield from works_of(evidence, top)
        for child in evidence.current_children:
            yield from unfinished_works(child, top)
        yield Work(top, evidence.run)


def _telling_pod(task: Task) -> Pod | None:
    """The newest, unless it was removed before anything could happen to it."""
    for pod in reversed(task.attempts):
        if pod.state != "terminated" or pod.started_at or pod.last_block or pod.crash:
            return pod
    return task.attempts[-1] if task.attempts else None
