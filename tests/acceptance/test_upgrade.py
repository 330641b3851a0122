"""What a released version stored opens whole, and goes on as if nothing had happened."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from runwake.local import KubeClient, Service, Stack
from runwake.local.blocking import run_blocking
from runwake.local.services import running
from tests.released import installation
from tests.support.log import Log
from tests.support.services import run_cli
from tests.support.stack import query
from tests.support.waiting import eventually
from tests.support.workflows import Workflows

RELEASES = sorted(Path(installation.__file__).parent.glob("*.json.xz"))
TABLES = ("runs", "tasks", "pods", "history", "schedules", "volumes")
# The one run that today's rules fold differently.
REFOLDED = "job-copied"


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def released(request, tmp_path):
    stored, stack = installation.read(request.param), Stack(tmp_path / "stack")
    installation.restore_cluster(stack, stored)
    with stack:
        run_blocking(installation.restore_log_and_database(stack, stored))
        yield SimpleNamespace(
            stored=stored,
            stack=stack,
            env=stack.env | {"RUNWAKE_CLUSTER": installation.CLUSTER},
            topic_prefix="runwake",
            namespace=installation.NAMESPACE,
            kube=KubeClient(stack.kubeconfig),
            query=lambda *sql: query(stack.database_url, *sql),
        )


def rows_of(released, columns, schema="public"):
    [refolded] = released.query("SELECT uid FROM runs WHERE name = $1", REFOLDED)
    return {
        table: sorted((row for row in found if refolded["uid"] not in row.values()), key=repr)
        for table, names in columns.items()
        if (found := released.query(f"SELECT {names} FROM {schema}.{table}"))
    }


def audit(released):
    return json.loads(run_cli("audit", "-o", "json", env=released.env).stdout)


def test_a_released_installation_is_upgraded_with_nothing_lost_added_or_repeated(
    released, tmp_path
):
    columns = {
        table: ", ".join(set(released.query(f"SELECT * FROM {table} LIMIT 1")[0]) - {"facts"})
        for table in TABLES
    }
    before, log, workflows = rows_of(released, columns), Log(released), Workflows(released)
    assert len(before["runs"]) == 24
    sent = [record.value for record in log.records("changes")]
    processor, watcher = (Service(n, tmp_path / n, released.env) for n in ("processor", "watcher"))

    with running(processor):
        assert rows_of(released, columns) == before
        report = audit(released)
        assert (report["verdict"], report["older_rules"]) == ("equal", report["runs"])
        with running(watcher):
            clusters = ("clusters", "list", "-o", "json", "--api-url", processor.url)
            whole = "SELECT FROM clusters WHERE pulse ? 'statement'"
            eventually(lambda: released.query(whole))
            eventually(lambda: not json.loads(run_cli(*clusters).stdout)["items"][0]["stale"])
            assert rows_of(released, columns) == before
            assert released.query("SELECT FROM pods WHERE namespace = 'other'") == []

            workflows.patch("argo-live", {"status": {"phase": "Succeeded"}})
            eventually(lambda: workflows.states()["argo-live"] == "succeeded/completed")

        def news():
            values = [record.value for record in log.records("changes")]
            assert len(values) == len({json.loads(each)["id"] for each in values})
            return {json.loads(each)["data"]["run_name"] for each in set(values) - set(sent)}

        eventually(lambda: "argo-live" in news())
        assert news() <= {"argo-live", REFOLDED}
        assert audit(released)["verdict"] == "equal"

    # Older rules excuse only what they can have changed, even in the run that they apply to.
    released.query("UPDATE runs SET state = 'failed' WHERE name = $1", REFOLDED)
    released.query(
        "DELETE FROM tasks WHERE run_uid IN (SELECT uid FROM runs WHERE name = 'job-live')"
    )
    found = {(each["table"], each["field"]) for each in audit(released)["differences"]}
    assert found == {("runs", "state"), ("tasks", "row")}

    (tmp_path / "log.jsonl").write_text(released.stored.export)
    replay = ("replay", "--database-schema", "again", "--from-file", tmp_path / "log.jsonl")
    assert run_cli(*replay, env=released.env).returncode == 0
    assert rows_of(released, columns, "again") == before
