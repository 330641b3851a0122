import base64
import gzip

import cramjam
import msgspec
import pytest

from runwake_watcher.engines.argo import packing
from runwake_watcher.engines.argo.cron_workflows import SCHEDULER
from runwake_watcher.engines.argo.workflows import ENGINE
from tests.support.argo import ARGO, id_of, mark_of, node, retry, tasks_of, values
from tests.support.engines import condition, pod_metadata, reading_of, run_of

CODECS = {
    "gzip": gzip.compress,
    "zstd": lambda data: bytes(cramjam.zstd.compress(data)),
    "brotli": lambda data: bytes(cramjam.brotli.compress(data, level=1)),
}
LOST = {"message": "pod deleted"}


def compressed(data):
    return {"compressedNodes": base64.b64encode(data).decode()}


@pytest.mark.parametrize(
    ("spec", "phase", "state", "reason"),
    [
        ({}, None, "pending", None),
        ({}, "", "pending", None),
        ({}, "Pending", "pending", None),
        ({}, "Running", "running", None),
        ({}, "Succeeded", "succeeded", None),
        ({}, "Failed", "failed", None),
        ({}, "Error", "failed", None),
        ({}, "Hibernating", "running", "unknown_phase"),
        ({"suspend": True}, "Running", "suspended", None),
        ({"suspend": True}, "Succeeded", "succeeded", None),
        ({"suspend": True, "shutdown": "Stop"}, "Running", "running", None),
        ({"shutdown": "Stop"}, "Failed", "terminated", "cancelled"),
        ({"shutdown": "Terminate"}, "Error", "terminated", "cancelled"),
        ({"shutdown": "Stop"}, "Succeeded", "succeeded", None),
        ({"activeDeadlineSeconds": 0}, "Failed", "terminated", "cancelled"),
        ({"activeDeadlineSeconds": 60}, "Failed", "failed", None),
    ],
)
def test_a_run_follows_its_phase_and_what_was_asked_of_it(spec, phase, state, reason):
    run = run_of(ENGINE, spec=spec, status={"phase": phase})
    assert (run.engine, run.state, run.reason) == ("argo", state, reason)


@pytest.mark.parametrize("others", [0, 200])
@pytest.mark.parametrize("templates", [None, [{"name": "wait", "suspend": {}}]])
@pytest.mark.parametrize(("phase", "state"), [("Running", "suspended"), ("Succeeded", "running")])
def test_a_waiting_suspend_step_suspends_its_run(others, templates, phase, state):
    nodes = node(".a", message='"Suspend" is only a word here')
    for number in range(others):
        nodes |= node(f".step-{number}")
    status = {"phase": "Running", "nodes": nodes | node(".approve", phase, "Suspend")}
    assert run_of(ENGINE, spec={"templates": templates}, status=status).state == state


@pytest.mark.parametrize(
    ("phase", "fields", "state", "reason"),
    [
        ("Pending", {}, "pending", None),
        ("Pending", {"synchronizationStatus": {"waiting": "a"}}, "pending", "waiting_for_lock"),
        ("Pending", {"message": "forbidden: exceeded quota: a"}, "pending", "quota_exceeded"),
        ("Running", {}, "running", None),
        ("Succeeded", LOST, "succeeded", None),
        ("Succeeded", {"memoizationStatus": {"hit": True}}, "succeeded", "cached"),
        ("Succeeded", {"memoizationStatus": {"hit": False}}, "succeeded", None),
        ("Skipped", {"message": "when '1 == 2' evaluated false"}, "skipped", "condition_false"),
        ("Omitted", {}, "skipped", "omitted"),
        ("Failed", {}, "failed", None),
        ("Failed", {"message": "Step exceeded its deadline"}, "failed", "deadline"),
        ("Error", LOST, "failed", "pod_deleted"),
        ("Error", LOST | {"taskResultSynced": False}, "running", None),
        ("Hibernating", {}, "running", "unknown_phase"),
    ],
)
def test_a_task_follows_its_node(phase, fields, state, reason):
    (task,) = tasks_of(node(".a", phase, **fields))
    assert (task.state, task.reason, task.phase) == (state, reason, phase)
    assert (task.pod_gone, task.cached) == (reason == "pod_deleted", reason == "cached")
    assert bool(task.rejected) == (phase == "Failed")


def test_a_lost_pod_is_final_once_the_run_has_ended():
    (task,) = tasks_of(node(".a", "Error", taskResultSynced=False, **LOST), phase="Error")
    assert (task.state, task.pod_gone) == ("failed", True)


@pytest.mark.parametrize("kind", ["Steps", "StepGroup", "DAG", "TaskGroup", "Container"])
def test_structure_is_no_task_even_when_retried(kind):
    nodes = node(".a", kind="Retry", children=[".a(0)"]) | node(".a(0)", kind=kind)
    assert tasks_of(nodes | node(".b", kind=kind)) == []


@pytest.mark.parametrize(("body", "count"), [({"dag": {}}, 0), ({"container": {}}, 1)])
def test_a_retry_node_with_no_attempt_yet_is_judged_by_its_template(body, count):
    spec = {"templates": [{"name": "t", **body}]}
    assert len(tasks_of(retry(".a", "Pending", templateName="t"), spec=spec)) == count


def test_a_memoized_dag_is_a_cached_task():
    (task,) = tasks_of(node(".a", "Succeeded", "DAG", memoizationStatus={"hit": True}))
    assert task.cached


@pytest.mark.parametrize(
    ("path", "group", "name"),
    [
        ("", None, "run"),
        (".a", None, "a"),
        ("[0].a", None, "a"),
        ("[1].outer[0].inner.a", "outer/inner", "a"),
        (".each(0:a.csv).load(1:b.c)", "each(0:a.csv)", "load(1:b.c)"),
        ("(0).a", None, "a"),
        ("(1).a", "run(1)", "a"),
    ],
)
def test_a_node_and_its_pod_agree_on_the_task(path, group, name):
    (task,), mark = tasks_of(node(path)), mark_of(path)
    assert (task.group, task.name) == (group, name)
    assert (mark.task_id, mark.task_name, (mark.alias,)) == (task.id, name, task.pods)


def test_attempts_are_one_task_whichever_of_them_changes():
    nodes = retry(".a", "Running", "Failed", ("Error", "pod deleted"), "Pending")
    nodes[id_of(".a")]["children"].append(id_of(".a.onExit"))
    nodes |= node(".a.onExit")
    attempts = tuple(id_of(f".a({number})") for number in range(3))
    for key in (id_of(".a"), *attempts):
        (task,) = tasks_of(nodes, [key])
        assert (task.id, task.state) == (id_of(".a"), "pending")
        assert (task.pods, task.rejected) == (attempts, attempts[:1])
    assert mark_of(".a(2)").task_id == id_of(".a")


def test_a_retry_node_that_gives_up_tells_why_its_last_attempt_failed():
    (task,) = tasks_of(retry(".a", "Error", ("Error", "pod deleted"), message="No more retries"))
    assert (task.message, task.pod_gone) == ("No more retries: pod deleted", True)


@pytest.mark.parametrize("shown", ["node-id", "node-name"])
@pytest.mark.parametrize("names", [("name",), ("displayName",)])
@pytest.mark.parametrize("lists_children", [True, False])
def test_a_task_claims_its_pod_though_ids_are_no_hashes(shown, names, lists_children):
    def body(name, **fields):
        spelled = {"name": f"run.{name}", "displayName": name}
        return {key: spelled[key] for key in names} | {"phase": "Running"} | fields

    children = ["second"] if lists_children else []
    nodes = {"first": body("a", type="Retry", children=children), "second": body("a(0)")}
    own_id = {ARGO + "node-id": "second"} if shown == "node-id" else {}
    mark = mark_of(".a(0)", shows=[shown], annotations=own_id)
    for changed in nodes:
        (task,) = tasks_of(nodes, [changed])
        assert (task.id, task.name) == ("first", "a")
        assert mark.alias in task.pods


def test_bare_nodes_are_read_by_their_keys():
    nodes = {"a": {"type": "Retry", "children": ["b"]}, "b": {"phase": "Running"}, "c": {}}
    tasks = tasks_of(nodes, ["b", "c"])
    assert [(task.id, task.name, task.pods[0]) for task in tasks] == [
        ("a", "a", "b"),
        ("c", "c", "c"),
    ]


def test_pods_of_argo_itself_and_unmarked_pods_have_no_task():
    assert mark_of(".a", labels={ARGO + "component": "agent"}) is None
    assert mark_of(".a", shows=()) is None


@pytest.mark.parametrize(
    ("names", "main"),
    [(["wait", "main", "db"], ["main"]), (["wait", "a", "b", "istio-proxy"], ["a", "b"])],
)
def test_every_member_of_a_container_set_counts(names, main):
    pod = pod_metadata(annotations={"kubectl.kubernetes.io/default-container": "a"})
    assert list(ENGINE.main_containers(pod, names)) == main


def test_unchanged_nodes_are_not_decoded():
    nodes = retry(".a", "Running", "Running") | {"other": {"phase": 1}}
    assert len(tasks_of(nodes, [id_of(".a(0)")])) == 1
    with pytest.raises(ValueError, match="phase"):
        tasks_of(nodes)


def test_heartbeats_are_no_news():
    def read(number, archiving):
        noise = {"progress": f"{number}/9", "resourcesDuration": {"cpu": number}}
        message = f"Unschedulable: 0/{number} nodes are available"
        labels = {"team": "a", ARGO + "workflow-archiving-status": archiving}
        status = {"phase": "Running", "nodes": node(".a", "Pending", message=message, **noise)}
        reading = reading_of(
            ENGINE, metadata={"name": "run", "labels": labels}, status=status | noise
        )
        return reading.run, list(reading.tasks(list))

    assert read(1, "Pending") == read(2, "Archived")


def test_parameters_never_leave():
    secret = values(token="hunter2", name="hunter2", claim="hunter2")
    nodes = node(".a", "Succeeded", inputs=secret, outputs=secret | {"result": "hunter2"})
    nodes |= node(".b", "Skipped", "Skipped", message="when 'hunter2 == x' evaluated false")
    tasks = tasks_of(nodes, spec={"arguments": secret})
    assert len(tasks) == 2
    assert b"hunter2" not in msgspec.json.encode(tasks)


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_nodes_read_like_plain_ones(codec):
    nodes = retry(".a", "Failed", "Failed") | node(".b")
    packed = CODECS[codec](msgspec.json.encode(nodes))
    assert tasks_of(None, status=compressed(packed)) == tasks_of(nodes) != []


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_nodes_are_refused_past_the_limit_or_when_cut(codec, monkeypatch):
    packed = CODECS[codec](msgspec.json.encode(node(".a", message="x" * 2**21)))
    with pytest.raises(ValueError, match="damaged"):
        run_of(ENGINE, status=compressed(packed[:-9]))
    monkeypatch.setattr(packing, "UNPACKED_LIMIT", 2**20)
    with pytest.raises(ValueError, match="over 1 MiB"):
        run_of(ENGINE, status=compressed(packed))


@pytest.mark.parametrize(
    "status",
    [{"nodes": []}, {"startedAt": "x"}, {"compressedNodes": "!"}, compressed(b"\x1f\x8b" * 20)],
)
def test_a_malformed_status_is_unreadable(status):
    with pytest.raises(ValueError, match="status"):
        run_of(ENGINE, status=status)


def test_brotli_that_asks_for_a_huge_window_is_refused():
    with pytest.raises(ValueError, match="large window"):
        run_of(ENGINE, status=compressed(b"\x11\x1e\x02\x00\x02{}\x03"))


def test_offloaded_nodes_make_a_run_partial():
    reading = reading_of(ENGINE, status={"phase": "Running", "offloadNodeStatusVersion": "fnv:1"})
    assert (reading.run.partial, list(reading.tasks(list))) == (True, [])


@pytest.mark.parametrize(
    ("spec", "status", "expected"),
    [
        ({"schedule": "@daily"}, {}, (True, "@daily", None)),
        ({"schedules": ["a", "b"], "timezone": "UTC"}, {}, (True, "a; b (UTC)", None)),
        ({"suspend": True}, {"active": None, "conditions": None}, (False, None, None)),
        ({}, {"phase": "Stopped"}, (False, None, None)),
        ({}, {"conditions": [condition("SpecError", message="bad")]}, (True, None, "bad")),
    ],
)
def test_a_cron_workflow_is_a_schedule(spec, status, expected):
    schedule = SCHEDULER.read(
        msgspec.convert({"metadata": {}, "spec": spec, "status": status}, SCHEDULER.shape)
    )
    assert (schedule.enabled, schedule.when, schedule.message) == expected
