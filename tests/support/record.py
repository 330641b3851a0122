"""A simulated run as the API shows it."""

from tests.support.waiting import eventually_async


class Recorded:
    def __init__(self, pipeline, run):
        self._get = lambda suffix: pipeline.get(f"/api/v1/runs/{run.uid}{suffix}")

    def view(self):
        return self._get("")

    def tasks(self):
        return {task["name"]: task for task in self._get("/tasks")["items"]}

    def changes(self, task=None):
        """The history of one task, or of the run itself."""
        return [each for each in self._get("/history")["items"] if each["task_name"] == task]

    def states(self, task=None):
        return [change["state"] for change in self.changes(task)]

    async def reaches(self, state, **tasks):
        """Wait for the run's state and those of all its tasks, each as state or state/reason."""

        def shown(item, wanted):
            return f"{item['state']}/{item['reason']}" if "/" in wanted else item["state"]

        def check():
            found = {
                name.replace("-", "_"): shown(task, tasks.get(name.replace("-", "_"), ""))
                for name, task in self.tasks().items()
            }
            view = self.view()
            assert (shown(view, state), found) == (state, tasks), (
                view["state"],
                view["reason"],
                found,
            )
            return view

        return await eventually_async(check)

    async def attempts(self, task, *wanted):
        """Wait for a task's attempts, each as state/reason."""

        def check():
            attempts = self.tasks().get(task, {}).get("attempts", [])
            found = tuple(f"{each['state']}/{each['reason']}" for each in attempts)
            assert found == wanted, found
            return attempts

        return await eventually_async(check)

    async def pods_are_gone(self):
        await eventually_async(
            lambda: all(
                pod["deleted_at"] for task in self.tasks().values() for pod in task["attempts"]
            )
        )
