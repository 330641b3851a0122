import pytest

from runwake_runtime.errors import UserError
from runwake_watcher.mappings import load_engines
from tests.support.engines import run_of

BACKUP = """\
engine: backup
resource:
  apiVersion: example.com/v1
  kind: Backup
  plural: backups
phase: status.phase
states:
  True: succeeded
  False: running
  5: {state: failed, reason: disk_full}
  No: terminated
message: status.message
startedAt: status.since
stopRequested: spec.cancel
"""


def by_resource(*paths):
    return {engine.resource.name: engine for engine in load_engines(paths)}


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "backup.yaml"
    path.write_text(BACKUP)
    return path


@pytest.fixture
def backups(file):
    return by_resource(file)["backups.example.com"]


@pytest.mark.parametrize(
    ("phase", "state", "reason"),
    [
        ("True", "succeeded", None),
        (True, "succeeded", None),
        (False, "running", None),
        (5, "failed", "disk_full"),
        ("NO", "terminated", "stopped"),
        (["False", "True"], "succeeded", None),
        (None, "pending", None),
    ],
)
def test_phases_match_as_text_in_the_order_listed(backups, phase, state, reason):
    run = run_of(backups, status={"phase": phase})
    assert (run.state, run.reason) == (state, reason)


def test_an_unknown_phase_keeps_the_run_live_and_is_shown_raw(backups):
    run = run_of(backups, status={"phase": "Thawing"})
    assert (run.state, run.reason, run.phase) == ("running", "unknown_phase", "Thawing")


def test_a_run_that_was_asked_to_stop_is_cancelled(backups):
    assert run_of(backups, spec={"cancel": True}, status={"phase": "No"}).reason == "cancelled"


def test_a_path_to_the_wrong_thing_yields_nothing(backups):
    run = run_of(backups, status={"phase": 5, "message": {"env": "hunter2"}, "since": "soon"})
    assert (run.state, run.message, run.started_at) == ("failed", None, None)


def test_an_expression_that_fails_does_not_quote_the_object(file):
    file.write_text(BACKUP.replace("status.phase", "abs(status.phase)"))
    with pytest.raises(ValueError, match="wrong type") as raised:
        run_of(by_resource(file)["backups.example.com"], status={"phase": "hunter2"})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(file, encoding):
    file.write_text(BACKUP, encoding=encoding, newline="\r\n")
    assert run_of(by_resource(file)["backups.example.com"], status={"phase": 5}).state == "failed"


def test_a_directory_gives_every_document_of_its_yaml_files(file):
    other = BACKUP.replace("backups", "restores") + "---\n" + BACKUP.replace("backups", "checks")
    file.with_name("more.YML").write_text(other + "---\n")
    file.with_name("notes.txt").write_text("not: a mapping")
    added = by_resource(file.parent, file).keys() - by_resource().keys()
    assert added == {"backups.example.com", "restores.example.com", "checks.example.com"}


def test_a_users_mapping_replaces_a_shipped_one(file):
    file.write_text(BACKUP.replace("example.com", "ray.io").replace("backups", "rayjobs"))
    rays = [each for each in load_engines([file]) if each.resource.name == "rayjobs.ray.io"]
    assert [engine.name for engine in rays] == ["backup"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("startedAt", "started_at", "unknown field `started_at`"),
        ("phase: status.phase\n", "", "missing required field `phase`"),
        ("  plural: backups\n", "", "`plural` - at `resource`"),
        ("example.com/v1", "example.com", "such as tekton.dev/v1 - at `resource.apiVersion`"),
        ("plural: backups", "plural: ../secrets", "at `resource.plural`"),
        ("status.phase", "status..phase", "at `phase`"),
        ("status.phase", "[a, b]", "quote one that starts with"),
        ("status.message", "upper(status.message)", "upper() - at `message`"),
        ("False: running", "False: busy", "failed, terminated - at `states.False`"),
        ("No: terminated", "No: {state: terminated, reason: x}", "one of cancelled, deleted"),
        ("False: running", "true: running", "line 9: the key `true` is repeated"),
        ("  kind", "\tkind", "line 4:"),
        ("engine: backup", "engine: \x00", "not UTF-8 text"),
        (BACKUP, "# nothing\n", "holds no mapping"),
        (BACKUP, "- a\n", "Expected `object`, got `array`"),
        pytest.param(BACKUP, "[" * 600, "nested too deeply", id="deep"),
        pytest.param(BACKUP, "#" * 300_000, "at most 256 KiB", id="large"),
        (BACKUP, f"{BACKUP}---\n{BACKUP}", "document 2: backups.example.com is already mapped in"),
        (
            "example.com/v1\n  kind: Backup\n  plural: backups",
            "batch/v1\n  kind: Job\n  plural: jobs",
            "jobs.batch is built in",
        ),
    ],
)
def test_a_fault_is_one_line_that_names_the_file_and_the_cause(file, old, new, message):
    file.write_text(BACKUP.replace(old, new))
    with pytest.raises(UserError) as raised:
        load_engines([file])
    (line,) = str(raised.value).splitlines()
    assert line.startswith(str(file))
    assert message in line


def test_a_path_with_no_mapping_is_refused(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        load_engines([tmp_path / "absent.yaml"])
    with pytest.raises(UserError, match=r"holds no \.yaml"):
        load_engines([tmp_path])
