"""One object harms only itself: it is read or refused, within bounds of memory and time."""

import json
import tracemalloc
from dataclasses import replace
from itertools import count

import pytest
from structlog.processors import format_exc_info
from structlog.testing import capture_logs

from runwake.simulation.objects import argo, batch, kubeflow, meta
from runwake_runtime.bugs import BUGS
from runwake_schemas import PodEvent, RunEvent, TaskEvent
from runwake_watcher.decode.decoder import decode_page
from runwake_watcher.engines import job
from runwake_watcher.publish.inventory import UNSENT
from runwake_watcher.publish.run_diffing import RunDiffer
from tests.fuzz.judging import judge
from tests.support.argo import id_of, node
from tests.support.bodies import compressed, flyte, many, pod_of, stored, workflow
from tests.support.caps import capped
from tests.support.offline import OfflineWatcher

MB = 1_000_000
VALUES = "over the limit of 4,000,000 JSON values"


def as_kubeflow(body):
    return meta.merged(body, kubeflow.identity("id", "name"))


def array(items, **columns):
    zeros = {"BitSet": [0] * (items // 32 + 1), "count": items, "item": 1}
    return {"phase": 2, "arrayNodeStatus": {"subphase": zeros, **columns}}


def copies(total, body):
    return {f"n{number}": body for number in range(total)}


def outputs(total):
    return {"parameters": [{"name": "a-name", "value": "a"}] * total}


def claim_steps(total, template):
    step = {"phase": "Succeeded", "templateName": "t", "outputs": outputs(1)}
    return many(total, step) | {"spec": {"templates": [{"name": "t", **template}]}}


REFUSED = {
    "a million empty nodes": (lambda: many(MB, {}), "over the limit of 50,000 nodes"),
    "too many plain nodes": (lambda: workflow(copies(50_001, {})), "limit of 50,000 nodes"),
    "huge ids": (lambda: many(1000, {}, "🙂" + "x" * 100_000), "512 characters for a node's id"),
    "one huge string": (
        lambda: compressed(['{"a":{"message":"🙂', *['\\"' * (MB // 2)] * 120, '"}}']),
        "over the limit of 4 MiB for one string",
    ),
    "many large strings": (lambda: many(120, {"message": "🙂" + "x" * MB}), VALUES),
    "a huge output": (
        lambda: compressed(
            [
                '{"a":{"phase":"Succeeded","outputs":{"parameters":[{"value":[',
                *["{}," * (MB // 3) + '"",'] * 100,
                "{}]}]}}}",
            ]
        ),
        VALUES,
    ),
    "long lists of children": (
        lambda: many(2000, {"type": "Retry", "children": ["root"] * 5000}),
        VALUES,
    ),
    "retries that share their attempts": (
        lambda: many(
            20_000,
            {"type": "Retry", "name": "run.a"},
            **{id_of(f".a({n})"): {"name": f"run.a({n})"} for n in range(20_000)},
        ),
        VALUES,
    ),
    "a long name that every node inherits": (
        lambda: many(40_000, {"boundaryID": "big"}, big={"name": "x" * MB}),
        VALUES,
    ),
    "names of many steps": (lambda: many(100, {"name": "[." * (MB // 2)}), VALUES),
    "names full of secrets": (lambda: many(40_000, {"name": "token=# " * 80}), VALUES),
    "executors that share a wrapper": (
        lambda: as_kubeflow(
            many(
                20_000,
                {"templateName": kubeflow.IMPLEMENTATION, "boundaryID": "big"},
                big={"type": "Retry", "templateName": kubeflow.EXECUTOR, "children": ["x"] * 10**5},
            )
        ),
        VALUES,
    ),
    "a long manifest for every step": (
        lambda: claim_steps(40_000, {"resource": {"manifest": "kind: a\n" * 100_000}}),
        VALUES,
    ),
    "many declared outputs for every step": (
        lambda: claim_steps(40_000, {"outputs": {"parameters": [{}] * 300_000}}),
        VALUES,
    ),
    "long messages": (
        lambda: many(40_000, {"phase": "Failed", "message": "\0" * 400}),
        "over the limit of 32 MiB of task events",
    ),
    "a huge array": (lambda: flyte({"n0": array(15 * MB)}), "over the limit of 100,000 tasks"),
    "array items with many attempts": (
        lambda: flyte(
            {"n0": array(90_000, subattempts={"BitSet": [-1] * 20_000, "count": MB, "item": 7})}
        ),
        VALUES,
    ),
    "a long path that every item inherits": (lambda: flyte({"x" * MB: array(90_000)}), VALUES),
    "a large branch above every node": (
        lambda: flyte(
            copies(20_000, {"parentNode": "big", "TaskNodeStatus": {}})
            | {"big": {"subNodeStatus": copies(50_000, None)}}
        ),
        VALUES,
    ),
    "a large subworkflow for every node": (
        lambda: flyte(
            copies(8000, {"subNodeStatus": {"a": {}}}),
            spec={"nodes": copies(8000, {"workflow": {"subWorkflowRef": "big"}})},
            subWorkflows={"big": {"nodes": copies(50_000, {})}},
        ),
        VALUES,
    ),
    "a mapped kind of many values": (
        lambda: stored(
            meta.Kind("jobset.x-k8s.io/v1alpha2", "JobSet"),
            status={"replicatedJobsStatus": [{}] * 450_000},
        ),
        "over the limit of 200,000 JSON values",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_object_past_a_limit_is_refused_whole_and_the_limit_is_named(case):
    build, cause = REFUSED[case]
    body = build()
    with capped():
        [event] = OfflineWatcher().see("ADDED", body)
    assert cause in event.data.unreadable


def test_work_that_no_count_shows_is_stopped_by_the_clock(monkeypatch):
    monkeypatch.setattr("runwake_watcher.publish.task_diffing.thread_time", count(1).__next__)
    [event] = OfflineWatcher().see("ADDED", many(1000, {}))
    assert "over the limit of 5 s of CPU time" in event.data.unreadable


def test_too_many_nodes_are_refused_before_they_take_memory():
    body, watcher = many(MB, {}), OfflineWatcher()
    tracemalloc.start()
    try:
        with capped():
            watcher.see("ADDED", body)
        assert tracemalloc.get_traced_memory()[1] < 50 * MB
    finally:
        tracemalloc.stop()


AWKWARD = {
    "a large boundary for every node": lambda: many(
        10_000, {"boundaryID": "big"}, big={"type": "DAG", "children": ["x"] * 2 * MB}
    ),
    "many outputs": lambda: workflow(node(".a", "Succeeded", outputs=outputs(40_000))),
    "a manifest of aliases": lambda: claim_steps(
        1,
        {"resource": {"manifest": "".join(f"a{n}: &{n} [*{n - 1},*{n - 1}]\n" for n in range(99))}},
    ),
    "a name of brackets": lambda: workflow(node("." + "(" * MB + "[" + "1" * 100_000)),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_an_awkward_object_within_the_limits_is_read(case):
    body = AWKWARD[case]()
    with capped():
        *tasks, run = OfflineWatcher().see("ADDED", body)
    assert tasks and run.data.unreadable is None


def test_the_largest_real_workflows_are_within_the_limits():
    nodes = {}
    for number in range(16_666):
        path = f".process-partitions.shard({number}:s3://lake/raw/2027/02/{number:032}.parquet)"
        attempts = [f"{path}(0)", f"{path}(1)"]
        result = {"parameters": [{"name": "rows", "value": "1200"}] * 3, "exitCode": "0"}
        nodes |= node(path, "Succeeded", "Retry", attempts, outputs=result)
        nodes |= node(attempts[0], "Failed", message="Error (exit code 1): " + "trace " * 300)
        nodes |= node(attempts[1], "Succeeded", outputs=result)
    *tasks, run = OfflineWatcher().see("ADDED", compressed([json.dumps(nodes)]))
    assert (run.data.unreadable, len(tasks)) == (None, 16_666)


def test_tasks_add_up_to_their_limit_over_versions():
    watcher = OfflineWatcher()
    assert len(watcher.records("ADDED", flyte({"n0": array(60_000)}))) == 60_001
    [event] = watcher.see("MODIFIED", flyte({"n1": array(60_000)}))
    assert "over the limit of 100,000 tasks" in event.data.unreadable


def test_tasks_that_were_due_again_are_sent_once_the_run_is_readable():
    watcher, body = OfflineWatcher(), workflow(node(".a"))
    watcher.see("ADDED", body)
    watcher.differs["argoproj.io", "Workflow"].entries["u"].fingerprint = UNSENT
    watcher.see("MODIFIED", workflow("damaged"))
    assert [type(event) for event in watcher.see("MODIFIED", body)] == [TaskEvent, RunEvent]


def test_a_pod_of_very_many_containers_is_read():
    containers = [{"name": f"c{number}", "state": {"running": {}}} for number in range(90_000)]
    run = stored(meta.JOB)
    with capped():
        _, event = judge(run, pod_of(run, status={"containerStatuses": containers}))
    assert event.data.stage == "started"


def _unscheduled(text):
    held = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": text}
    return pod_of(stored(meta.JOB), status={"conditions": [held]})


LONG_TEXTS = {
    "a scheduler's message": _unscheduled,
    "a job's index": lambda text: pod_of(
        stored(meta.JOB), metadata={"annotations": {batch.PREFIX + "job-completion-index": text}}
    ),
    "a node's name": lambda text: pod_of(
        workflow(), metadata={"annotations": {argo.PREFIX + "node-name": text}}
    ),
    "a Flyte node's id": lambda text: flyte({text: {"message": text[:2]}}),
}


@pytest.mark.parametrize("case", LONG_TEXTS)
def test_the_long_texts_of_earlier_versions_are_not_kept(case):
    watcher = OfflineWatcher()
    tracemalloc.start()
    try:
        for version in range(40):
            watcher.records("MODIFIED", LONG_TEXTS[case](f"{version}" + "x" * 200_000))
        assert tracemalloc.get_traced_memory()[0] < 2 * MB
    finally:
        tracemalloc.stop()


def owned(body, **reference):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "j", "controller": True}
    return meta.merged(body, {"metadata": {"ownerReferences": [owner | reference]}})


@pytest.mark.parametrize("kind", [meta.WORKFLOW, meta.CLAIM], ids=lambda kind: kind.name)
def test_an_owner_is_cut_to_size_and_one_that_cannot_exist_is_left_out(kind):
    [long] = judge(owned(stored(kind), name="n" * 257, kind="k" * MB))
    assert (len(long.data.owner.name), len(long.data.owner.kind)) == (256, 256)
    [unreal] = judge(owned(stored(kind), uid="u" * 129))
    assert unreal.data.owner is None


@pytest.mark.parametrize("uid", ["u" * 129, "", "a/b", "a\0"], ids=len)
def test_a_pod_whose_controller_cannot_exist_belongs_to_no_run(uid):
    assert judge(owned(pod_of(workflow()), uid=uid)) == []


def test_a_pod_keeps_its_run_whatever_the_length_of_its_owners_name():
    [event] = judge(owned(pod_of(workflow()), name="n" * 257))
    assert (type(event), event.runuid, event.data.stage) == (PodEvent, "j", "scheduled")


@pytest.mark.parametrize("grace", [-(2**63), 2**63 - 1])
@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", meta.START, "9999-12-31T23:59:59Z"])
def test_a_pods_deletion_is_seen_whatever_its_times(time, grace):
    deletion = {"deletionTimestamp": time, "deletionGracePeriodSeconds": grace}
    [event] = judge(pod_of(workflow(), metadata=deletion))
    assert event.data.deletion


@pytest.mark.parametrize(
    "damage", [{"creationTimestamp": "x"}, {"finalizers": 1}, {"ownerReferences": [None]}]
)
def test_damaged_metadata_keeps_the_rest_and_the_object_is_logged_by_name(damage):
    with capture_logs() as logs:
        [event] = judge(workflow(metadata=damage | {"labels": {"team": "a"}}))
    assert next(iter(damage)) in event.data.unreadable
    assert (event.data.labels, logs[0]["name"]) == ({"team": "a"}, "ns/run")


def test_an_object_nested_too_deeply_leaves_the_others_of_its_page_whole():
    status = {"phase": 2}
    for _ in range(60):
        status = {"subNodeStatus": {"n0": status}}
    deep, whole = '{"a":' * 9000 + "1" + "}" * 9000, json.dumps(flyte({"n0": status}))
    page = f'{{"metadata":{{"resourceVersion":"1"}},"items":[{deep},{whole}]}}'
    assert bytes(decode_page(page.encode()).items[1]) == whole.encode()


@pytest.mark.parametrize("part", ["decode", "read"])
def test_an_engines_own_error_is_reported_as_a_bug_without_the_objects_values(part):
    def faulty(_):
        return {}["hunter" + "2"]

    watcher, bugs = OfflineWatcher(), BUGS.labels("engine")._value.get
    engine, before = replace(job.ENGINE, **{part: faulty}), bugs()
    watcher.differs["batch", "Job"] = RunDiffer(watcher.buffer, engine, {})
    with capture_logs(processors=[format_exc_info]) as logs:
        [event] = watcher.see("ADDED", stored(meta.JOB))
    assert bugs() == before + 1
    assert "a bug in runwake (KeyError)" in event.data.unreadable
    assert "in faulty" in logs[0]["exception"] and logs[0]["name"] == "ns/run"
    assert "hunter2" not in str(logs)
