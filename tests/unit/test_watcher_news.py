"""What the watcher sends, and what it keeps to itself."""

import json
from random import Random

import pytest

from runwake.simulation.objects import argo, meta
from runwake_schemas import RunEvent, TaskEvent, decode_event
from runwake_watcher.decode.decoder import Damaged, Lines, decode_page
from runwake_watcher.publish.inventory import Inventory
from tests.support.offline import OfflineWatcher, fold, recording
from tests.support.plots import Plot, ended, restarted, running


def workflow(nodes, phase="Running"):
    body = argo.started(argo.workflow("ns", "big", []))
    body["metadata"]["uid"] = "u"
    for number in range(nodes):
        node = {"id": f"n{number}", "name": f"big.n{number}", "type": "Pod", "phase": phase}
        body["status"]["nodes"][f"n{number}"] = node
    return body


@pytest.mark.parametrize("storage", ["plain", "compressed"])
def test_one_changed_node_among_ten_thousand_is_one_event(storage):
    watcher, body = OfflineWatcher(), workflow(10_000)
    assert len(watcher.records("ADDED", argo.packed(body, storage))) == 10_001
    body["status"]["nodes"]["n7"]["phase"] = "Succeeded"
    [event] = watcher.see("MODIFIED", argo.packed(body, storage))
    assert (event.data.id, event.data.state) == ("n7", "succeeded")


def test_a_node_is_news_even_if_another_had_the_same_bytes_before():
    watcher, body = OfflineWatcher(), workflow(0)
    body["status"]["nodes"] = {"a": {"phase": "Pending"}}
    watcher.see("ADDED", body)
    body["status"]["nodes"] = {"a": {"phase": "Running"}, "b": {"phase": "Pending"}}
    assert [event.data.id for event in watcher.see("MODIFIED", body)] == ["a", "b"]


def test_bookkeeping_is_no_news():
    watcher, body = OfflineWatcher(), workflow(2)
    watcher.see("ADDED", body)
    noise = {
        "metadata": {"labels": {argo.PREFIX + "workflow-archiving-status": "Pending"}},
        "status": {"progress": "1/2", "nodes": {"n1": {"resourcesDuration": {"cpu": 3}}}},
    }
    assert watcher.see("MODIFIED", meta.merged(body, noise)) == []


def test_a_reopening_resends_what_remains_so_that_nothing_flickers():
    watcher, body = OfflineWatcher(), workflow(3, "Succeeded")
    failures = {"n1": {"phase": "Failed"}, "n2": {"phase": "Failed"}}
    body = meta.merged(body, {"status": {"phase": "Failed", "nodes": failures}})
    first = watcher.see("ADDED", body)
    nodes = {"n1": {"phase": "Pending"}, "n2": None}
    second = watcher.see("MODIFIED", meta.merged(body, {"status": {"phase": None, "nodes": nodes}}))
    assert [type(event) for event in second] == [TaskEvent, RunEvent, TaskEvent]
    later = [change for change in fold(first + second)[1] if change.run_attempt == 2]
    assert [(change.task_id, change.state) for change in later] == [
        (None, "running"),
        ("n1", "pending"),
        ("n2", "pending"),
    ]


def test_a_transaction_holds_events_in_the_order_of_their_writes():
    watcher, body = OfflineWatcher(), workflow(0)
    for source, revision in ((body, "10"), (meta.stored(argo.pod(body, "n0"), 9), "9")):
        differ = watcher.differs[source["apiVersion"].rpartition("/")[0], source["kind"]]
        differ.diff(differ.decoder.item(json.dumps(source).encode()), revision, False)
    assert [decode_event(value).revision for _, value in watcher.buffer.take()[0]] == ["9", "10"]


def test_the_memory_survives_its_own_records_and_empties_with_the_cluster():
    watcher, stored = OfflineWatcher(), Inventory("test")
    notices = recording("argo/deleted-mid-run")
    for notice in notices:
        watcher.records(notice["type"], notice["object"])
        for key, value in watcher.inventory.take_records():
            stored.restore(key, value)
        assert sorted(stored.objects()) == sorted(watcher.inventory.objects())
        assert (stored.tasks, len(stored)) == (watcher.inventory.tasks, stored.header.size)
    assert len(stored) == 0


@pytest.mark.parametrize("seed", range(20))
def test_lines_do_not_depend_on_where_chunks_end(seed):
    random, lines = Random(seed), Lines()
    wanted = [b"x" * random.randint(1, 40) for _ in range(30)]
    stream, found = b"\n".join(wanted) + b"\nunfinished", []
    while stream:
        cut = random.randint(1, 60)
        found += map(bytes, lines.feed(stream[:cut]))
        stream = stream[cut:]
    assert found == wanted


def test_an_object_nested_too_deeply_to_decode_keeps_its_identity():
    deep = '{"a":' * 9000 + '"]\\""' + "}" * 9000
    body = f'{{"metadata":{{"uid":"u","name":"deep"}},"spec":{{"unread":{deep}}}}}'
    decoder = OfflineWatcher().differs["argoproj.io", "Workflow"].decoder
    page = decode_page(f'{{"metadata":{{"resourceVersion":"1"}},"items":[{body}]}}'.encode())
    notice = decoder.notice(f'{{"type":"ADDED","object":{body}}}'.encode())
    assert decoder.item(page.items[0]).metadata.name == notice.object.metadata.name == "deep"


def test_an_error_in_a_watch_is_a_status_whatever_the_resource():
    status = {"kind": "Status", "metadata": {}, "status": "Failure", "code": 410}
    for differ in OfflineWatcher().differs.values():
        assert differ.decoder.notice(meta.watch_line("ERROR", status)).object.code == 410


def test_a_body_that_breaks_its_shape_is_damaged_and_names_the_field():
    body = meta.merged(workflow(0), {"status": {"startedAt": "x"}})
    decoder = OfflineWatcher().differs["argoproj.io", "Workflow"].decoder
    source = decoder.notice(meta.watch_line("ADDED", body)).object
    assert isinstance(source, Damaged)
    assert "startedAt" in source.cause


@pytest.mark.parametrize("kept", [True, False])
def test_termination_messages_can_be_left_out(kept):
    plot = Plot()
    last = ended("c", 1, 0, message="last words")
    pod = plot.pod(plot.add("Job", "r"), "p", restarted(running("c"), 1, last), policy="OnFailure")
    plot.report(pod, 5, "Failed", last)
    records = plot.records(termination_messages=kept)[1:]
    assert [b"last words" in record for record in records] == [kept, kept]


def test_a_warning_about_another_namespaces_uid_is_ignored():
    plot = Plot()
    plot.warn(plot.add("Job", "r", metadata={"namespace": "theirs"}), 1, "FailedCreate", "no")
    assert len(plot.records()) == 1
