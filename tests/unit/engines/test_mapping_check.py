"""A mapping is held against a definition and objects in a file."""

import json
import re

import pytest
import yaml

from runwake.doctor.kinds import Sample, sample_files
from runwake.doctor.mappings import check_mapping
from runwake_runtime.errors import UserError
from runwake_watcher.mappings import SHIPPED, load_mappings
from tests.support.backups import MAPPING, backup, definition
from tests.support.offline import EXPECTED, recording

OBJECTS = [
    backup("new"),
    backup("full", phase="Full", message="see --token=hunter2", since="2026-01-01T00:00:00Z"),
]


@pytest.fixture
def check(tmp_path):
    def check(objects, old="", new=""):
        (tmp_path / "mapping.yaml").write_text(MAPPING.replace(old, new))
        content = objects if isinstance(objects, bytes) else yaml.safe_dump_all(objects).encode()
        (tmp_path / "objects").write_bytes(content)
        [mapping] = load_mappings([tmp_path / "mapping.yaml"]).values()
        return check_mapping(mapping, sample_files([tmp_path / "objects"]))

    return check


def said(verdict):
    return "\n".join(f"{each.verdict}: {each.finding}; {each.fix}" for each in verdict.checks)


LISTED = {"kind": "List", "items": [definition(), *OBJECTS]}


@pytest.mark.parametrize(
    "saved",
    [
        [definition(), *OBJECTS],
        json.dumps(LISTED, indent="\t").encode(),
        yaml.safe_dump(LISTED).replace("\n", "\r\n").encode("utf-16"),
        yaml.safe_dump(LISTED)
        .replace("'2026-01-01T00:00:00Z'", "2026-01-01T00:00:00Z")
        .encode("utf-8-sig"),
    ],
    ids=["documents", "json", "utf-16", "bare time"],
)
def test_each_object_gets_the_watchers_state_however_it_was_saved(check, saved):
    verdict = check(saved)
    assert [each.verdict for each in verdict.checks] == ["ok"]
    assert [(run["name"], run["state"], run["reason"]) for run in verdict.runs] == [
        ("new", "pending", None),
        ("full", "failed", "disk_full"),
    ]
    assert "see --token=" in verdict.runs[1]["message"] and "hunter2" not in str(verdict)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "status.phase",
            "status.phaze",
            "failed: .*schema lacks the field phaze; did you mean phase",
        ),
        ("status.phase", "status", "failed: .*is an object"),
        ("status.message", "status.message.text", "failed: .*lacks the field text"),
        ("status.message", "status.conditions.type", "failed: .*lacks the field type"),
        ("status.message", "status.conditions[?typ=='A'].type", "failed: .*field typ;"),
        ("status.message", "status.conditions[0].tipe", "failed: .*field tipe;"),
        ("status.message", "max_by(status.conditions, &tyme).type", "failed: .*field tyme;"),
        ("status.message", "spec.a || join('', status.conditions[].b)", "field a;.*\n.*field b;"),
        ("status.message", "abs(status.message)", "failed: full would be unreadable"),
        ("status.since", "status.phase", "warning: .*not always a time"),
        ("metadata.labels", "metadata.label", "failed: `pods.task`.*did you mean labels"),
        ("Done:", "Dome:", "failed: `states` lacks Done.*\nwarning: `states` has Dome"),
        ("kind: Backup", "kind: BackUp", "failed: .*set `kind` to Backup"),
        ("plural: backups", "plural: backup", "failed: .*set `plural` to backups"),
        ("/v1", "/v0", "failed: .*not served in the version v0; .* example.com/v1"),
        ("example.com", "example.org", "failed: .*no API group example.org"),
    ],
)
def test_a_mistake_is_named_by_the_definition(check, old, new, expected):
    assert re.search(expected, said(check([definition(), *OBJECTS], old, new)))


@pytest.mark.parametrize(
    ("objects", "old", "new", "expected"),
    [
        (OBJECTS, "status.phase", "status.phaze", "^failed: .*no object has .*did you mean phase"),
        (OBJECTS, "status.phase", "statu.phase", "^failed: .*did you mean status"),
        (OBJECTS, "status.message", "status.mesage", "^ok: .*\nwarning: .*did you mean message"),
        (OBJECTS, "Full:", "Ful:", "^failed: `states` lacks the phase Full.*correct Ful"),
        (OBJECTS, "kind: Backup", "kind: BackUp", "^failed: .*only example.com/v1 Backup"),
        (OBJECTS[:1], "", "", "^ok: .*\nwarning: .*no object has the field status"),
        ([definition(schema=False)], "", "", "^ok: .*\nwarning: .*no schema or object confirms"),
    ],
)
def test_without_a_schema_the_objects_decide(check, objects, old, new, expected):
    assert re.search(expected, said(check(objects, old, new)))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"NAME   AGE\nfull   1d\n", "as `kubectl get -o yaml` prints them"),
        (b"metadata: {name: a}", "the field 'kind' is missing"),
        (b"kind: A\n\tb: c", "line 2"),
        ("kind: A".encode("utf-16-le"), "not UTF-8 text"),
    ],
)
def test_a_file_that_holds_no_objects_is_named(check, saved, cause):
    with pytest.raises(UserError, match=cause):
        check(saved)


@pytest.mark.parametrize("engine", ["jobset", "ray", "tekton", "trainer"])
def test_the_shipped_mappings_fit_what_the_real_controllers_wrote(engine):
    names = [name for name in EXPECTED if name.startswith(f"{engine}/")]
    sample = Sample("them", None, objects=[n["object"] for name in names for n in recording(name)])
    mappings = [each for each in load_mappings([SHIPPED]).values() if each.engine == engine]
    for verdict in (check_mapping(each, sample) for each in mappings):
        assert verdict.runs and verdict.checks[0].verdict == "ok", said(verdict)
