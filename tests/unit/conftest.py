import pytest


@pytest.fixture(scope="session")
def stack():
    pytest.fail("`make test-fast` starts no server: move this test to tests/integration")
