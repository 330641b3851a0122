"""`runwake mapping check` and the doctor hold a mapping against the real API server."""

import json

import pytest

from runwake.doctor import examine
from runwake.doctor.cluster import WatcherScope, check_cluster
from runwake_runtime.kubernetes.client import Kubernetes
from tests.support.access import account
from tests.support.backups import MAPPING, backup, definition
from tests.support.services import run_cli
from tests.support.stack import fresh_namespace, unique_name
from tests.support.waiting import eventually

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
GROUP = f"{unique_name('checked')}.example.com"


@pytest.fixture(scope="module")
def home(stack, kube):
    """A namespace with one backup."""
    kube.create(DEFINITIONS, definition(GROUP))
    with fresh_namespace(stack) as name:
        body = backup("nightly", GROUP, phase="Full", message="no room\x1b[2J")
        eventually(lambda: kube.create(f"/apis/{GROUP}/v1/namespaces/{name}/backups", body))
        eventually(lambda: kube.get(f"/openapi/v3/apis/{GROUP}/v1")["components"])
        yield name
    kube.delete(f"{DEFINITIONS}/backups.{GROUP}")


@pytest.fixture
def mapping(tmp_path):
    def write(old="", new=""):
        (tmp_path / "mapping.yaml").write_text(
            MAPPING.replace("example.com", GROUP).replace(old, new)
        )
        return tmp_path / "mapping.yaml"

    return write


def test_it_prints_the_state_of_each_live_object(stack, home, mapping):
    done = run_cli("mapping", "check", mapping(), env=stack.env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "fits its schema and 1 of its objects" in done.stdout and "\x1b" not in done.stdout
    assert done.stdout.splitlines()[-1].split()[:5] == [
        home,
        "nightly",
        "Full",
        "failed",
        "disk_full",
    ]


def test_the_schema_needs_no_right(stack, kube, home, mapping, tmp_path):
    config = json.loads(stack.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = account(kube, home).token
    (tmp_path / "config").write_text(json.dumps(config))

    flags = ["-ojson", f"--kubeconfig={tmp_path / 'config'}"]
    done = run_cli("mapping", "check", mapping("status.phase", "status.phaze"), *flags)
    [report] = json.loads(done.stdout)
    typo, unlisted = report["checks"]
    assert (done.returncode, typo["fix"], report["runs"]) == (1, "did you mean phase?", [])
    assert unlisted["finding"].startswith("may not list")


@pytest.mark.parametrize(
    ("old", "new", "fixes"),
    [
        ("", "", []),
        ("status.phase", "status.phaze", ["did you mean phase?"]),
        ("status.message", "metadata.lables.a", ["did you mean labels?"]),
        ("kind: Backup", "kind: Backups", ["set `kind` to Backup"]),
        ("plural: backups", "plural: backup", ["set `plural` to backups"]),
        ("/v1", "/v2", [f"set `apiVersion` to {GROUP}/v1"]),
        (".com/", ".org/", ["correct `apiVersion`, or install the engine"]),
        (
            "pods:",
            "pods:\n  through: [{apiVersion: v1, kind: Pod, plural: pod}]",
            ["set `plural` to pods"],
        ),
        (
            "pods:",
            "pods:\n  through: [{apiVersion: v1, kind: Node, plural: nodes}]",
            ["map only namespaced kinds"],
        ),
    ],
)
async def test_the_doctor_fails_on_each_mistake(stack, home, mapping, old, new, fixes):
    scope = WatcherScope([home], [mapping(old, new)], False, None)
    report = await examine({"": lambda: check_cluster(Kubernetes(stack.kubeconfig), scope)})
    assert [each.fix for each in report[""] if each.verdict == "failed"] == fixes
