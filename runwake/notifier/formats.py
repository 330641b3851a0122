"""Some news as the body of one request. In every format, text from a cluster stays text."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from runwake.notifier.filters import News
from runwake.notifier.messages import Style, links_of, message_of
from runwake_schemas import Change, ChangeEvent, FindingEvent, encode

SLACK_CHARACTERS = 4000
# Teams takes 28 kB. The rest is room for the card around each line.
TEAMS_BYTES, TEAMS_BUTTONS = 24_000, 6
# Alertmanager resolves an alert at its end. A finding's is brought forward when it clears.
OUTCOME_FIRES, FINDING_FIRES = timedelta(hours=1), timedelta(days=30)
JSON = "application/json; charset=utf-8"


class Format(NamedTuple):
    content_type: str
    body_of: Callable[[Sequence[News], Style], object]

    def render(self, batch: Sequence[News], style: Style) -> bytes:
        shown = batch if style.container_text else [_without_own_text(news) for news in batch]
        return encode(self.body_of(shown, style))


def id_of(batch: Sequence[News]) -> str:
    ids = [news.id for news in batch]
    return xxh3_128_hexdigest(" ".join(ids).encode()) if ids[1:] else ids[0]


def _without_own_text(news: News) -> News:
    """An engine may quote a container in any message but that of a block or a plain success."""
    if not isinstance(news, Change) or news.blocked:
        return news
    if news.state == "succeeded" and news.trigger in ("state", "confirmed"):
        return news
    return replace(news, message=None, cause=news.cause and replace(news.cause, message=None))


def _cloudevent(batch: Sequence[News], style: Style) -> object:
    if len(batch) > 1:
        return {
            "type": "io.runwake.v1.summary",
            "specversion": "1.0",
            "id": id_of(batch),
            "source": "/runwake/notifier",
            "time": max(news.time for news in batch),
            "data": {"count": len(batch), "items": [_cloudevent([news], style) for news in batch]},
        }
    [news] = batch
    event = to_builtins(ChangeEvent.of(news) if isinstance(news, Change) else FindingEvent.of(news))
    if links := links_of(news, style):
        event["data"]["links"] = links
    return event


def _slack(batch: Sequence[News], style: Style) -> object:
    message = message_of(batch, style)
    # Mentions and labelled links need < and >, which Slack reads even with mrkdwn off.
    lines = [html.escape(line, quote=False) for line in message.lines()]
    lines += [
        f"<{html.escape(url, quote=False).replace('|', '%7C')}|{html.escape(name, quote=False)}>"
        for name, url in ((link.name, link.url) for link in message.links)
    ]
    return {
        "text": "\n".join(_fitting(lines, SLACK_CHARACTERS, lambda line: len(line) + 1)),
        "mrkdwn": False,
        "parse": "none",
        "link_names": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _teams(batch: Sequence[News], style: Style) -> object:
    message = message_of(batch, style)
    # Unlike a TextBlock, a TextRun is not read as Markdown.
    runs = [{"type": "TextRun", "text": line} for line in message.lines()]
    runs[0]["weight"] = "Bolder"
    parts: list[Any] = [{"type": "RichTextBlock", "inlines": [run]} for run in runs]
    parts += [
        {"type": "Action.OpenUrl", "title": link.name, "url": link.url}
        for link in message.links[:TEAMS_BUTTONS]
    ]
    parts = list(
        _fitting(parts, TEAMS_BYTES, lambda part: len(encode(part).decode().encode("utf-16")))
    )
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [part for part in parts if "inlines" in part],
        "actions": [part for part in parts if "url" in part],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _fitting(parts: Iterable[Any], room: int, size_of: Callable[[Any], int]) -> Iterator[Any]:
    for part in parts:
        if (size := size_of(part)) <= room:
            room -= size
            yield part


def _alerts(batch: Sequence[News], style: Style) -> object:
    return [_alert(news, style) for news in batch]


def _alert(news: News, style: Style) -> object:
    """An alert is known by its labels, so those of a finding must be the same when it clears."""
    message, now = message_of([news], style), datetime.now(UTC)
    if isinstance(news, Change):
        own = {"alertname": f"Runwake{news.subject.title()}{news.state.title()}"}
        own |= {"name": news.run_name, "run_uid": news.run_uid, "task": news.task_name or ""}
        own["cause"] = (news.cause and news.cause.reason) or news.reason or ""
        began, ends = news.time, now + OUTCOME_FIRES
    else:
        own = {"alertname": f"Runwake{news.kind.title().replace('_', '')}"}
        own |= {"name": news.name, "finding": news.finding_id, "cause": news.cause or ""}
        began, ends = news.since, now + FINDING_FIRES * (news.status == "raised")
    labels = {re.sub(r"\W|^(?=\d)", "_", key): value for key, value in message.labels.items()}
    place = {"cluster": news.cluster, "namespace": news.namespace, "pipeline": news.pipeline}
    headline, *details = message.lines()
    details += [f"{link.name}: {link.url}" for link in message.links]
    return {
        "labels": {key: value for key, value in (labels | place | own).items() if value},
        "annotations": {"summary": headline, "description": "\n".join(details)},
        "startsAt": min(began, now),
        "endsAt": ends,
        **({"generatorURL": message.links[0].url} if message.links else {}),
    }


FormatName = Literal["cloudevents", "slack", "teams", "alertmanager"]
FORMATS: dict[FormatName, Format] = {
    "cloudevents": Format("application/cloudevents+json; charset=utf-8", _cloudevent),
    "slack": Format(JSON, _slack),
    "teams": Format(JSON, _teams),
    "alertmanager": Format(JSON, _alerts),
}
