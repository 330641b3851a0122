"""The notifier posts what it should, keeps what it could not, and shows no secret."""

import base64
import json

import aiohttp
import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from standardwebhooks import Webhook as Verifier

from runwake.local.services import runwake_command
from runwake.notifier.webhook import NotDeliveredError, Poster, Webhook
from runwake_runtime.kafka.client import Kafka
from tests.support.feed import a_change, append_changes
from tests.support.services import run_cli
from tests.support.waiting import eventually
from tests.support.webhook import Receiver, program

SECRET = "whsec_" + base64.b64encode(b"a key that only this test knows").decode()


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


async def post(receiver, *changes, **settings):
    """The cause for each change that was given up."""
    causes = []
    async with aiohttp.ClientSession() as session:
        poster = Poster(Webhook(url=receiver.url, **settings), session)
        for change in changes:
            try:
                await poster.post(change)
            except NotDeliveredError as error:
                causes.append(str(error))
    return causes


async def test_a_retry_waits_as_long_as_the_receiver_asks(receiver):
    answers = [(429, {"Retry-After": "2"}), (0, {}), (204, {})]
    receiver.answer = lambda body: answers.pop(0)
    assert await post(receiver, a_change()) == []
    first, second, third = receiver.posts
    assert second.at - first.at >= 2
    assert first.body == third.body


async def test_retry_after_also_holds_back_the_change_after_one_that_was_given_up(receiver):
    answers = [(503, {"Retry-After": "1"}), (204, {})]
    receiver.answer = lambda body: answers.pop(0)
    assert await post(receiver, a_change(0), a_change(1), give_up_seconds=0) == ["HTTP 503"]
    assert receiver.posts[1].at - receiver.posts[0].at >= 1


@pytest.mark.parametrize("status", [307, 400, 404])
async def test_a_refusal_is_not_retried_and_a_redirect_is_not_followed(receiver, status):
    receiver.answer = lambda body: (status, {"Location": f"{receiver.url}/elsewhere"})
    assert await post(receiver, a_change()) == [f"HTTP {status}"]
    assert len(receiver.posts) == 1


def test_it_posts_signed_cloudevents_and_what_it_gave_up_on_can_be_listed_and_resent(
    stack, topic_prefix, receiver, tmp_path
):
    changes = [
        a_change(0),
        a_change(1, backfill=True),
        a_change(2, subject="task", state="failed", final=False),
        a_change(3, namespace="other"),
        a_change(4, message="refuse \x1b[2J \x9b"),
        a_change(5, message="drop"),
        a_change(6),
    ]
    append_changes(Kafka(stack.kafka_servers, topic_prefix), changes)
    receiver.answer = lambda body: (400 if b"refuse" in body else 0 if b"drop" in body else 204, {})
    (tmp_path / "url").write_bytes(b"\xef\xbb\xbf" + receiver.url.encode() + b"\r\n\r\n")
    env = stack.env | {
        "RUNWAKE_TOPIC_PREFIX": topic_prefix,
        "RUNWAKE_NOTIFY_URL_FILE": str(tmp_path / "url"),
        "RUNWAKE_NOTIFY_SECRET": SECRET,
        "RUNWAKE_NOTIFY_START": "beginning",
        "RUNWAKE_LOG_LEVEL": "debug",
        "no_proxy": "*",
    }
    command = runwake_command("notify", "--namespace", "ml,ai", "--give-up-after", "1")
    with program(command, env, tmp_path / "log") as notifier:
        eventually(lambda: len(receiver.accepted()) == 2, timeout=90)
        notifier.terminate()
        assert notifier.wait(30) == 0
    log = (tmp_path / "log").read_text()
    assert "gave up" in log
    assert "s3cr3t" not in log
    assert SECRET not in log

    listed = run_cli("notify", "--list-undelivered", env=env).stdout
    entries = [json.loads(line) for line in listed.splitlines()]
    assert [entry["change"]["id"] for entry in entries] == ["change-4", "change-5"]
    assert entries[0]["cause"] == "HTTP 400"
    assert listed.replace("\n", "").isprintable()

    receiver.answer = lambda body: (400 if b"refuse" in body else 204, {})
    resent = run_cli("notify", "--resend-undelivered", env=env)
    assert (resent.returncode, resent.stdout) == (1, "1 delivered, 1 left\n")
    assert json.loads(run_cli("notify", "--list-undelivered", env=env).stdout) == entries[0]

    for each in receiver.posts:
        Verifier(SECRET).verify(each.body, each.headers)
    events = [from_http_event(HTTPMessage(p.headers, p.body)) for p in receiver.accepted()]
    assert [event.get_id() for event in events] == ["change-0", "change-6", "change-5"]
