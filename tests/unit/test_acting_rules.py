"""The decisions of the guard and the reconciler that need no server."""

from datetime import UTC, datetime, timedelta

import pytest

from runwake.acting.acts import Target
from runwake.guard.deletions import TTL_CONTROLLER, is_expiry
from runwake.guard.kubeflow_steps import driver_index, v2_claim_name
from runwake.guard.stand_ins import as_stand_in
from runwake.reconciler.sightings import Sighting
from runwake_schemas import Run
from tests.support.fake_kubeflow import STEPS
from tests.support.services import run_cli

NOW, SECOND = datetime(2027, 1, 1, 1, tzinfo=UTC), timedelta(seconds=1)
HOUR_AGO = "2027-01-01T00:00:00Z"
ARGO, VOLCANO, ENGINE = (
    "workflows.argoproj.io",
    "jobs.batch.volcano.sh",
    "system:serviceaccount:a:b",
)


def workflow(ttl, **status):
    return {"spec": {"ttlStrategy": {"secondsAfterCompletion": ttl}}, "status": status}


def volcano_job(phase):
    state = {"phase": phase, "lastTransitionTime": HOUR_AGO}
    return {"spec": {"ttlSecondsAfterFinished": 0}, "status": {"state": state}}


@pytest.mark.parametrize(
    ("resource", "run", "user", "expired"),
    [
        ("jobs.batch", {}, TTL_CONTROLLER, True),
        (ARGO, workflow(3600, finishedAt=HOUR_AGO), ENGINE, True),
        (ARGO, workflow(7200, finishedAt=HOUR_AGO), ENGINE, False),
        (ARGO, workflow(0, finishedAt=HOUR_AGO), "a-person", False),
        (ARGO, workflow(0, finishedAt=None), ENGINE, False),
        (VOLCANO, volcano_job("Completed"), ENGINE, True),
        (VOLCANO, volcano_job("Running"), ENGINE, False),
        ("cronjobs.batch", {}, ENGINE, False),
    ],
)
def test_a_deletion_is_an_expiry_only_if_a_controller_makes_it_after_the_ttl(
    resource, run, user, expired
):
    assert is_expiry(resource, run, user, NOW) is expired


@pytest.mark.parametrize(
    ("state", "phase", "deleted_at", "reported"),
    [
        ("running", "Running", None, None),
        ("succeeded", "Succeeded", None, "Succeeded"),
        ("failed", "Error", None, "Error"),
        ("failed", "Failed", NOW + SECOND, "Failed"),
        ("failed", "Failed", NOW, None),
        ("failed", "Failed", NOW - SECOND, None),
        ("terminated", "Failed", None, None),
    ],
)
def test_only_a_run_that_ended_on_its_own_has_an_outcome_to_report(
    state, phase, deleted_at, reported
):
    view = Run(engine="kubeflow", kind="Workflow", state=state, phase=phase, finished_at=NOW)
    view.deletion_requested_at = deleted_at
    assert Sighting(Target("", "", "", ""), (1, 1), view, gone=True).final_phase == reported


@pytest.mark.parametrize(
    ("argument", "name"),
    [
        ({"runtimeValue": {"constant": "data"}}, "data"),
        ({"runtimeValue": {"constant": "../secrets/x"}}, None),
        ({"componentInputParameter": "arg"}, "named-scratch"),
        ({"componentInputParameter": "pipelinechannel--arg"}, "named-scratch"),
        ({"componentInputParameter": "other"}, None),
        ({"taskOutputParameter": {"producerTask": "a"}}, None),
    ],
)
def test_a_claims_name_is_a_constant_or_a_pipeline_parameter(argument, name):
    assert v2_claim_name(argument, "run.root.createpvc", STEPS["v2-parameter"]["workflow"]) == name


def test_a_nested_pipelines_parameter_is_not_taken_for_the_runs():
    argument, workflow = {"componentInputParameter": "arg"}, STEPS["v2-parameter"]["workflow"]
    assert v2_claim_name(argument, "run.root.inner.createpvc", workflow) is None


def test_only_a_container_driver_that_knows_the_flag_is_changed():
    steps = STEPS["v2"]
    assert (driver_index(steps["root"]), driver_index(steps["claim"])) == (None, 1)
    old = [
        each for each in steps["claim"]["spec"]["containers"][1]["args"] if each != "--task_name"
    ]
    assert driver_index({"spec": {"containers": [{"args": old}]}}) is None


def test_a_stand_in_asks_for_none_of_any_resource():
    greedy = {"resources": {"limits": {"nvidia.com/gpu": "8"}}}
    pod = {
        "metadata": {},
        "spec": {"containers": [{}], "initContainers": [greedy], "resources": {}},
    }
    steps = {step["path"]: step.get("value", "removed") for step in as_stand_in(pod)}
    zeros = {"cpu": "0", "memory": "0", "nvidia.com/gpu": "0"}
    assert steps["/spec/initContainers/0/resources"] == {"requests": zeros, "limits": zeros}
    assert steps["/spec/resources"] == "removed"


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("guard --enable deletions,typo", "no guard 'typo'"),
        ("guard --enable deletions --tls-cert-file /none --tls-key-file /none", "No such file"),
        ("guard manifests --enable deletions --url http://a --ca-file /none", "https://"),
        (f"guard manifests --enable deletions --url https://a --ca-file {__file__}", "no PEM"),
        ("reconcile kubeflow --once --url ml-pipeline:8888", "--url must be"),
    ],
)
def test_a_wrong_setting_is_named(command, named):
    done = run_cli(*command.split())
    assert done.returncode == 2 and named in done.stderr
