"""The short form of `make fuzz`, with the same cases each time."""

import pytest

from runwake_schemas import TaskEvent
from tests.fuzz.cases import run_case
from tests.fuzz.seeds import seeds
from tests.support.offline import OfflineWatcher


@pytest.fixture(scope="module")
def groups():
    return seeds()


def test_damaged_objects_of_every_kind_give_storable_rows_and_their_deletion_is_seen(groups):
    events = [event for number in range(800) for event in run_case(groups, number, most=100)]
    resources = {differ.resource.name for differ in OfflineWatcher().differs.values()}
    assert {event.resource for event in events} == resources
    assert any(isinstance(event, TaskEvent) and "***" in event.data.name for event in events)
