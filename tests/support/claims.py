"""Bare volume claims, and what the record answers about them."""

from tests.support.waiting import eventually


class Claims:
    def __init__(self, pipeline):
        self.pipeline = pipeline
        self.path = f"/api/v1/namespaces/{pipeline.namespace}/persistentvolumeclaims"

    def create(self, *names):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        for name in names:
            self.pipeline.kube.create(self.path, {"metadata": {"name": name}, "spec": spec})

    def delete(self, name):
        kube = self.pipeline.kube
        kube.delete(f"{self.path}/{name}")
        eventually(
            lambda: all(each["metadata"]["name"] != name for each in kube.get(self.path)["items"])
        )

    def answer(self, name):
        place = {"namespace": self.pipeline.namespace, "cluster": self.pipeline.cluster}
        return self.pipeline.get("/api/v1/volumes/check", name=name, **place)["answer"]

    def expect(self, **answers):
        """Wait for these answers. On the way there, none may be anything but `unknown`."""

        def answered():
            found = {name: self.answer(name) for name in answers}
            if wrong := {n: got for n, got in found.items() if got not in (answers[n], "unknown")}:
                raise RuntimeError(f"wrong answers: {wrong}")
            return found == answers

        eventually(answered, timeout=120)
