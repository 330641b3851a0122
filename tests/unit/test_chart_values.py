"""A mistyped value stops the install and is named. What values.yaml describes is all taken."""

import json

import jsonschema
import pytest
import yaml

from runwake.notifier.routes import Entry, Match
from tests.support.chart import CHART, LEAST, helm, render

SCHEMA = json.loads((CHART / "values.schema.json").read_text())
DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())
# Their keys are Kubernetes' or the user's own.
FREE = {"podSecurityContext", "securityContext", "requests", "limits", "labels"}


def levels(values, path=()):
    yield path
    for key, value in values.items():
        if isinstance(value, dict) and value and key not in FREE:
            yield from levels(value, (*path, key))


def test_every_level_refuses_an_unknown_key():
    validator = jsonschema.Draft7Validator(SCHEMA)
    validator.check_schema(SCHEMA)
    validator.validate(DEFAULTS)
    for path in levels(DEFAULTS):
        values = {"mistyped": "x"}
        for key in reversed(path):
            values = {key: values}
        assert not validator.is_valid(values), path


def test_a_route_takes_the_keys_of_a_routes_file():
    route = SCHEMA["definitions"]["route"]["properties"]
    assert set(route) == set(Entry.__struct_fields__)
    assert set(route["match"]["properties"]) == set(Match.__struct_fields__)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("processor.retension=90d", "retension"),
        ("watcher.namespace=ml", "'namespace'"),
        ("watcher.namespaces=ml", "/watcher/namespaces"),
        ("guard.dryRun=no", "/guard/dryRun"),
        ("notifier.routes[0].name=a,notifier.routes[0].match.namespaces=ml", "'namespaces'"),
        ("networkPolicy.apiFrom[0].podSelector.app=proxy", "'app'"),
        ("processor.auth.otherClusters.west.server=https://west", "'token'"),
        ("processor.auth.oidc.issuerUrl=https://login", "clientIds"),
        ("ingress.enabled=true", "ingress.host"),
        ("ingress.enabled=true,ingress.host=a,networkPolicy.enabled=true", "apiFrom"),
    ],
)
def test_helm_names_the_mistake(setting, named):
    done = helm("template", CHART, "--set", setting, values=LEAST, check=False)
    assert done.returncode and named in done.stderr


def test_values_are_taken_as_people_write_them():
    values = LEAST | {
        "global": {"team": "platform"},
        "image": {"repository": "runwake", "tag": 7},
        "watcher": {"namespaces": ["ml", 2024], "resources": {"limits": None}},
        "podSecurityContext": {"runAsUser": None, "runAsGroup": None, "fsGroup": 1},
    }
    text = json.dumps(render(values))
    assert "runwake:7" in text and "ml,2024" in text and "runAsUser" not in text
