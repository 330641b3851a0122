"""Each text that an engine reads is masked, and tasks stay themselves."""

from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from runwake.simulation.objects import argo, batch, kubeflow, meta
from runwake_watcher.engines import job
from runwake_watcher.publish.run_diffing import RunDiffer
from tests.fuzz.judging import judge
from tests.fuzz.seeds import seeds
from tests.support.argo import id_of, node
from tests.support.bodies import flyte, pod_of, stored, workflow
from tests.support.credentials import PASSWORD
from tests.support.offline import EXPECTED, OfflineWatcher, fold, recording, records_of

URL = f"https://me:{PASSWORD}.{PASSWORD}/{PASSWORD}@host/a"
IDENTITY = ("apiVersion", "kind", "uid", "namespace")


def _each_text_replaced(value):
    """Copies in which one string, or one key, holds a secret."""
    if isinstance(value, str):
        yield URL
    elif isinstance(value, list):
        for index, item in enumerate(value):
            for changed in _each_text_replaced(item):
                yield [*value[:index], changed, *value[index + 1 :]]
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in IDENTITY:
                yield value | {URL: item}
                yield from (value | {key: changed} for changed in _each_text_replaced(item))


def test_no_text_of_any_kind_of_object_lets_a_secret_out():
    masked_kinds = set()
    for kind, group in seeds().items():
        body, _ = max(group, key=lambda seed: len(str(seed[0].get("status"))))
        body = body | {"metadata": body["metadata"] | {"resourceVersion": ""}}
        watcher = OfflineWatcher()
        for changed in _each_text_replaced(body):
            identity = {"name": body["metadata"]["name"], "resourceVersion": ""}
            changed["metadata"] = changed["metadata"] | identity
            sent = b"".join(watcher.records("DELETED", changed))
            assert PASSWORD.encode() not in sent
            if b"***" in sent:
                masked_kinds.add(kind[0].rpartition("/")[2])
    assert masked_kinds >= {"Pod", "Workflow", "FlyteWorkflow", "Job", "TaskRun", "CronWorkflow"}


@pytest.mark.parametrize("marks", [{}, kubeflow.identity("id", "name")], ids=["argo", "kubeflow"])
@pytest.mark.parametrize("shown", ["node-id", "node-name"])
def test_items_that_differ_only_in_a_secret_stay_two_tasks_with_their_own_pods(marks, shown):
    paths = [f".load(0:https://me:{PASSWORD}{number}@host/a)" for number in (1, 2)]
    run = meta.merged(workflow(node(paths[0]) | node(paths[1])), marks)
    written = [{"node-id": id_of(path), "node-name": "run" + path}[shown] for path in paths]
    pods = [
        pod_of(run, metadata={"uid": f"p{number}", "annotations": {argo.PREFIX + shown: text}})
        for number, text in enumerate(written)
    ]
    [record] = fold(judge(run, *pods, secrets=[PASSWORD]))[0].runs.values()
    joined = {
        task.id: [each.facts.uid for each in task.attempts.ordered]
        for task in record.tasks.values()
    }
    assert joined == {id_of(paths[0]): ["p0"], id_of(paths[1]): ["p1"]}


def test_ids_made_of_free_text_are_masked_and_still_tell_tasks_apart():
    texts = [f"token={PASSWORD}{number}" for number in (1, 2)]
    run, index = stored(meta.JOB), batch.PREFIX + "job-completion-index"
    pods = [
        pod_of(run, metadata={"uid": f"p{number}", "annotations": {index: text}})
        for number, text in enumerate([*texts, texts[0]])
    ]
    for bodies, attempts in ([run, *pods], [1, 2]), ([flyte({text: {} for text in texts})], [0, 0]):
        [record] = fold(judge(*bodies, secrets=[PASSWORD]))[0].runs.values()
        assert sorted(len(task.attempts.ordered) for task in record.tasks.values()) == attempts


def test_the_cause_of_an_unreadable_object_is_masked_in_the_event_and_the_log():
    def refuse(_):
        raise ValueError(f"can't read {URL}")

    watcher = OfflineWatcher()
    engine = replace(job.ENGINE, read=refuse)
    watcher.differs["batch", "Job"] = RunDiffer(watcher.buffer, engine, {})
    with capture_logs() as logs:
        [event] = watcher.see("ADDED", stored(meta.JOB))
    assert event.data.unreadable == logs[0]["cause"] == "can't read https://me:***@host/a"


@pytest.mark.parametrize("name", EXPECTED)
def test_nothing_in_a_recording_is_taken_for_a_secret(name):
    records = records_of(recording(name))
    assert records and not any(b"***" in record for record in records)
