"""What the watcher can no longer see is untracked, never terminated, and comes back."""

import json
from contextlib import contextmanager

from runwake.local import custom_resource_definition
from tests.support.services import Pipeline
from tests.support.stack import unique_name
from tests.support.waiting import eventually
from tests.support.workflows import Workflows

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
READ = ["get", "list", "watch"]


def watch_statuses(pipeline):
    rows = pipeline.query("SELECT watches FROM clusters")
    return {w["resource"]: w["status"] for row in rows for w in json.loads(row["watches"])}


def restart_with(pipeline, *args):
    pipeline.watcher.stop()
    pipeline.watcher.args = list(args)
    pipeline.watcher.start()


@contextmanager
def namespaced_pipeline(stack, tmp_path):
    """The watcher has a Role in its namespace and nothing else. Also yields a way to edit it."""
    with Pipeline(stack, start=False) as pipeline:
        kube, namespace = pipeline.kube, pipeline.namespace
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}"
        name = {"metadata": {"name": "watcher"}}
        kube.create(accounts, name)
        kube.create(f"{rbac}/roles", name)
        binding = {
            "roleRef": {"kind": "Role", "name": "watcher"},
            "subjects": [{"kind": "ServiceAccount", "name": "watcher"}],
        }
        kube.create(f"{rbac}/rolebindings", name | binding)

        def allow(*resources):
            rules = [{"apiGroups": ["*"], "resources": list(resources), "verbs": READ}]
            kube.patch(f"{rbac}/roles/watcher", {"rules": rules})

        config = json.loads(stack.kubeconfig.read_text())
        token = kube.create(f"{accounts}/watcher/token", {"spec": {}})["status"]["token"]
        config["users"][0]["user"]["token"] = token
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        pipeline.watcher.env["KUBECONFIG"] = str(tmp_path / "kubeconfig")
        allow("pods", "workflows")
        pipeline.start()
        yield pipeline, allow


def test_a_lost_permission_untracks_and_its_return_settles_what_happened(stack, tmp_path):
    with namespaced_pipeline(stack, tmp_path) as (pipeline, allow):
        workflows = Workflows(pipeline)
        workflows.create("stays", "goes", "done")
        workflows.finish("done")
        workflows.expect(stays="running", goes="running", done="succeeded/completed")
        statuses = eventually(lambda: watch_statuses(pipeline))
        assert (statuses["jobs.batch"], statuses["rayjobs.ray.io"]) == ("forbidden", "absent")

        allow("pods")
        # An open watch outlives its permission; a restart spares the wait for its end.
        restart_with(pipeline, *pipeline.watcher.args)
        hidden = "untracked/forbidden"
        workflows.expect(stays=hidden, goes=hidden, done="succeeded/completed")

        workflows.delete("goes")
        allow("pods", "workflows")
        workflows.expect(stays="running", goes="terminated/vanished", done="succeeded/completed")
        assert workflows.history("stays") == ["running", "untracked", "running"]
        assert eventually(workflows.gaps) == {"forbidden"}


def test_a_narrowed_namespace_untracks_and_a_widened_one_tracks_again(stack, namespace):
    with Pipeline(stack, watcher_args=["--namespace", namespace]) as pipeline:
        both, workflows = list(pipeline.watcher.args), Workflows(pipeline)
        workflows.create("inside")
        Workflows(pipeline, namespace).create("outside")
        workflows.expect(inside="running", outside="running")
        restart_with(pipeline, "--namespace", pipeline.namespace)
        workflows.expect(inside="running", outside="untracked/out_of_scope")
        restart_with(pipeline, *both)
        workflows.expect(inside="running", outside="running")
        assert workflows.history("inside") == ["running"]


def test_leaving_a_selector_is_not_a_deletion(stack):
    with Pipeline(stack) as pipeline:
        workflows, left = Workflows(pipeline), "untracked/left_selector"
        workflows.create("relabelled", "deleted", labels={"team": "a"})
        workflows.create("other", labels={"team": "b"})
        workflows.expect(relabelled="running", deleted="running", other="running")
        restart_with(pipeline, *pipeline.watcher.args, "--selector", "team=a")
        workflows.patch("relabelled", {"metadata": {"labels": {"team": "c"}}})
        workflows.delete("deleted")
        workflows.expect(relabelled=left, deleted="terminated/deleted", other=left)
        workflows.patch("other", {"metadata": {"labels": {"team": "a"}}})
        workflows.expect(relabelled=left, deleted="terminated/deleted", other="running")


def test_a_kind_is_picked_up_when_it_appears_and_untracked_when_it_is_removed(stack, tmp_path):
    group = f"{unique_name()}.example.com"
    mapping = {
        "engine": "example",
        "resource": {"apiVersion": f"{group}/v1", "kind": "Task", "plural": "tasks"},
        "phase": "status.phase",
        "states": {"Running": "running"},
    }
    (tmp_path / "mapping.yaml").write_text(json.dumps(mapping))
    with Pipeline(stack, watcher_args=["--mapping", str(tmp_path / "mapping.yaml")]) as pipeline:
        kube, record = pipeline.kube, Workflows(pipeline)
        kube.create(DEFINITIONS, custom_resource_definition(f"{group}/v1", "Task", "tasks"))
        body = {"apiVersion": f"{group}/v1", "kind": "Task", "metadata": {"name": "late"}}
        path = f"/apis/{group}/v1/namespaces/{pipeline.namespace}/tasks"
        eventually(lambda: kube.create(path, body | {"status": {"phase": "Running"}}))
        record.expect(late="running")
        assert not pipeline.query("SELECT 1 FROM history WHERE backfill")
        kube.delete(f"{DEFINITIONS}/tasks.{group}")
        record.expect(late="untracked/resource_removed")
        assert record.history("late") == ["running", "untracked"]
