"""A watcher that may not read kube-system tells a rotated CA from another cluster."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from runwake.local.certificates import certificate
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_schemas import CLUSTER_REPLACED, RollCallEvent, RunEvent
from runwake_watcher.publish.inventory import Header
from runwake_watcher.watch.cluster_identity import read_identity
from tests.support.access import RBAC, account
from tests.support.log import Log
from tests.support.services import Pipeline
from tests.support.waiting import eventually
from tests.support.workflows import Workflows


class Access:
    """A kubeconfig with rights in one namespace, for a service account or for a person."""

    def __init__(self, stack, kube, namespace, folder, person):
        self.config = json.loads(stack.kubeconfig.read_text())
        self.path, self.folder = folder / "config", folder
        subject = {"kind": "User", "name": "alice"}
        if person:
            self.config["users"][0]["user"] |= {"as": "alice", "as-uid": "same-everywhere"}
        else:
            own = account(kube, namespace)
            self.config["users"][0]["user"] = {"token": own.token}
            subject = {"kind": "ServiceAccount", "name": own.name, "namespace": namespace}
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [subject],
        }
        kube.create(
            f"{RBAC}/namespaces/{namespace}/rolebindings",
            {"metadata": {"generateName": "a"}} | binding,
        )
        self.path.write_text(json.dumps(self.config))

    def rotate(self):
        """As in every step of a rotation, the bundle is no longer the same."""
        cluster, bundle = self.config["clusters"][0]["cluster"], self.folder / "bundle"
        old = Path(cluster["certificate-authority"]).read_text()
        bundle.write_text(certificate(self.folder, "next").file.read_text() + old)
        cluster["certificate-authority"] = str(bundle)
        self.path.write_text(json.dumps(self.config))

    async def identity(self):
        async with Kubernetes(self.path) as kubernetes:
            return await read_identity(kubernetes)


@pytest.mark.parametrize("person", [False, True], ids=["service account", "person"])
async def test_only_its_own_service_account_vouches_for_a_new_ca(
    stack, kube, namespace, tmp_path, person
):
    access, header = Access(stack, kube, namespace, tmp_path, person), Header()
    (await access.identity()).note_in(header)
    access.rotate()
    found = await access.identity()

    assert found.uid is None and found.authority != header.cluster_ca
    assert found.matches(header) is not person
    assert not found.matches(replace(header, account_uid="another cluster's"))


def test_the_record_goes_on_until_neither_the_ca_nor_any_object_is_known(stack, kube, tmp_path):
    with Pipeline(stack, watcher_args=["--no-leader-election"], start=False) as pipeline:
        access = Access(stack, kube, pipeline.namespace, tmp_path, person=True)
        pipeline.watcher.args += ["--kubeconfig", str(access.path)]
        pipeline.start()
        workflows = Workflows(pipeline)
        workflows.create("stays", "goes")
        workflows.expect(stays="running", goes="running")
        [first] = {each.clusterid for each in Log(pipeline).events(RunEvent)} - {None}

        pipeline.watcher.stop()
        access.rotate()
        workflows.delete("goes")
        # The watcher must then call the roll, and the record knows `goes` by the former CA.
        pipeline.processor.stop()
        Log(pipeline).recreate()
        pipeline.processor.args.append("--accept-log-loss")
        pipeline.start()
        eventually(lambda: workflows.states()["goes"].startswith("terminated"))
        [*_, call] = eventually(lambda: Log(pipeline).events(RollCallEvent))
        assert len(call.data.cluster_ids) == 2 and first in call.data.cluster_ids
        assert workflows.history("stays") == ["running"]
        assert CLUSTER_REPLACED not in workflows.gaps()

        pipeline.watcher.stop()
        access.rotate()
        workflows.delete("stays")
        workflows.create("stranger")
        pipeline.watcher.start()
        eventually(lambda: CLUSTER_REPLACED in workflows.gaps())
        eventually(lambda: workflows.states()["stays"].startswith("untracked"))
