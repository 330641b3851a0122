import pytest

from tests.support.stack import unique_name


@pytest.fixture
def new_run(cluster, pipeline):
    def create(engine, tasks=("main",), name=None, **options):
        name = name or unique_name("run")
        return engine.create(cluster, pipeline.namespace, name, tasks, **options)

    return create
