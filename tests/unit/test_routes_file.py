"""A routes file reads as people save it, and each mistake is named with its line."""

import pytest

from runwake.notifier.messages import Style
from runwake.notifier.routes import read_routes
from runwake_runtime.errors import UserError
from tests.support.feed import a_change

GOOD = """\
routes:
  - name: vision
    match: {label: team=vision, state: [Failed, terminated], namespace: "007, no"}
    url_file: url
    format: Slack

  - name: platform
    match:
      finding: [stuck, missed_schedule]
    url: http://a.invalid/s3cr3t
"""


def read(folder, content):
    (folder / "url").write_text("https://b.invalid/s3cr3t\n")
    (folder / "routes.yaml").write_bytes(content)
    return read_routes(folder / "routes.yaml", "notify", Style(), 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_it_reads_however_it_was_saved(tmp_path, encoding, newline):
    vision, platform = read(tmp_path, GOOD.replace("\n", newline).encode(encoding))
    failed = {"state": "failed", "namespace": "007", "labels": {"team": "vision"}}

    assert (vision.group, vision.webhook.format) == ("notify.vision", "slack")
    assert vision.filters.wants(a_change(**failed))
    assert not vision.filters.wants(a_change(**failed, nested=True))
    assert not vision.filters.wants(a_change(**failed, subject="task"))
    assert not platform.filters.wants_changes


@pytest.mark.parametrize(
    ("right", "wrong", "line", "cause"),
    [
        ("format: Slack", "format: irc", 5, "irc"),
        ("format: Slack", "formt: slack", 5, "unknown field `formt`"),
        ("format: Slack", "match: {}", 5, "match is given twice"),
        ("Failed,", "done,", 3, "state takes"),
        ("team=vision", "team=a b", 3, "not a selector"),
        ("007, no", "A_B", 3, "A_B"),
        ("url_file: url", "url_file: nowhere", 4, "can't read the URL file"),
        ("name: platform", "name: vision", 7, "already a route"),
        ("name: platform", "name: a/b", 7, "1 to 50 ASCII"),
        ("finding: [", "findings: [", 9, "unknown field `findings`"),
        ("[stuck, missed_schedule]", "[]", 9, "length >= 1"),
        ("[stuck, missed_schedule]", "", 9, "regex"),
        ("stuck,", "stuk,", 9, "finding takes"),
        ("url: http://", "url: ", 10, "one http://"),
        ("    url: http://a.invalid/s3cr3t\n", "", 7, "needs a url"),
        ("    url: h", "\turl: h", 10, "cannot start any token"),
        (GOOD, "", 1, "missing required field `routes`"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, right, wrong, line, cause):
    with pytest.raises(UserError, match=f"routes.yaml, line {line}: ") as raised:
        read(tmp_path, GOOD.replace(right, wrong).encode())
    assert cause in str(raised.value)
    assert "s3cr3t" not in str(raised.value)
