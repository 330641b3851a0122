"""A change as the body of a request. In Slack's format, text from a cluster stays text."""

import html
from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import to_builtins

from runwake_runtime.links import Link, Links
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
    render: Callable[[Change, list[Link]], bytes]


def links_of(change: Change, links: Links) -> list[Link]:
    """The run's, and then its pod's."""
    run = {"cluster": change.cluster, "namespace": change.namespace, "run": change.run_name}
    values = run | {"run_uid": change.run_uid, "pipeline": change.pipeline}
    since = change.run_created_at or change.time
    found = links.fill(change.engine, values, since, change.time)
    if change.pod:
        found += links.fill(change.engine, values | {"pod": change.pod}, since, change.time)
    return found


def _cloudevent(change: Change, links: list[Link]) -> bytes:
    event = to_builtins(ChangeEvent.of(change))
    if links:
        event["data"]["links"] = links
    return encode(event)


def _slack(change: Change, links: list[Link]) -> bytes:
    text = _headline(change)
    if change.message:
        text += f"\n{clip(' '.join(change.message.split()), SLACK_MESSAGE_LIMIT)}"
    # Mentions and labelled links need < and >, which Slack reads even with mrkdwn off.
    return encode(
        {
            "text": "".join([_escaped(text), *(_slack_link(link) for link in links)]),
            "mrkdwn": False,
            "parse": "none",
            "link_names": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }
    )


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _slack_link(link: Link) -> str:
    return f"\n<{_escaped(link.url).replace('|', '%7C')}|{_escaped(link.name)}>"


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
