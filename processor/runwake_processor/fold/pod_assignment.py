"""Which task each pod of a run belongs to. The answer depends on facts, never on their order."""

from collections import defaultdict
from dataclasses import dataclass, field

from runwake_processor.fold.attempts import Attempt, Attempts
from runwake_processor.fold.facts import TaskFacts
from runwake_processor.fold.tasks import TaskStatus

ONLY_TASK = "main"


@dataclass(slots=True, eq=False)
class TaskAggregate:
    """A task. It has no `facts` if only pods show it, and no `status` until it is derived."""

    id: str
    facts: TaskFacts | None = None
    attempts: Attempts = field(default_factory=Attempts)
    status: TaskStatus | None = None


class PodAssignment:
    def __init__(self) -> None:
        self.tasks: dict[str, TaskAggregate] = {}
        self.pods: dict[str, Attempt] = {}
        self._task_by_name: dict[str, str] = {}
        self._named: defaultdict[str, list[Attempt]] = defaultdict(list)

    def task(self, task_id: str) -> TaskAggregate:
        task = self.tasks.get(task_id)
        if task is None:
            task = self.tasks[task_id] = TaskAggregate(task_id)
        return task

    def index(self, attempt: Attempt) -> None:
        for name in attempt.names():
            if attempt not in self._named[name]:
                self._named[name].append(attempt)

    def assign_by_name(self, task_id: str, names: tuple[str, ...]) -> list[Attempt]:
        """Note the pods that a task names, and return those known ones that this may move."""
        affected: list[Attempt] = []
        for name in names:
            holder = self._task_by_name.get(name)
            if holder is None or task_id < holder:
                self._task_by_name[name] = task_id
                affected += self._named.get(name, ())
        return affected

    def place(self, attempt: Attempt, unmarked_pods: str) -> list[TaskAggregate]:
        """Move a pod to its task if it is elsewhere, and return the tasks that this changed."""
        return self._put(attempt, self._task_id(attempt, unmarked_pods))

    def expel(self, attempt: Attempt) -> list[TaskAggregate]:
        """Forget a pod, and return the task that this changed, if any."""
        del self.pods[attempt.facts.uid]
        for name in attempt.names():
            self._named[name].remove(attempt)
        return self._put(attempt, None)

    def _put(self, attempt: Attempt, task_id: str | None) -> list[TaskAggregate]:
        if task_id == attempt.task_id:
            return []
        changed = []
        if attempt.task_id is not None:
            changed.append(self.tasks[attempt.task_id])
            changed[0].attempts.remove(attempt)
        attempt.task_id, attempt.number = task_id, None
        attempt.repeat = attempt.rejected = False
        if task_id is not None:
            changed.append(self.task(task_id))
            changed[-1].attempts.add(attempt)
        return changed

    def _task_id(self, attempt: Attempt, unmarked_pods: str) -> str | None:
        for name in attempt.names():
            if name in self._task_by_name:
                return self._task_by_name[name]
        if attempt.mark.task_id is not None:
            return attempt.mark.task_id
        if unmarked_pods == "unclaimed":
            return None
        return ONLY_TASK if unmarked_pods == "one_task" else attempt.facts.uid


def task_name(task: TaskAggregate, run_name: str) -> str:
    if task.facts:
        return task.facts.view.name
    first = task.attempts.ordered[0]
    if first.mark.task_id is not None:
        return first.mark.task_name or task.id
    return run_name if task.id == ONLY_TASK else first.facts.name
