"""Every recording and every plot gets its cause, in the list as in the view, in any order."""

from random import Random

import pytest

from runwake.local.blocking import run_blocking
from runwake_processor.store.database import Database
from runwake_schemas import decode_event
from tests.causes import failures, hangs, reports, stops  # noqa: F401 (they fill the table)
from tests.causes.table import CASES
from tests.support.explained import explanation, findings_by_cluster, read_runs, store_and_explain
from tests.support.offline import EXPECTED, interleaved, recording, records_of, with_duplicates
from tests.support.plots import Plot
from tests.support.stack import fresh_database, query


def log_of(name):
    if name not in CASES:
        return records_of(recording(name), name)
    CASES[name].play(plot := Plot())
    return plot.records(name)


@pytest.fixture(scope="module")
def logs():
    return {name: log_of(name) for name in (*CASES, *EXPECTED)}


@pytest.fixture(scope="module")
def url(stack, logs):
    with fresh_database(stack) as url:
        run_blocking(store_and_explain(Database(url), [r for log in logs.values() for r in log]))
        yield url


@pytest.fixture(scope="module")
def runs(url):
    return run_blocking(read_runs(Database(url)))


@pytest.fixture(scope="module")
def findings(url, logs):
    return run_blocking(findings_by_cluster(url, {name: logs[name] for name in CASES}, hours=2))


@pytest.mark.parametrize("name", CASES)
def test_a_plot_gets_its_cause_and_findings(name, runs, findings):
    case = CASES[name]
    [run] = [each for each in runs if (each["cluster"], each["name"]) == (name, "r")]
    text = explanation(run).lower()

    assert (run["state"], run["cause"]["reason"]) == (case.state, case.reason), text
    assert [part for part in case.says if part.lower() not in text] == [], text
    assert [part for part in case.not_says if part.lower() in text] == [], text
    assert {key: run["view"][key] for key in case.fields} == case.fields
    stuck = [each for each in findings[name] if each["kind"] == "stuck"]
    assert [each["evidence"]["cause"] for each in stuck] == list(case.stuck)
    assert {each["top_run_uid"] for each in stuck} <= {run["uid"]}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_recording_gets_its_cause(name, runs):
    for expected in EXPECTED[name]:
        [run] = [each for each in runs if (each["cluster"], each["uid"]) == (name, expected["uid"])]
        text = explanation(run).lower()
        assert [part for part in expected.get("cause", ()) if part not in text] == [], text
        if "tasks" not in expected:
            assert run["cause"]["reason"] == expected.get("reason", run["cause"]["reason"])
        assert run["state"] != "succeeded" or run["cause"]["reason"] is None


def test_a_list_says_what_the_view_says(runs):
    for run in runs:
        view = run["view"]
        assert run["cause"] == {key: view["cause"][key] for key in run["cause"]}
        assert run["task_counts"] == view["task_counts"]


async def test_the_filters_find_exactly_the_runs_of_a_cause_and_the_top_runs(url, runs):
    async def found(**filters):
        return {(r["cluster"], r["uid"]) for r in await read_runs(Database(url), False, **filters)}

    def having(condition):
        return {(run["cluster"], run["uid"]) for run in runs if condition(run)}

    for reason in ("out_of_memory", "deadline", "deleted", "mount"):
        wanted = having(lambda run, reason=reason: run["cause"]["reason"] == reason)
        assert await found(cause=reason) == wanted != set()
    assert await found(top=True) == having(lambda run: run["view"]["parent"] is None)
    assert await found(top=False) == having(lambda run: run["view"]["parent"]) != set()


@pytest.mark.parametrize("seed", range(3))
async def test_any_interleaving_of_objects_stores_the_same_causes(seed, logs, runs, database_url):
    random, database = Random(seed), Database(database_url)
    records = [record for log in logs.values() for record in log]

    def identity(record):
        return (event := decode_event(record)).cluster, event.subject

    shuffled = with_duplicates(interleaved(records, identity, random), random)
    await store_and_explain(database, shuffled, batch_size=400)

    def told(listed):
        return {(r["cluster"], r["uid"]): (r["cause"], r["task_counts"]) for r in listed}

    assert told(await read_runs(database, False)) == told(runs)


def test_kubeflows_tasks_go_by_their_authors_names(url):
    tasks = query(url, "SELECT * FROM tasks WHERE cluster = 'kubeflow/v2-succeeds' ORDER BY name")
    assert sorted((each["group_path"] or "", each["name"]) for each in tasks) == [
        ("", "Prepare the data"),
        ("", "report"),
        ("condition-branches-3", "condition-5"),
        ("condition-branches-3/is-good", "deploy"),
        ("for-loop-2[0]", "shard"),
        ("for-loop-2[1]", "shard"),
    ]
    assert [each["compiled_name"] for each in tasks if each["compiled_name"]] == ["prepare"]
