"""A kind that runwake has never heard of, followed on the real API server by a mapping alone."""

import yaml

from runwake.local import custom_resource_definition
from tests.support.services import Pipeline
from tests.support.stack import unique_name
from tests.support.waiting import eventually

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def test_a_mapped_kind_is_followed_with_its_pods_as_tasks(stack, kube, tmp_path, request):
    group = f"{unique_name('mapped')}.example.com"
    api_version = f"{group}/v1"
    kube.create(DEFINITIONS, custom_resource_definition(api_version, "Backup", "backups"))
    request.addfinalizer(lambda: kube.delete(f"{DEFINITIONS}/backups.{group}"))
    eventually(lambda: kube.get(f"/apis/{api_version}/backups"))
    mapping = {
        "engine": "backup",
        "resource": {"apiVersion": api_version, "kind": "Backup", "plural": "backups"},
        "phase": "status.phase",
        "states": {"DiskFull": {"state": "failed", "reason": "disk_full"}},
        "pods": {"task": "metadata.labels.volume"},
    }
    file = tmp_path / "backup.yaml"
    file.write_text(yaml.safe_dump(mapping))

    with Pipeline(stack, watcher_args=["--mapping", str(file)]) as pipeline:
        backups = f"/apis/{api_version}/namespaces/{pipeline.namespace}/backups"
        pods = f"/api/v1/namespaces/{pipeline.namespace}/pods"
        identity = {"apiVersion": api_version, "kind": "Backup"}
        backup = identity | {"metadata": {"name": "nightly"}, "status": {"phase": "Thawing"}}
        uid = kube.create(backups, backup)["metadata"]["uid"]

        def rows(sql):
            return [tuple(row.values()) for row in pipeline.query(sql)]

        def run():
            return rows("SELECT state, reason, phase FROM runs")

        eventually(lambda: run() == [("running", "unknown_phase", "Thawing")])

        owner = identity | {"name": "nightly", "uid": uid, "controller": True}
        metadata = {"name": "copy", "labels": {"volume": "photos"}, "ownerReferences": [owner]}
        spec = {"restartPolicy": "Never", "containers": [{"name": "copy", "image": "copy"}]}
        kube.create(pods, {"metadata": metadata, "spec": spec})
        kube.patch(f"{pods}/copy/status", {"status": {"phase": "Succeeded"}})
        kube.patch(f"{backups}/nightly", {"status": {"phase": "DiskFull"}})

        eventually(lambda: run() == [("failed", "disk_full", "DiskFull")])
        eventually(lambda: rows("SELECT name, state FROM tasks") == [("photos", "succeeded")])
