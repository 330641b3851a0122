"""A query is never answered as if part of it had not been asked."""

import re

import pytest

from runwake_schemas import LABELS_CUT
from tests.support.access import ROUTES
from tests.support.api import api_client
from tests.support.workflows import Workflows


@pytest.fixture(scope="module")
def api(pipeline):
    with api_client(pipeline.processor) as client:
        yield client


def filled(path):
    return re.sub(r"\{\w+\}", "x", path.removeprefix("/api/v1"))


def test_every_route_refuses_what_it_does_not_declare_and_lists_what_it_does(api):
    documented = api.get("/openapi.json").json()["paths"]
    paths = [path for path in ROUTES if path.startswith("/api/v1/") and "{path" not in path]
    assert set(documented) & set(paths) == {each for each in documented if each.startswith("/api/")}
    for path in paths:
        problem = api.get(filled(path), params={"zzz": ""}).json()
        assert problem["status"] == 400 and "unknown parameter 'zzz'" in problem["detail"], path
        declared = documented.get(path, {}).get("get", {}).get("parameters", ())
        names = sorted(each["name"] for each in declared if each["in"] == "query")
        assert problem["detail"].endswith(f"takes {', '.join(names) or 'none'}"), path


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("namespce=a", "'namespce'; did you mean 'namespace'?"),
        ("LIMIT=1", "did you mean 'limit'?"),
        ("states=failed", "did you mean 'state'?"),
        ("name=a&name=b", "'name' may be given only once"),
        ("%0A=1", "unknown parameter '\\n'"),
    ],
)
def test_the_mistake_is_named(api, query, said):
    answer = api.get(f"/runs?{query}")
    assert answer.status_code == 400 and said in answer.json()["detail"]


def test_lists_repeat_and_the_page_keeps_its_own_query(api, pipeline):
    assert api.get("/runs?state=failed&state=running&limit=1").status_code == 200
    assert api.get(f"{pipeline.api_url}/?run=x").status_code == 200


def test_a_run_with_very_many_labels_is_never_missed(api, pipeline):
    workflows = Workflows(pipeline)
    workflows.create("many", labels={f"k{n:04}": "v" for n in range(300)})
    workflows.create("too-many", labels={f"k{n:04}": "v" for n in range(4000)})
    workflows.expect(many="running", **{"too-many": "running"})

    def found(selector):
        items = api.get("/runs", params={"label": selector}).json()["items"]
        return {run["name"]: LABELS_CUT in run["labels"].items() for run in items}

    assert found("k0299=v") == {"many": False, "too-many": True}
    assert found("k3999=v") == found("k3999") == {"too-many": True}
    assert found("k0000=other") == {}
