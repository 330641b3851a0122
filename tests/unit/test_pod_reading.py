"""Why a pod is blocked, and why it ended."""

import msgspec
import pytest

from runwake_watcher.decode.kubernetes_types import PodObject
from runwake_watcher.normalize.pods import read_pod

NOON = "2027-01-01T12:00:00Z"
PREEMPTION = " preemption: 0/3 nodes are available: 3 Insufficient ephemeral-storage."


def read(status, restart_policy="Never", **metadata):
    body = {"metadata": metadata, "spec": {"restartPolicy": restart_policy}, "status": status}
    return read_pod(msgspec.json.decode(msgspec.json.encode(body), type=PodObject), None, False)


def ended(name, code, reason="Error"):
    state = {"exitCode": code, "reason": reason, "finishedAt": NOON, "message": "last words"}
    return {"name": name, "state": {"terminated": state}}


def running(name):
    return {"name": name, "state": {"running": {"startedAt": NOON}}}


def waiting(name, reason):
    return {"name": name, "state": {"waiting": {"reason": reason}}}


def unschedulable(text):
    message = f"0/3 nodes are available: {text}.{PREEMPTION}"
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return {"phase": "Pending", "conditions": [condition | {"message": message}]}


@pytest.mark.parametrize(
    ("text", "cause", "detail"),
    [
        ("3 Insufficient cpu", "insufficient_resources", "cpu"),
        (
            "1 node(s) had untolerated taint {a: b}, 2 Insufficient nvidia.com/gpu",
            "insufficient_resources",
            "nvidia.com/gpu",
        ),
        ("1 Insufficient memory, 2 Insufficient cpu", "insufficient_resources", "cpu, memory"),
        ("3 node(s) had untolerated taint {gpu: true}", "taint", None),
        ("3 node(s) didn't match Pod's node affinity/selector", "node_selector", None),
        ("3 node(s) didn't match pod anti-affinity rules", "pod_affinity", None),
        ("3 node(s) had volume node affinity conflict", "volume_placement", None),
        ('persistentvolumeclaim "data" not found', "missing_claim", "data"),
        ('persistentvolumeclaim "data" is being deleted. not found', "terminating_claim", "data"),
        ('persistentvolumeclaim "a" bound to non-existent persistentvolume "b"', "lost_claim", "a"),
        ("pod has unbound immediate PersistentVolumeClaims", "unbound_claim", None),
        ("3 something new", "unschedulable", None),
    ],
)
def test_the_schedulers_message_gives_a_cause_without_its_numbers(text, cause, detail):
    blocked = read(unschedulable(text)).blocked
    assert (blocked.cause, blocked.detail) == (cause, detail)


@pytest.mark.parametrize("field", ["containerStatuses", "initContainerStatuses"])
@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("ContainerCreating", None),
        ("PodInitializing", None),
        ("ErrImagePull", "image_pull"),
        ("ImagePullBackOff", "image_pull"),
        ("InvalidImageName", "invalid_image"),
        ("CreateContainerConfigError", "config"),
        ("CrashLoopBackOff", "crash_loop"),
    ],
)
def test_a_waiting_container_blocks_the_pod_only_for_a_fault(field, reason, cause):
    blocked = read({"phase": "Pending", field: [waiting("main", reason)]}).blocked
    assert (blocked and blocked.cause) == cause


@pytest.mark.parametrize(
    ("phase", "containers", "policy", "expected"),
    [
        ("Running", [running("istio-proxy"), ended("work", 0)], "Never", ("completed", 0)),
        ("Failed", [ended("mesh", 137), ended("main", 0)], "Never", ("completed", 0)),
        ("Failed", [ended("main", 137, "OOMKilled")], "Never", ("out_of_memory", 137)),
        ("Failed", [ended("main", 137)], "Never", ("error", 137)),
        ("Running", [ended("a", 0), running("b")], "Never", None),
        ("Failed", [ended("a", 0), ended("b", 2)], "Never", ("error", 2)),
        ("Running", [ended("main", 1)], "OnFailure", None),
        ("Running", [ended("main", 0)], "OnFailure", ("completed", 0)),
        ("Running", [ended("main", 0)], "Always", None),
        ("Succeeded", [], "Never", ("completed", None)),
        ("Failed", [], "Never", ("error", None)),
    ],
)
def test_an_exit_follows_the_main_container(phase, containers, policy, expected):
    end = read({"phase": phase, "containerStatuses": containers}, policy).exit
    assert (end and (end.reason, end.code)) == expected
    assert (b"last words" in msgspec.json.encode(end)) == bool(end and end.code)


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        ({"reason": "Evicted"}, "evicted"),
        ({"reason": "DeadlineExceeded"}, "deadline"),
        ({"reason": "Terminated"}, "node_lost"),
        *(
            ({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": why}]}, said)
            for why, said in [
                ("PreemptionByScheduler", "preempted"),
                ("EvictionByEvictionAPI", "evicted"),
                ("DeletionByPodGC", "node_lost"),
            ]
        ),
    ],
)
def test_an_interruption_outranks_the_exit_code(extra, reason):
    assert (
        read({"phase": "Failed", "containerStatuses": [ended("main", 0)], **extra}).exit.reason
        == reason
    )


def test_a_failed_init_container_fails_a_pod_that_never_started():
    pod = read(
        {
            "phase": "Failed",
            "initContainerStatuses": [ended("init", 64)],
            "containerStatuses": [waiting("main", "PodInitializing")],
        }
    )
    assert (pod.exit.code, pod.stage) == (64, "starting")


@pytest.mark.parametrize(
    ("containers", "stage"),
    [([{"name": "main"}], "started"), ([running("mesh"), waiting("main", "x")], "starting")],
)
def test_a_running_pod_has_started_unless_its_main_container_waits(containers, stage):
    pod = read(
        unschedulable("3 Insufficient cpu") | {"phase": "Running", "containerStatuses": containers}
    )
    assert (pod.stage, pod.blocked) == (stage, None)


def test_a_deletion_is_dated_by_its_request_and_not_its_deadline():
    pod = read({}, deletionTimestamp="2027-01-01T12:00:30Z", deletionGracePeriodSeconds=30)
    assert pod.deletion.requested_at.isoformat() == "2027-01-01T12:00:00+00:00"
