"""The two ways to try runwake: the demo, and `runwake up` on a cluster that exists."""

import json
import signal
import subprocess
from contextlib import contextmanager

from runwake.local.client import read_url
from runwake.local.ports import LOOPBACK, free_port
from runwake.local.services import child_environment, runwake_command
from runwake.simulation.objects import argo
from tests.support.services import run_cli
from tests.support.waiting import eventually


def test_the_demo_finds_every_result_right():
    result = run_cli("demo", "--once", env={"COLUMNS": "200"}, timeout=280)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "training terminated (deleted)" in result.stdout


def test_up_records_a_cluster_without_writing_to_it_and_keeps_its_data(
    stack, kube, namespace, tmp_path
):
    listen = f"{LOOPBACK}:{free_port()}"
    config, kubeconfig = json.loads(stack.kubeconfig.read_text()), tmp_path / "kubeconfig"
    options = {"dir": tmp_path, "kubeconfig": kubeconfig, "namespace": namespace}
    flags = [f"--{name}={value}" for name, value in (options | {"listen": listen}).items()]

    @contextmanager
    def up():
        kubeconfig.write_text(json.dumps(config))
        command, env = runwake_command("up", *flags), child_environment({})
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert config["current-context"] in process.stdout.readline()
                # The watcher has not started yet, and must not follow this.
                kubeconfig.write_text(json.dumps(config | {"current-context": "another"}))
                yield
            finally:
                process.send_signal(signal.SIGINT)
                process.communicate()
        assert process.returncode == 0

    def states():
        runs = json.loads(read_url(f"http://{listen}/api/v1/runs"))["items"]
        return [run["state"] for run in runs]

    workflows = f"/apis/argoproj.io/v1alpha1/namespaces/{namespace}/workflows"
    kube.create(workflows, argo.started(argo.workflow(namespace, "mine", ["main"])))
    with up():
        eventually(lambda: states() == ["running"], timeout=120)
    kube.delete(f"{workflows}/mine")
    with up():
        eventually(lambda: states() == ["terminated"], timeout=120)
    assert kube.get(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")["items"] == []
