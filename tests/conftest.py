"""Every test runs against servers on loopback, and none can reach a real cluster by accident."""

import os
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from runwake.local import KubeClient, Stack
from runwake.simulation import Cluster
from tests.support.services import Pipeline
from tests.support.stack import fresh_database, fresh_namespace, fresh_topic_prefix

AMBIENT = ("KUBECONFIG", "KUBERNETES_", "RUNWAKE_", "PG")
KEPT = ("RUNWAKE_CACHE_DIR", "RUNWAKE_TEST_")


def pytest_addoption(parser):
    parser.addoption(
        "--share-servers", action="store_true", help="start one stack for all parallel workers"
    )


def pytest_configure(config):
    """Not a fixture, because the Kubernetes client reads KUBECONFIG as soon as it is imported."""
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for name in list(os.environ):
        if name.startswith(AMBIENT) and not name.startswith(KEPT):
            patch.delenv(name)
    # Under a background shell SIGINT is ignored, and the children that tests interrupt inherit it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Otherwise each of the hundreds of child processes would compile runwake anew.
    patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    # Left unset, it would mean ~/.kube/config.
    patch.setenv("KUBECONFIG", "/nonexistent/kubeconfig")


def pytest_xdist_setupnodes(config):
    """Runs before the workers start, which inherit this process's environment."""
    if config.getoption("share_servers") and "RUNWAKE_TEST_STACK" not in os.environ:
        held = ExitStack()
        config.add_cleanup(held.close)
        directory = held.enter_context(tempfile.TemporaryDirectory(prefix="runwake-tests-"))
        held.enter_context(Stack(directory))
        os.environ["RUNWAKE_TEST_STACK"] = directory


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [("service logs", pipeline.logs()) for pipeline in Pipeline.in_use]
    return report


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """The addresses of shared servers. A test that stops a server starts its own `Stack`."""
    if shared := os.environ.get("RUNWAKE_TEST_STACK"):
        yield Stack.attach(Path(shared))
    else:
        with Stack(tmp_path_factory.mktemp("stack")) as started:
            yield started


@pytest.fixture(scope="session")
def kube(stack):
    return KubeClient(stack.kubeconfig)


@pytest.fixture
async def cluster(stack):
    async with Cluster.connect(stack.kubeconfig) as connected:
        yield connected


@pytest.fixture
def database_url(stack):
    with fresh_database(stack) as url:
        yield url


@pytest.fixture
def topic_prefix(stack):
    with fresh_topic_prefix(stack) as prefix:
        yield prefix


@pytest.fixture
def namespace(stack):
    with fresh_namespace(stack) as name:
        yield name


@pytest.fixture(scope="module")
def pipeline(stack):
    """Shared by a module's tests. One that stops a service uses its own `Pipeline(stack)`."""
    with Pipeline(stack) as running:
        yield running
