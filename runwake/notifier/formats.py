"""A change as the body of a request. In Slack's format, text from a cluster stays text."""

import html
from collections.abc import Callable
from typing import Literal, NamedTuple

from runwake_schemas import OUTCOMES, Change, ChangeEvent, Trigger, clip, encode

SLACK_MESSAGE_LIMIT = 500
HAPPENINGS: dict[Trigger, str] = {
    "unblocked": "is no longer blocked",
    "attempt": "has a new attempt",
    "repeat": "was run again after it had finished",
    "restart": "had a container restart",
    "deleting": "has a pod that is being deleted",
    "deleted": "lost a pod",
    "reopened": "was reopened",
    "disagreement": "is judged differently by its engine",
}


class Format(NamedTuple):
    content_type: str
    render: Callable[[Change], bytes]


def _cloudevent(change: Change) -> bytes:
    return encode(ChangeEvent.of(change))


def _slack(change: Change) -> bytes:
    text = _headline(change)
    if change.message:
        text += f"\n{clip(' '.join(change.message.split()), SLACK_MESSAGE_LIMIT)}"
    # Mentions and labelled links need < and >, which Slack reads even with mrkdwn off.
    return encode(
        {
            "text": html.escape(text, quote=False),
            "mrkdwn": False,
            "parse": "none",
            "link_names": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }
    )


def _headline(change: Change) -> str:
    run = f"{change.namespace}/{change.run_name}"
    who = {
        "run": f"Run {run}",
        "task": f"Task {change.task_name} of {run}",
        "pod": f"Pod {change.pod} of {run}",
    }[change.subject]
    return " ".join(f"[{change.cluster}] {who} {_happening(change)}".split())


def _happening(change: Change) -> str:
    if change.blocked and change.trigger in ("state", "blocked"):
        detail = f" ({change.blocked.detail})" if change.blocked.detail else ""
        return f"is blocked: {change.blocked.cause}{detail}"
    if change.trigger == "deleted" and change.subject == "run":
        return f"was deleted ({change.state})"
    if change.trigger in HAPPENINGS:
        return f"{HAPPENINGS[change.trigger]} ({change.state})"
    reason = f": {change.reason}" if change.reason else ""
    if change.state not in OUTCOMES:
        return f"is {change.state}{reason}"
    verb = change.state if change.state in ("succeeded", "failed") else f"was {change.state}"
    return f"{verb}{reason}{'' if change.final else ' (not final)'}"


FormatName = Literal["cloudevents", "slack"]
FORMATS: dict[FormatName, Format] = {
    "cloudevents": Format("application/cloudevents+json; charset=utf-8", _cloudevent),
    "slack": Format("application/json; charset=utf-8", _slack),
}
