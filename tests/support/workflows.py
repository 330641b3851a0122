"""Bare Workflows, for tests about the pipeline and not about an engine."""

from tests.support.waiting import eventually


def _path(namespace):
    return f"/apis/argoproj.io/v1alpha1/namespaces/{namespace}/workflows"


class Workflows:
    def __init__(self, pipeline, namespace=None, kube=None):
        self.pipeline = pipeline
        self.kube = kube or pipeline.kube
        self.path = _path(namespace or pipeline.namespace)

    def create(self, *names, labels=None):
        for name in names:
            node = {"id": "step", "name": f"{name}.step", "type": "Pod", "phase": "Running"}
            body = {
                "apiVersion": "argoproj.io/v1alpha1",
                "kind": "Workflow",
                "metadata": {"name": name, "labels": labels},
                "spec": {},
                "status": {"phase": "Running", "nodes": {"step": node}},
            }
            self.kube.create(self.path, body)

    def patch(self, name, patch):
        self.kube.patch(f"{self.path}/{name}", patch)

    def finish(self, name, phase="Succeeded"):
        done = {"phase": phase}
        self.patch(name, {"status": done | {"nodes": {"step": done}}})

    def delete(self, name):
        self.kube.delete(f"{self.path}/{name}")

    def states(self):
        rows = self.pipeline.query("SELECT name, concat_ws('/', state, reason) AS state FROM runs")
        return {row["name"]: row["state"] for row in rows}

    def expect(self, timeout=90, **states):
        """Wait until these are all the runs there are, each as "state" or "state/reason"."""

        def recorded():
            assert (found := self.states()) == states, found
            return True

        eventually(recorded, timeout=timeout)

    def history(self, name):
        rows = self.pipeline.query(
            "SELECT h.state FROM history h JOIN runs r ON r.uid = h.run_uid "
            "WHERE r.name = $1 AND h.subject = 'run' ORDER BY h.sequence",
            name,
        )
        return [row["state"] for row in rows]

    def gaps(self):
        rows = self.pipeline.query("SELECT reason FROM gaps WHERE resource LIKE 'workflows.%'")
        return {row["reason"] for row in rows}
