"""News in words, for people. Every format is made from a Message."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlencode

from runwake.notifier.filters import News
from runwake_runtime.links import NO_LINKS, Link, Links
from runwake_schemas import OUTCOMES, Change, FindingChange, Trigger, clip

LINE_LIMIT = 500
LISTED_GROUPS, LISTED_NAMES = 6, 5
TEAM_LABELS = ("team", "owner")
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


@dataclass(frozen=True, kw_only=True)
class Style:
    """What a route's messages show. `labels` are keys, besides those that name a team."""

    links: Links = NO_LINKS
    page_url: str | None = None
    labels: Collection[str] = ()
    container_text: bool = False


@dataclass(frozen=True, kw_only=True)
class Message:
    headline: str
    details: Sequence[str] = ()
    remedy: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    links: Sequence[Link] = ()

    def lines(self) -> list[str]:
        labels = ", ".join(f"{key}={value}" for key, value in self.labels.items())
        lines = [self.headline, *self.details, self.remedy and f"Remedy: {self.remedy}", labels]
        return [clip(" ".join(line.split()), LINE_LIMIT) for line in lines if line]


def message_of(batch: Sequence[News], style: Style) -> Message:
    if len(batch) > 1:
        return _summary(batch, style)
    [news] = batch
    labels = {
        key: value
        for key, value in sorted(news.labels.items())
        if key in style.labels or key.rpartition("/")[2] in TEAM_LABELS
    }
    details: list[str | None]
    if isinstance(news, Change):
        cause = news.cause
        details = [cause.summary, cause.message or news.message] if cause else [news.message]
        remedy = cause.remedy if cause else None
    else:
        details, remedy = [news.summary], news.remedy if news.status == "raised" else None
    return Message(
        headline=f"[{news.cluster}] {_who(news)} {_happening(news)}",
        details=list(filter(None, details)),
        remedy=remedy,
        labels=labels,
        links=links_of(news, style),
    )


def links_of(news: News, style: Style) -> list[Link]:
    """The page's, the run's, and then its pod's."""
    place = {"run": news.run_uid} if news.run_uid else {"namespace": news.namespace}
    found = _page(style, cluster=news.cluster, **place)
    if isinstance(news, Change):
        name, since = news.run_name, news.run_created_at or news.time
        pod, node = (news.cause.pod, news.cause.node) if news.cause else (news.pod, None)
    else:
        name, since, pod, node = news.name, news.since, None, None
    if news.run_uid and news.engine:
        values = {"cluster": news.cluster, "namespace": news.namespace, "run": name}
        values |= {"run_uid": news.run_uid, "pipeline": news.pipeline}
        found += style.links.fill(news.engine, values, since, news.time)
        if pod:
            values |= {"pod": pod, "node": node}
            found += style.links.fill(news.engine, values, since, news.time)
    return found


def _page(style: Style, **address: str | None) -> list[Link]:
    query = urlencode({name: value for name, value in address.items() if value})
    return [Link("runwake", f"{style.page_url.rstrip('/')}/?{query}")] if style.page_url else []


def _summary(batch: Sequence[News], style: Style) -> Message:
    groups: dict[str, list[News]] = {}
    for news in batch:
        groups.setdefault(_happening(news), []).append(news)
    largest = sorted(groups.items(), key=lambda group: -len(group[1]))
    details = [_group_line(*group) for group in largest[:LISTED_GROUPS]]
    if others := sum(len(members) for _, members in largest[LISTED_GROUPS:]):
        details.append(f"And {others:,} others.")
    first = largest[0][1][0]
    return Message(
        headline=f"[{', '.join(sorted({news.cluster for news in batch}))}] {len(batch):,} at once",
        details=details,
        remedy=message_of([first], style).remedy,
        links=_page(style),
    )


def _group_line(happening: str, members: list[News]) -> str:
    causes = [each.cause for each in members if isinstance(each, Change) and each.cause]
    nodes = Counter(cause.node for cause in causes if cause.node).most_common(1)
    # One node behind most of them is the likely cause of all.
    where = "".join(f" ({n:,} on node {node})" for node, n in nodes if 2 * n > len(members) > 1)
    names = ", ".join(_name(each) for each in members[:LISTED_NAMES])
    more = ", …" * (len(members) > LISTED_NAMES)
    return f"{len(members):,} of them {happening}{where} - {names}{more}"


def _name(news: News) -> str:
    name = news.run_name if isinstance(news, Change) else news.name
    return f"{news.namespace}/{name}" if news.namespace else name


def _who(news: News) -> str:
    if isinstance(news, FindingChange):
        kinds = {"missed_schedule": "Schedule", "bad_node": "Node", "stale_cluster": "Cluster"}
        return f"{kinds.get(news.kind, 'Run')} {_name(news)}"
    part = {"run": "Run", "task": f"Task {news.task_name} of", "pod": f"Pod {news.pod} of"}
    return f"{part[news.subject]} {_name(news)}"


def _happening(news: News) -> str:
    if isinstance(news, FindingChange):
        return f"{'raised' if news.status == 'raised' else 'cleared'} the finding {news.kind}"
    if news.blocked and news.trigger in ("state", "blocked"):
        detail = f" ({news.blocked.detail})" if news.blocked.detail else ""
        return f"is blocked: {news.blocked.cause}{detail}"
    if news.trigger == "deleted" and news.subject == "run":
        return f"was deleted ({news.state})"
    if news.trigger in HAPPENINGS:
        return f"{HAPPENINGS[news.trigger]} ({news.state})"
    why = (news.cause and news.cause.reason) or news.reason
    reason = f": {why}" if why else ""
    if news.state not in OUTCOMES:
        return f"is {news.state}{reason}"
    verb = news.state if news.state in ("succeeded", "failed") else f"was {news.state}"
    return f"{verb}{reason}{'' if news.final else ' (not final)'}"
