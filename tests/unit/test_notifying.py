"""What is worth a post or a wake-up, and how it reads."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from runwake.cli import app
from runwake.consumer.wakeup_rules import is_worth_waking
from runwake.notifier.filters import Filters
from runwake.notifier.formats import FORMATS
from runwake.notifier.messages import Style
from runwake.notifier.webhook import retry_after
from runwake_runtime import logs
from runwake_runtime.errors import UserError
from runwake_runtime.links import Links
from runwake_runtime.selectors import parse_selector
from runwake_schemas import Blocked, Explanation
from tests.support.feed import a_change

OPEN = {"subject": "task", "task_name": "fit", "state": "pending", "final": False}
MAY_BE_RETRIED = OPEN | {"state": "failed"}
AGAIN = {"previous": "succeeded"}
FAILED = {
    "state": "failed",
    "reason": "error",
    "message": "Error: own words",
    "labels": {"team": "vision", "hash": "f00"},
    "cause": Explanation(
        reason="out_of_memory", summary="It ran out.", remedy="Give more.", message="own words"
    ),
}


@pytest.mark.parametrize(
    ("filters", "fields", "wanted"),
    [
        ({}, {}, True),
        ({}, OPEN, True),
        ({}, {"backfill": True}, False),
        ({"backfill": True}, {"backfill": True}, True),
        ({}, MAY_BE_RETRIED, False),
        ({}, OPEN | {"state": "terminated"}, False),
        ({}, MAY_BE_RETRIED | {"trigger": "confirmed", "final": True}, True),
        ({"provisional": True}, MAY_BE_RETRIED, True),
        ({"final_only": True}, OPEN | {"state": "succeeded"}, False),
        ({"state": ["failed", "succeeded"], "subject": ["run"]}, {}, True),
        ({"state": ["succeeded"], "subject": ["task"]}, {}, False),
        ({"run": ["etl-*", "tr*"]}, {}, True),
        ({"run": ["etl-*"]}, {}, False),
        ({"cluster": ["west"]}, {}, False),
        ({"engine": ["flyte"]}, {}, False),
        ({"trigger": ["blocked"]}, {}, False),
        ({}, AGAIN | {"trigger": "deleted"}, False),
        ({"trigger": ["deleted"]}, AGAIN | {"trigger": "deleted"}, True),
        ({}, AGAIN | {"trigger": "repeat"}, True),
        ({"state": ["succeeded"]}, AGAIN | {"trigger": "repeat"}, False),
        ({}, AGAIN | {"trigger": "confirmed"}, False),
        ({"final_only": True}, AGAIN | {"trigger": "confirmed"}, True),
        ({}, {"trigger": "confirmed", "previous": "failed", "state": "failed"}, True),
        ({"top": True}, {"nested": True}, False),
        ({"cause": ["out_of_memory"]}, FAILED, True),
        ({"cause": ["error"]}, FAILED, False),
        ({"label": parse_selector(["team in (a,vision),!x"])}, FAILED, True),
        ({"label": parse_selector(["team!=vision"])}, FAILED, False),
    ],
)
def test_filters(filters, fields, wanted):
    assert Filters(**filters).wants(a_change(**fields)) is wanted


@pytest.mark.parametrize(
    ("fields", "wakes"),
    [
        ({}, True),
        (MAY_BE_RETRIED, True),
        ({"trigger": "confirmed"}, True),
        ({"trigger": "deleted"}, True),
        (OPEN | {"trigger": "deleting"}, True),
        (OPEN | {"trigger": "blocked", "blocked": Blocked("missing_claim")}, True),
        (OPEN | {"blocked": Blocked("invalid_image")}, True),
        (OPEN | {"trigger": "blocked", "blocked": Blocked("insufficient_resources")}, False),
        (OPEN | {"state": "running"}, False),
        (OPEN | {"trigger": "restart"}, False),
        ({"trigger": "repeat"}, False),
    ],
)
def test_only_an_outcome_a_fatal_block_or_a_deletion_wakes_a_controller(fields, wakes):
    assert is_worth_waking(a_change(**fields)) is wakes


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({}, "[east] Run ml/train succeeded"),
        (
            {"state": "terminated", "reason": "deleted"},
            "[east] Run ml/train was terminated: deleted",
        ),
        (MAY_BE_RETRIED, "[east] Task fit of ml/train failed (not final)"),
        (
            OPEN | {"blocked": Blocked("missing_claim", "data")},
            "[east] Task fit of ml/train is blocked: missing_claim (data)",
        ),
        (
            OPEN | {"task_name": "<@U1>\nx", "message": "<!channel> &amp;\n<http://a|*b*>"},
            "[east] Task &lt;@U1&gt; x of ml/train is pending\n"
            "&lt;!channel&gt; &amp;amp; &lt;http://a|*b*&gt;",
        ),
    ],
)
def test_slack_gets_a_sentence_in_which_a_clusters_text_stays_text(fields, text):
    body = json.loads(FORMATS["slack"].render([a_change(**fields)], Style(container_text=True)))
    assert (body["text"], body["mrkdwn"], body["link_names"]) == (text, False, False)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_enough_to_act_on_and_quotes_a_container_only_if_asked(name):
    def body(**style):
        page = Style(page_url="https://runs.example.com/", **style)
        return FORMATS[name].render([a_change(**FAILED)], page).decode()

    for part in ("train", "vision", "It ran out.", "Give more.", "com/?cluster=east&"):
        assert part in body()
    assert "own words" not in body()
    assert "own words" in body(container_text=True)


@pytest.mark.parametrize("count", [1, 500])
@pytest.mark.parametrize("letter", ["&", "\U0001f600"])
def test_the_longest_messages_stay_within_slacks_and_teams_limits(count, letter):
    long = letter * 2000
    links = Links.parse(f"L{n}=https://a.example.com/${{run}}" for n in range(20))
    batch = [
        a_change(
            n,
            state="failed",
            run_name=long[:253],
            labels={"team": long},
            cause=Explanation(reason=f"r{n % 50}", summary=long, remedy=long, message=long),
        )
        for n in range(count)
    ]
    style = Style(links=links, container_text=True)
    assert 0 < len(json.loads(FORMATS["slack"].render(batch, style))["text"]) <= 4000
    card = FORMATS["teams"].render(batch, style)
    assert max(len(card), len(card.decode().encode("utf-16"))) < 28_000
    assert b"TextRun" in card


def test_a_message_has_the_links_of_its_run_and_its_pod():
    links = Links.parse(
        ["Run=https://a.example.com/${run}\nLogs=https://b.example.com/?p=${pod}&x"]
    )
    change = a_change(pod="p|>")
    text = json.loads(FORMATS["slack"].render([change], Style(links=links)))["text"]
    assert text.splitlines()[1:] == [
        "<https://a.example.com/train|Run>",
        "<https://b.example.com/?p=p%7C%3E&amp;x|Logs>",
    ]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("Thu, 01 Jan 1970 00:02:00 GMT", 20),
        ("Thu, 01 Jan 1970 00:01:00 GMT", 0),
        ("9" * 400, 3600),
        *((odd, 0) for odd in ("", "soon", "-1", "nan")),
    ],
)
def test_retry_after_is_a_number_or_a_date(header, seconds):
    assert retry_after(header, now=100) == seconds


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        ([], b"", "name the webhook"),
        (["--url", "hooks.invalid/s3cr3t"], b"", "one http:// or https:// address"),
        (["--url", "http://[s3cr3t"], b"", "one http:// or https:// address"),
        (["--url-file", "https://hooks.invalid/s3cr3t"], b"", "can't read the URL file"),
        (["--url-file", "FILE"], b"\n", "one line"),
        (["--url-file", "FILE"], "s3cr3t".encode("utf-16"), "not UTF-8"),
        (["--url", "http://a.invalid", "--url-file", "FILE"], b"s3cr3t", "keep one"),
        (["--url", "http://a.invalid", "--secret-file", "FILE"], b"whsec_s3cr3t!", "base64"),
        (["--url", "http://a.invalid", "--state", "done"], b"", "--state takes pending, "),
    ],
)
def test_bad_settings_are_named_without_showing_a_secret(
    arguments, content, cause, tmp_path, monkeypatch
):
    monkeypatch.setattr(logs, "configure_logs", lambda level: None)
    (file := tmp_path / "setting").write_bytes(content)
    arguments = [str(file) if each == "FILE" else each for each in arguments]
    env = {"RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": "kafka.invalid:9092"}
    error = CliRunner().invoke(app, ["notify", *arguments], env=env).exception
    assert isinstance(error, UserError)
    assert cause in str(error)
    assert "s3cr3t" not in str(error)


def test_the_command_does_not_import_the_consumer_api():
    script = "import sys, runwake.cli; sys.exit('runwake.consumer' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
