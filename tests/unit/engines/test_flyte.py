import msgspec
import pytest

from runwake_schemas import LIST_LIMIT, NAME_LIMIT
from runwake_watcher.engines.flyte.workflows import ENGINE
from tests.support.engines import pod_metadata, reading_of, run_of

LOST = {"code": "ResourceDeletedExternally", "message": "resource not found"}
RAISED = {"code": "USER:ValueError", "message": "row 7 has no price"}


def tasks_of(statuses, nodes=None, sieve=list, **fields):
    reading = reading_of(
        ENGINE, spec={"nodes": nodes}, status={"phase": 1, "nodeStatus": statuses}, **fields
    )
    return {task.id: task for task in reading.tasks(sieve)}


def task_of(**status):
    return tasks_of({"n0": status})["n0"]


def pods_of(*args, **fields):
    return {key: task.pods[-1:] for key, task in tasks_of(*args, **fields).items()}


def packed(values, size):
    bits = "".join(f"{value:0{size}b}" for value in values)
    words = [int(bits[start : start + 32][::-1], 2) for start in range(0, len(bits), 32)]
    return {"BitSet": words, "count": len(values), "item": size}


def dynamic(children, **status):
    inner = {"parentNode": "n0", "subNodeStatus": children}
    return {"phase": 11, "subNodeStatus": {"dynamic-node": inner}, **status}


@pytest.mark.parametrize(
    ("number", "phase", "state", "reason"),
    [
        (0, "Ready", "pending", None),
        (1, "Running", "running", None),
        (2, "Succeeding", "running", None),
        (3, "Success", "succeeded", None),
        (4, "Failing", "running", None),
        (5, "Failed", "failed", None),
        (6, "Aborted", "terminated", "deleted"),
        (7, "HandlingFailureNode", "running", None),
        (8, "8", "running", "unknown_phase"),
    ],
)
def test_a_workflow_follows_its_phase(number, phase, state, reason):
    run = run_of(ENGINE, status={"phase": number})
    assert (run.phase, run.state, run.reason) == (phase, state, reason)


def test_a_bare_workflow_is_pending_with_no_tasks():
    reading = reading_of(ENGINE, spec=None)
    assert (reading.run.state, list(reading.tasks(list))) == ("pending", [])


def test_a_failed_workflow_has_its_errors_message():
    assert run_of(ENGINE, status={"phase": 5, "error": RAISED}).message == RAISED["message"]


def test_a_workflow_is_known_by_project_domain_and_execution():
    run = run_of(
        ENGINE,
        metadata={"name": "a1", "labels": {"team": "data", "termination-status": "terminated"}},
        executionId={"project": "shop", "domain": "production", "name": "a1"},
        spec={"id": "shop:production:etl.nightly"},
    )
    assert (run.engine_run_id, run.display_name) == ("a1", "etl.nightly")
    assert run.labels == {
        "team": "data",
        "project": "shop",
        "domain": "production",
        "execution-id": "a1",
    }


@pytest.mark.parametrize(
    ("status", "state", "reason"),
    [
        ({}, "pending", None),
        ({"phase": 1}, "pending", None),
        ({"phase": 2}, "running", None),
        ({"phase": 2, "TaskNodeStatus": {"phase": 4}}, "pending", None),
        ({"phase": 2, "TaskNodeStatus": {"phase": 5}}, "running", None),
        ({"phase": 2, "attempts": 1}, "pending", None),
        ({"phase": 3}, "failed", None),
        ({"phase": 4}, "succeeded", None),
        ({"phase": 5}, "succeeded", None),
        ({"phase": 6}, "failed", None),
        ({"phase": 6, "error": {"code": "RetriesExhausted|TimeoutExpired"}}, "failed", "deadline"),
        ({"phase": 7}, "skipped", None),
        ({"phase": 8}, "running", None),
        ({"phase": 9}, "failed", "deadline"),
        ({"phase": 10}, "failed", "deadline"),
        ({"phase": 11}, "running", None),
        ({"phase": 12}, "succeeded", "recovered"),
        ({"phase": 13}, "running", "unknown_phase"),
    ],
)
def test_a_task_follows_its_nodes_phase(status, state, reason):
    task = task_of(**status)
    assert (task.state, task.reason) == (state, reason)


@pytest.mark.parametrize(
    ("status", "rejected"),
    [
        ({"phase": 8, "error": RAISED}, [0]),
        ({"phase": 6, "error": RAISED}, [0]),
        ({"phase": 5, "attempts": 2, "error": RAISED}, [0, 1]),
        ({"phase": 8, "systemFailures": 1, "error": LOST}, []),
        ({"phase": 2, "attempts": 1, "systemFailures": 1, "error": LOST}, []),
        ({"phase": 8, "attempts": 1, "systemFailures": 1, "error": RAISED}, [1]),
        ({"phase": 5, "attempts": 2, "systemFailures": 1, "error": RAISED}, [1]),
    ],
)
def test_a_failed_attempt_is_rejected_unless_its_pod_may_only_have_been_lost(status, rejected):
    assert task_of(**status).rejected == tuple(f"run-n0-{attempt}" for attempt in rejected)


def test_a_verdict_that_only_misses_the_pod_says_so():
    lost = task_of(phase=6, error={"code": "RetriesExhausted|UnexpectedObjectDeletion"})
    assert (lost.pod_gone, task_of(phase=6, error=RAISED).pod_gone) == (True, False)


def test_a_success_does_not_show_an_earlier_attempts_error():
    assert task_of(phase=5, attempts=1, error=RAISED).message is None


def test_a_task_claims_its_newest_attempts():
    pods = task_of(phase=2, attempts=10**9).pods
    assert (len(pods), pods[-1]) == (LIST_LIMIT, "run-n0-1000000000")


def test_restamps_and_plugin_versions_are_no_news():
    def seen(version, time):
        plugin = {"phase": 5, "phaseVersion": version, "updAt": time}
        return task_of(phase=2, lastUpdatedAt=time, TaskNodeStatus=plugin)

    assert seen(1, "2027-01-01T00:00:00Z") == seen(2, "2027-01-01T00:05:00Z")


def test_a_subworkflows_nodes_are_tasks_apart_from_their_namesakes():
    inner = {"start-node": {"phase": 5}, "n0": {"phase": 2}}
    tasks = tasks_of(
        {"n0": {"phase": 2}, "n1": {"phase": 2, "subNodeStatus": inner}, "end-node": {}},
        {"n1": {"kind": "workflow", "name": "inner", "workflow": {"subWorkflowRef": "w"}}},
        subWorkflows={"w": {"nodes": {"n0": {"kind": "task", "name": "load"}}}},
    )
    assert [(each.id, each.name, each.group, each.pods) for each in tasks.values()] == [
        ("n0", "n0", None, ("run-n0-0",)),
        ("n1/n0", "load", "inner", ("run-n1-0-n0-0",)),
    ]


@pytest.mark.parametrize(
    ("spec", "is_task"),
    [
        ({"kind": "task"}, True),
        ({"kind": "gate"}, True),
        ({"kind": "workflow", "workflow": {"launchPlanRefId": {}}}, True),
        ({"kind": "workflow", "workflow": {"subWorkflowRef": "w"}}, False),
        ({"kind": "branch"}, False),
        ({"kind": "array"}, False),
    ],
)
@pytest.mark.parametrize("phase", [1, 5])
def test_structure_is_no_task_before_it_starts_or_after_it_is_erased(spec, is_task, phase):
    assert bool(tasks_of({"n0": {"phase": phase}}, {"n0": spec})) is is_task


def test_a_taken_arm_descends_from_its_branches_even_with_no_spec():
    statuses = {
        "a": {"phase": 5},
        "b": {"phase": 5, "parentNode": "a"},
        "c": {"phase": 5, "parentNode": "b"},
        "d": {"phase": 7},
    }
    assert pods_of(statuses) == {"c": ("run-a-0-b-0-c-0",), "d": ()}


def test_a_dynamic_parent_and_its_started_children_are_tasks():
    children = {"dn0": {"phase": 2}, "dn1": {"phase": 1}, "dn2": {"phase": 2, "branchStatus": {}}}
    assert pods_of({"n0": dynamic(children)}) == {
        "n0": ("run-n0-0",),
        "n0/dn0": ("run-n0-0-dn0-0",),
    }


def test_a_retried_parents_children_are_new_tasks():
    pods = pods_of({"n0": dynamic({"dn0": {"phase": 2}}, attempts=1)})
    assert pods["n0(2)/dn0"] == ("run-n0-1-dn0-0",)


def test_array_items_are_unpacked_across_words():
    array = {
        "subphase": packed([5] * 10 + [6, 2, 2], 4),
        "subtphase": packed([0] * 11 + [5, 3], 4),
        "subattempts": packed([0] * 10 + [5, 0, 0], 3),
    }
    spec = {"kind": "array", "array": {"SubNodeSpec": {"kind": "task", "name": "resize"}}}
    tasks = tasks_of({"n0": {"phase": 2, "arrayNodeStatus": array}}, {"n0": spec})
    assert [(each.name, each.state, each.pods[-1]) for each in tasks.values()][9:] == [
        ("resize[9]", "succeeded", "run-n0-0-n9-0"),
        ("resize[10]", "failed", "run-n0-0-n10-5"),
        ("resize[11]", "running", "run-n0-0-n11-0"),
        ("resize[12]", "pending", "run-n0-0-n12-0"),
    ]


@pytest.mark.parametrize(
    ("subphase", "states"),
    [
        ({"BitSet": [106], "count": 2, "item": 4}, ["succeeded", "failed"]),
        ({"BitSet": [0], "count": 10**12, "item": 4}, ["pending"] * 8),
        ({"BitSet": None, "count": 3}, []),
    ],
)
def test_an_array_has_no_more_items_than_its_bits_hold(subphase, states):
    tasks = tasks_of({"n0": {"phase": 5, "arrayNodeStatus": {"subphase": subphase}}})
    assert [task.state for task in tasks.values()] == states


def test_long_names_are_hashed_as_the_controller_hashes_them():
    pods = pods_of(
        {"load-the-warehouse-tables": {"subNodeStatus": {"Load_Orders": {"phase": 2}}}},
        metadata={"name": "nightly-backfill-for-the-first-quarter-2027"},
    )
    assert list(pods.values()) == [("f5eganvq",)]


def test_a_pod_name_is_made_safe_for_dns():
    assert pods_of({"loadOrders_2": {}}) == {"loadOrders_2": ("run-load-orders2-0",)}


def test_event_version_zero_leaves_parents_out_of_pod_names():
    statuses = {"n1": {"subNodeStatus": {"n0": {"phase": 2}}}}
    assert pods_of(statuses, workflowMeta={}) == {"n1/n0": ("run-n0-0",)}


def test_a_long_path_is_bounded():
    assert [len(key) for key in tasks_of({"n" * 300: {}})] == [NAME_LIMIT]


def test_only_changed_nodes_are_decoded():
    statuses = {"n0": {"phase": "damaged"}, "n1": {"phase": 5}}
    assert list(tasks_of(statuses, {"n1": {"kind": "task"}}, lambda nodes: ["n1"])) == ["n1"]


def test_endless_nesting_is_refused():
    node = {"phase": 2}
    for _ in range(100):
        node = {"subNodeStatus": {"n0": node}}
    with pytest.raises(ValueError, match="nested more than 64 deep"):
        tasks_of({"n0": node})
    with pytest.raises(ValueError, match="nested more than 64 deep"):
        tasks_of({"n0": {"parentNode": "n0"}}, {"n0": {"kind": "task"}})


def test_inputs_and_arguments_stay_behind():
    reading = reading_of(
        ENGINE,
        inputs={"literals": {"token": "hunter2"}},
        tasks={"t": {"container": {"args": ["hunter2"]}}},
        spec={"nodes": {"n0": {"kind": "task", "inputBindings": [{"binding": "hunter2"}]}}},
        status={"nodeStatus": {"n0": {"phase": 2, "TaskNodeStatus": {"pState": "hunter2"}}}},
    )
    (task,) = reading.tasks(list)
    assert b"hunter2" not in msgspec.json.encode([reading.run, task])


@pytest.mark.parametrize(("primary", "main"), [("work", ["work"]), ("absent", ["proxy", "work"])])
def test_the_primary_container_decides(primary, main):
    pod = pod_metadata(annotations={"primary_container_name": primary})
    assert list(ENGINE.main_containers(pod, ["proxy", "work"])) == main
