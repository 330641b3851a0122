import pytest

from tests.support.argo import node, tasks_of

CLAIM = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: {{workflow.name}}-data\n"
CLONE = "spec:\n  dataSource:\n    kind: VolumeSnapshot\nkind: 'PersistentVolumeClaim'\n"
SNAPSHOT = "spec:\n  source:\n    kind: PersistentVolumeClaim\nkind: VolumeSnapshot\n"
NAME = {"jsonPath": "{.metadata.name}"}


def resource(manifest, action="create", **fields):
    return {"resource": {"action": action, "manifest": manifest}, **fields}


def output(name, source=None, value="old-data"):
    return {"name": name, "value": value, "valueFrom": source}


def claims_of(template, outputs, phase="Succeeded"):
    nodes = node(".a", phase, templateName="t", outputs={"parameters": outputs})
    (task,) = tasks_of(nodes, spec={"templates": template and [{"name": "t", **template}]})
    return task.made_claims


@pytest.mark.parametrize(
    ("template", "outputs"),
    [
        (resource(CLAIM), [output("out", NAME)]),
        (resource(CLONE, "apply"), [output("out", {"jqFilter": ".metadata.name"})]),
        (resource('{"kind": "PersistentVolumeClaim"}'), [output("out", NAME)]),
        (resource(CLAIM, outputs={"parameters": [output("out", NAME, None)]}), [output("out")]),
        (resource(CLAIM), [output("claim"), output("phase", value="bound")]),
        (None, [output("pvc", NAME)]),
        (None, [output("create-volume-name")]),
        (None, [output("a-name", NAME), output("a-manifest", value=CLAIM)]),
        (
            None,
            [output("a-name", NAME), output("a-size", {"jsonPath": ".status.capacity.storage"})],
        ),
    ],
)
def test_an_output_that_is_a_claims_name_is_kept(template, outputs):
    assert claims_of(template, outputs) == ("old-data",)
    assert claims_of(template, outputs, "Failed") == ()


@pytest.mark.parametrize(
    ("template", "outputs"),
    [
        (resource(SNAPSHOT), [output("volume-name", NAME)]),
        (resource("kind: Secret"), [output("claim", NAME)]),
        (resource(CLAIM, "delete"), [output("claim", NAME)]),
        (resource(CLAIM), [output("claim", {"jsonPath": "{.metadata.labels.key}"})]),
        (resource(CLAIM), [output("claim", NAME, "Not a name")]),
        (resource(CLAIM), [output("claim", NAME, 7)]),
        ({"container": {}}, [output("pvc-name")]),
        (None, [output("pvc-name", {"path": "/out"})]),
        (None, [output("claim")]),
        (None, [output("user-name", NAME)]),
        (None, [output("volume-name", NAME), output("volume-manifest", value=SNAPSHOT)]),
    ],
)
def test_any_other_output_is_not(template, outputs):
    assert claims_of(template, outputs) == ()


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        (
            {"templateName": "t"},
            {"storedWorkflowTemplateSpec": {"templates": [resource(CLAIM, name="t")]}},
        ),
        (
            {"templateName": "t", "templateScope": "namespaced/lib"},
            {"storedTemplates": {"namespaced/lib/t": resource(CLAIM)}},
        ),
        (
            {"templateRef": {"name": "lib", "template": "t", "clusterScope": True}},
            {"storedTemplates": {"cluster/lib/t": resource(CLAIM)}},
        ),
    ],
)
def test_a_template_is_found_wherever_argo_stores_it(fields, status):
    nodes = node(".a", "Succeeded", outputs={"parameters": [output("out", NAME)]}, **fields)
    assert tasks_of(nodes, status=status)[0].made_claims == ("old-data",)
