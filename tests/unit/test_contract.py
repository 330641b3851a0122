"""The published schemas match the types, and what an earlier version wrote can still be read."""

import json
from typing import get_args

import msgspec
import pytest

from runwake_schemas import HEADERS, ChangeEvent, Event, Trigger, decode_event, encode
from runwake_schemas.describing import documents
from tests.support.contract import ROOT, check_record, validator
from tests.support.offline import fold, recording, records_of

READERS = {"event": decode_event, "change": msgspec.json.Decoder(ChangeEvent).decode}


def samples(name):
    files = sorted((ROOT / "tests" / "samples").glob(f"*/{name}s.jsonl"))
    return [line for file in files for line in file.read_bytes().splitlines()]


def holds(now, then):
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("name", documents())
def test_the_generated_files_are_current(name):
    stored = (ROOT / "schemas" / name).read_bytes()
    assert stored == documents()[name], "run: python -m runwake_schemas.describing schemas"


@pytest.mark.parametrize("name", READERS)
def test_stored_samples_are_still_read_with_every_field(name):
    assert samples(name)
    for sample in samples(name):
        check_record(name, HEADERS, b"key", sample)
        assert holds(json.loads(encode(READERS[name](sample))), json.loads(sample))


def test_there_is_a_sample_of_every_subject_and_trigger():
    assert {type(decode_event(each)) for each in samples("event")} == set(get_args(Event))
    changes = [json.loads(each)["data"] for each in samples("change")]
    assert {change["trigger"] for change in changes} == set(get_args(Trigger))
    assert {change["subject"] for change in changes} == {"run", "task", "pod"}


@pytest.mark.parametrize(
    "scenario",
    [
        "argo/memoized-missing-claim",
        "flyte/task-retried",
        "job/cronjob-replace",
        "volcano/restart-job-on-failure",
    ],
)
def test_what_real_controllers_cause_is_valid(scenario):
    log = records_of(recording(scenario))
    changes = fold(map(decode_event, log))[1]
    assert changes
    for value in log:
        check_record("event", HEADERS, b"key", value)
    for change in changes:
        check_record("change", HEADERS, b"key", encode(ChangeEvent.of(change)))


@pytest.mark.parametrize("name", READERS)
def test_the_schemas_allow_new_fields_and_refuse_a_broken_record(name):
    sample = json.loads(samples(name)[0])
    assert validator(name).is_valid(sample | {"novel": 1})
    assert not validator(name).is_valid(sample | {"data": {"state": 7}})
    assert not validator(name).is_valid(sample | {"type": "other"})


@pytest.mark.parametrize("example", ["outcomes.py", "controller.py"])
def test_the_docs_show_the_examples_as_they_are(example):
    page = (ROOT / "docs/how-to/write-a-consumer.md").read_text()
    assert (ROOT / "examples" / example).read_text() in page
