import json

import msgspec
import pytest

from runwake.simulation.objects import schedules
from runwake.simulation.objects.kubeflow import (
    DAG_DRIVER,
    DRIVER,
    EXECUTOR,
    IMPLEMENTATION,
    PREFIX,
    driver_inputs,
)
from runwake_watcher.engines.argo.workflows import ENGINE
from runwake_watcher.engines.kubeflow.scheduled_workflows import SCHEDULER
from tests.support import argo
from tests.support.argo import ARGO, id_of, mark_of, node, retry, values
from tests.support.engines import run_of

METADATA = {
    "name": "run",
    "labels": {"pipeline/runid": "42"},
    "annotations": {PREFIX + "run_name": "Nightly"},
}
V2 = {PREFIX + "v2_component": "true"}


def tasks_of(nodes, changed=None):
    return argo.tasks_of(nodes, changed, metadata=METADATA)


def step(path, phase="Running", kind="Pod", prefix=""):
    """A v2 task whose driver has succeeded."""
    return (
        node(f"{path}-driver", "Succeeded", templateName=DRIVER)
        | node(path, kind="DAG", templateName=prefix + EXECUTOR)
        | node(f"{path}.executor", phase, kind, templateName=prefix + IMPLEMENTATION)
    )


def test_a_run_has_kubeflows_id_and_name():
    run = run_of(ENGINE, metadata=METADATA)
    assert (run.engine, run.engine_run_id, run.display_name) == ("kubeflow", "42", "Nightly")


@pytest.mark.parametrize("name", ["train", "spark-driver", "executor"])
def test_a_v1_step_is_an_argo_task_whatever_its_name(name):
    (task,) = tasks_of(node(f".{name}", templateName=name))
    assert (task.name, task.id) == (name, mark_of(f".{name}").task_id)


@pytest.mark.parametrize(
    ("labels", "cached"),
    [({PREFIX + "reused_from_cache": "true"}, True), ({PREFIX + "cache_id": "7"}, False)],
)
def test_a_v1_cache_hit_shows_on_the_pod_with_the_claim_it_names(labels, cached):
    outputs = values(
        **{"data-name": "old-data", "data-manifest": "map[kind:PersistentVolumeClaim]", "x": "y"}
    )
    mark = mark_of(".data", labels=labels, annotations={ARGO + "outputs": json.dumps(outputs)})
    assert (mark.cached, mark.made_claims) == (cached, ("old-data",) if cached else ())


@pytest.mark.parametrize("outputs", ["", "{", "[]", '{"a":' * 9999], ids=len)
def test_a_hit_with_damaged_outputs_is_still_a_hit(outputs):
    labels = {PREFIX + "reused_from_cache": "true"}
    mark = mark_of(".data", labels=labels, annotations={ARGO + "outputs": outputs})
    assert (mark.cached, mark.made_claims) == (True, ())


@pytest.mark.parametrize("prefix", ["", "retry-", "train-"])
@pytest.mark.parametrize(
    ("path", "group"),
    [
        (".root.train", None),
        (".root.condition-1.train", "condition-1"),
        (".root.loop-2-iterations(3:3).iteration-item.train", "loop-2[3]"),
        (".root.loop-2.iteration-iterations(3:3).iteration-item.train", "loop-2[3]"),
        ("(0).root(0).loop-2(0).iteration-iterations(3:3)(0).iteration-item(0).train", "loop-2[3]"),
    ],
)
def test_a_v2_task_is_one_task_with_the_users_name_and_pod(path, group, prefix):
    nodes = node(".root-driver", "Succeeded", templateName=DAG_DRIVER) | node(".root", kind="DAG")
    (task,) = tasks_of(nodes | step(path, prefix=prefix))
    mark = mark_of(f"{path}.executor", labels=V2)
    assert (task.group, task.name, task.state) == (group, "train", "running")
    assert (mark.task_id, mark.task_name, (mark.alias,)) == (task.id, "train", task.pods)


@pytest.mark.parametrize(
    ("path", "pod"),
    [
        (".a-driver(0)", {"labels": V2}),
        (".a-driver", {"labels": V2, "shows": ["node-id"]}),
        (".a-driver", {"name": f"run-{DRIVER}-1"}),
        (".root.a-driver", {}),
        (".root-driver", {}),
    ],
)
def test_a_drivers_pod_makes_no_task(path, pod):
    assert mark_of(path, **pod).task_id is None


def test_a_skipped_executor_is_a_cache_hit():
    (task,) = tasks_of(step(".root.a", "Skipped", "Skipped"))
    assert (task.state, task.cached, task.pods) == ("succeeded", True, ())


def test_an_omitted_task_keeps_its_id_when_a_retry_runs_it():
    nodes = node(".root.a-driver", "Omitted", "Skipped", templateName=DRIVER)
    (omitted,) = tasks_of(nodes | node(".root.a", "Omitted", "Skipped", templateName=EXECUTOR))
    assert (omitted.name, omitted.state, omitted.cached) == ("a", "skipped", False)
    assert omitted.id == tasks_of(step(".root.a"))[0].id


@pytest.mark.parametrize(
    ("driver", "omitted"),
    [(".root.a-driver", ".root.a"), (".root.a.iteration-driver", ".root.a.iteration-iterations")],
)
def test_a_task_fails_with_its_driver(driver, omitted):
    nodes = node(driver, "Failed", templateName=DRIVER, message="exit code 1")
    nodes |= node(omitted, "Omitted", "Skipped")
    for key in nodes:
        (task,) = tasks_of(nodes, [key])
        assert (task.id, task.name, task.state) == (id_of(omitted), "a", "failed")
        assert (task.reason, task.message, task.pods) == ("driver_failed", "exit code 1", ())


@pytest.mark.parametrize(("phase", "state"), [("Running", "running"), ("Error", "failed")])
def test_retry_nodes_around_every_level_leave_one_task(phase, state):
    path = "(0).root(0).a"
    nodes = retry(f"{path}-driver", "Succeeded", "Error", "Succeeded", templateName=DRIVER)
    nodes |= node(path, phase, "Retry", [f"{path}(0)", f"{path}(1)"], templateName=EXECUTOR)
    for attempt in (f"{path}(0)", f"{path}(1)"):
        nodes |= node(attempt, "Error", "DAG", templateName=EXECUTOR)
        nodes |= retry(f"{attempt}.executor", "Error", "Error", templateName=IMPLEMENTATION)
        assert mark_of(f"{attempt}.executor(0)", labels=V2).task_id == id_of(path)
    (task,) = tasks_of(nodes)
    assert (task.id, task.group, task.name, task.state) == (id_of(path), None, "a", state)
    assert all(tasks_of(nodes, [key]) in ([], [task]) for key in nodes)
    assert tasks_of(nodes, [id_of(path)]) == [task]


@pytest.mark.parametrize("templates", [(DRIVER, EXECUTOR, IMPLEMENTATION), ("", "", "")])
def test_v2_nodes_with_no_names_and_made_up_ids_fold_too(templates):
    bodies = [
        {"displayName": "a-driver"},
        {"displayName": "a", "type": "DAG", "children": ["2"]},
        {"displayName": "executor", "boundaryID": "1"},
    ]
    nodes = {str(n): bodies[n] | {"templateName": templates[n]} for n in range(3)}
    (task,) = tasks_of(nodes)
    assert (task.id, task.name, task.pods[0]) == ("1", "a", "2")


@pytest.mark.parametrize(
    ("image", "arguments", "claims"),
    [
        ("argostub/createpvc", {"pvc_name": "data"}, ("data",)),
        ("argostub/createpvc", {"pvc_name": "Not a name"}, ()),
        ("argostub/createpvc", {"pvc_name_suffix": "-data"}, ()),
        ("argostub/deletepvc", {"pvc_name": "data"}, ()),
    ],
)
def test_a_lone_driver_is_the_users_volume_task(image, arguments, claims):
    inputs = driver_inputs("pvc", image, **arguments)
    (task,) = tasks_of(node(".root.pvc", "Succeeded", templateName=DRIVER, inputs=inputs))
    assert (task.name, task.group, task.made_claims) == ("pvc", None, claims)
    assert mark_of(".root.pvc", labels=V2).task_id == task.id


def schedule_of(document):
    return SCHEDULER.read(msgspec.convert(document, SCHEDULER.shape))


def test_a_scheduled_workflow_changes_once_when_disabled_and_never_with_its_heartbeat():
    enabled = schedules.scheduled_workflow("team", "nightly")
    asked = enabled | {"spec": enabled["spec"] | {"enabled": False}}
    later = "2030-01-01T00:00:00Z"
    assert schedule_of(enabled) == schedule_of(schedules.restamped(enabled, later))
    assert schedule_of(asked) == schedule_of(schedules.switched(enabled, False, later))
    assert (schedule_of(enabled).enabled, schedule_of(asked).enabled) == (True, False)


@pytest.mark.parametrize(
    ("trigger", "when"),
    [
        ({"cronSchedule": {"cron": "0 0 * * * *"}}, "0 0 * * * *"),
        ({"periodicSchedule": {"intervalSecond": 60}}, "every 60s"),
        ({}, None),
    ],
)
def test_a_scheduled_workflow_says_when_it_runs(trigger, when):
    assert schedule_of({"metadata": {}, "spec": {"trigger": trigger}}).when == when
