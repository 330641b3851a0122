"""An operator's mistakes are refused, and what was running before them is not disturbed."""

import subprocess
from contextlib import contextmanager

import pytest

from runwake.local import Stack
from runwake.local.services import child_environment, runwake_command
from tests.support.meddler import Meddler
from tests.support.services import Pipeline
from tests.support.waiting import eventually
from tests.support.workflows import Workflows

DONE = "succeeded/completed"


def last_words(service):
    service.launch()
    eventually(lambda: not service.running, timeout=90)
    assert service.exit_code == 2
    assert "Traceback" not in service.output()
    return service.output().splitlines()[-1]


def terms(watcher):
    return watcher.output().count('"leading"')


@contextmanager
def undisturbed(pipeline):
    workflows = Workflows(pipeline)
    workflows.create("before")
    workflows.expect(before="running")
    yield
    workflows.create("after")
    workflows.expect(before="running", after="running")
    assert workflows.history("before") == ["running"]
    assert terms(pipeline.watcher) == pipeline.processor.output().count('"consuming"') == 1


@pytest.mark.parametrize("lease", ["the same", "its own"])
def test_a_second_watcher_with_another_scope_is_refused(stack, namespace, lease):
    with Pipeline(stack) as pipeline, undisturbed(pipeline):
        rival = pipeline.add("watcher")
        home = pipeline.namespace if lease == "the same" else namespace
        rival.args = ["--namespace", namespace, "--lease-namespace", home]
        words = last_words(rival)
        assert f"{pipeline.cluster!r} is in use" in words
        assert f"namespace {pipeline.namespace}" in words


def test_a_second_watcher_for_another_cluster_is_refused(stack, tmp_path):
    with Stack(tmp_path) as other, Pipeline(stack) as pipeline, undisturbed(pipeline):
        rival = pipeline.add("watcher")
        rival.env["KUBECONFIG"] = str(other.kubeconfig)
        assert "recording another cluster" in last_words(rival)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_change_of_scope_can_be_rolled_out(stack, namespace, ending):
    with Pipeline(stack) as pipeline:
        workflows, successor = Workflows(pipeline), pipeline.add("watcher")
        workflows.create("former")
        Workflows(pipeline, namespace).create("later")
        workflows.expect(former="running")
        successor.args = ["--namespace", namespace]
        successor.start()
        assert terms(successor) == 0
        getattr(pipeline.watcher, ending)()
        workflows.expect(former="untracked/out_of_scope", later="running")


def test_a_standby_that_is_refused_its_lease_leads_only_once_the_leader_has_gone(stack, tmp_path):
    with Pipeline(stack) as pipeline, Meddler(stack.kubeconfig) as front:
        standby = pipeline.add("watcher")
        standby.env["KUBECONFIG"] = str(front.write_kubeconfig(tmp_path / "kubeconfig"))
        with undisturbed(pipeline):
            standby.start()
            front.intercept = lambda path, _: 403 if "/leases" in path else None
            eventually(lambda: [code for _, _, code in front.seen].count(403) > 3)
            assert terms(standby) == 0
        pipeline.watcher.stop()
        eventually(lambda: terms(standby) == 1)


def test_a_processor_for_another_schema_is_refused_until_the_first_has_stopped(stack):
    with Pipeline(stack) as pipeline:
        second = pipeline.add("processor", "--database-schema", "other")
        with undisturbed(pipeline):
            assert "another database or schema" in last_words(second)
        pipeline.processor.stop()
        second.start()
        eventually(lambda: len(pipeline.query("SELECT 1 FROM other.runs")) == 2)


def test_processors_for_two_schemas_that_start_together_do_not_share_the_log(stack):
    with Pipeline(stack, start=False) as pipeline:
        names = [f"w{number}" for number in range(30)]
        second = pipeline.add("processor", "--database-schema", "other")
        for service in (pipeline.processor, second, pipeline.watcher):
            service.launch()
        eventually(
            lambda: all(
                "processor started" in each.output() or not each.running
                for each in (pipeline.processor, second)
            )
        )
        eventually(lambda: pipeline.processor.is_ready() or second.is_ready())
        Workflows(pipeline).create(*names)

        def counts():
            # The one that is refused may never have made its tables.
            schemas = pipeline.query("SELECT schemaname FROM pg_tables WHERE tablename = 'runs'")
            query = "SELECT count(*) FROM {schemaname}.runs"
            return {pipeline.query(query.format_map(each))[0]["count"] for each in schemas}

        eventually(lambda: len(names) in counts())
        assert counts() <= {0, len(names)}


def wait(pipeline, *args):
    env = child_environment({"RUNWAKE_API_URL": pipeline.api_url})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(runwake_command("runs", "wait", *args), env=env, **pipes)


def test_waiting_by_name_never_gives_the_outcome_of_a_run_that_was_replaced(stack):
    with Pipeline(stack) as pipeline:
        workflows = Workflows(pipeline)
        workflows.create("deploy")
        workflows.finish("deploy")
        workflows.expect(deploy=DONE)
        [first] = pipeline.query("SELECT uid FROM runs")
        assert pipeline.cli("runs", "wait", "deploy").returncode == 0
        pipeline.watcher.stop()
        workflows.delete("deploy")
        workflows.create("deploy")
        workflows.finish("deploy", "Failed")
        with wait(pipeline, "deploy", "--timeout", "2m") as patient:
            assert pipeline.cli("runs", "wait", first["uid"]).returncode == 0
            hasty = pipeline.cli("runs", "wait", "deploy", "--timeout", "1s")
            assert (hasty.returncode, hasty.stdout) == (124, "")
            assert "may not be the newest" in hasty.stderr
            pipeline.watcher.start()
            assert patient.wait(60) == 1


def test_waiting_on_a_name_that_two_namespaces_have_is_refused(stack, namespace):
    with Pipeline(stack, watcher_args=["--namespace", namespace]) as pipeline:
        for workflows, phase in (
            (Workflows(pipeline), "Failed"),
            (Workflows(pipeline, namespace), "Succeeded"),
        ):
            workflows.create("deploy")
            workflows.finish("deploy", phase)
        eventually(
            lambda: len(pipeline.query("SELECT 1 FROM runs WHERE finished_at > '-infinity'")) == 2
        )
        refused = pipeline.cli("runs", "wait", "deploy")
        assert refused.returncode == 2
        assert "give --namespace" in refused.stderr
        assert pipeline.cli("runs", "wait", f"{pipeline.namespace}/deploy").returncode == 1
