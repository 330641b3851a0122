"""What the real API server accepts harms no other object, and lets no credential out."""

import pytest

from runwake.local import KubeClient
from runwake.simulation.objects import argo, meta, pods
from runwake_runtime.kubernetes.client import Kubernetes
from runwake_watcher.watch import requests
from tests.support.bodies import many
from tests.support.credentials import KEYS, PASSWORD
from tests.support.log import Log
from tests.support.services import Pipeline
from tests.support.waiting import eventually
from tests.support.workflows import Workflows


@pytest.fixture
def pipeline(stack):
    with Pipeline(stack) as running:
        yield running


def create_workflow(pipeline, name, status, **metadata):
    body = meta.merged(meta.WORKFLOW.named(pipeline.namespace, name), {"metadata": metadata})
    return pipeline.kube.create(Workflows(pipeline).path, body | {"spec": {}, "status": status})


def create_pod(pipeline, name, owner, annotations=None, /, **reference):
    body = pods.pod(owner, name, pods.spec([pods.container("main")]), {}, annotations or {})
    body["metadata"]["ownerReferences"][0] |= reference
    path = f"/api/v1/namespaces/{pipeline.namespace}/pods"
    pipeline.kube.create(path, body)
    return f"{path}/{name}"


def test_owner_references_of_any_length_stop_neither_a_watch_nor_a_list(pipeline):
    workflows, running = Workflows(pipeline), {"phase": "Running"}
    run = create_workflow(pipeline, "run", running)
    # An owner of a kind that does not exist, so that the garbage collector leaves these alone.
    owner = {"apiVersion": "example.com/v1", "kind": "Absent", "name": "owner", "uid": "1"}
    create_workflow(pipeline, "uid", running, ownerReferences=[owner | {"uid": "u" * 129}])
    create_workflow(pipeline, "name", running, ownerReferences=[owner | {"name": "n" * 257}])
    create_pod(pipeline, "long-uid", run, uid="u" * 129)
    create_pod(pipeline, "long-name", run, name="n" * 257)
    create_pod(pipeline, "plain", run)
    workflows.expect(run="running", uid="running", name="running")
    sql = "SELECT name FROM pods ORDER BY name"
    eventually(lambda: pipeline.query(sql) == [{"name": "long-name"}, {"name": "plain"}])

    with Pipeline(pipeline.stack, watcher_args=["--namespace", pipeline.namespace]) as later:
        Workflows(later).expect(run="running", uid="running", name="running")
    workflows.delete("uid")
    workflows.expect(run="running", uid="terminated/deleted", name="running")
    assert pipeline.query("SELECT cause FROM dead_letters") == []


def test_a_workflow_of_a_million_nodes_is_refused_and_others_go_on(pipeline):
    workflows = Workflows(pipeline)
    create_workflow(pipeline, "huge", many(1_000_000, {})["status"])
    workflows.create("small")
    workflows.expect(huge="pending/unreadable", small="running")
    [run] = pipeline.query("SELECT unreadable FROM runs WHERE name = 'huge'")
    assert "over the limit of 50,000 nodes" in run["unreadable"]
    assert pipeline.metrics("watcher")("process_resident_memory_bytes") < 400 * 2**20
    workflows.delete("huge")
    workflows.expect(huge="terminated/deleted", small="running")


def test_credentials_in_names_and_messages_reach_no_topic_table_or_log(pipeline):
    names = [f"run.load(0:postgres://app:{PASSWORD}{number}@db/orders)" for number in (1, 2)]
    nodes = {
        "waits": {"name": names[0], "phase": "Pending"},
        "fails": {"name": names[1], "phase": "Failed", "message": f"ran --token={PASSWORD} badly"},
    }
    status = {"phase": "Running", "nodes": nodes}
    run = create_workflow(pipeline, "run", status, labels={"by": KEYS["github"]})
    marks = {argo.PREFIX + "node-id": "waits", argo.PREFIX + "node-name": names[0]}
    path = create_pod(pipeline, "pod", run, marks)
    waiting = {"reason": "CreateContainerError", "message": f"exec: --token={PASSWORD} failed"}
    container = {"name": "main", "image": pods.IMAGE, "state": {"waiting": waiting}}
    pipeline.kube.patch(f"{path}/status", {"status": {"containerStatuses": [container]}})

    def tasks():
        sql = "SELECT name, coalesce(blocked_message, message) FROM tasks ORDER BY id"
        return [tuple(row.values()) for row in pipeline.query(sql)]

    name = "load(0:postgres://app:***@db/orders)"
    eventually(
        lambda: tasks() == [(name, "ran --token=*** badly"), (name, "exec: --token=*** failed")]
    )
    log = Log(pipeline)
    eventually(lambda: any(b"exec: --token" in each.value for each in log.records("changes")))
    records = [r for topic in ("events", "changes", "watcher-state") for r in log.records(topic)]
    tables = pipeline.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    everything = str(
        [
            [(record.key, record.value) for record in records],
            [pipeline.query(f"SELECT * FROM {table['tablename']}") for table in tables],
            pipeline.watcher.output(),
        ]
    )
    assert PASSWORD not in everything and KEYS["github"] not in everything


async def test_a_page_of_large_objects_after_small_ones_is_asked_for_again_in_parts(
    stack, namespace, monkeypatch
):
    monkeypatch.setattr(requests, "PAGE_BYTES_LIMIT", 100_000)
    kube, path = KubeClient(stack.kubeconfig), f"/api/v1/namespaces/{namespace}/configmaps"
    for number in range(50):
        text = "x" * 10_000 * (number >= 20)
        kube.create(path, {"metadata": {"name": f"c{number:02}"}, "data": {"text": text}})
    async with Kubernetes(stack.kubeconfig) as kubernetes:
        sizes = [len(page.items) async for page in requests.pages(kubernetes, path, None)]
    assert (sum(sizes), sizes[:2]) == (50, [20, 5])
