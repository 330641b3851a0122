"""The web page in a real browser. A module's tests share one, and one processor.

Every test also fails on a console error, or on a request to anywhere but the processor.
"""

from functools import partial

import pytest
import pytest_asyncio

from runwake.simulation import ArgoRun, Cluster
from tests.support.browser import chromium
from tests.support.page import visiting


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as launched:
        yield launched


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def cluster(stack):
    async with Cluster.connect(stack.kubeconfig) as connected:
        yield connected


@pytest.fixture
def new_run(new_run):
    return lambda tasks=("main",), engine=ArgoRun, **options: new_run(engine, tasks, **options)


@pytest.fixture
def visit(browser):
    return partial(visiting, browser)
