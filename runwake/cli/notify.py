"""`runwake notify`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from runwake.cli import options
from runwake_runtime.errors import UserError


def _option(name: str, meaning: str, **more: Any) -> Any:
    variable = f"RUNWAKE_NOTIFY_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=meaning, **more)


Words = list[str] | None


def notify(
    routes_file: Annotated[
        Path | None, _option("routes", "A file of routes, in place of one webhook and its filters.")
    ] = None,
    url: Annotated[
        str | None, _option("url", "The webhook. If secret, don't use the flag.")
    ] = None,
    url_file: Annotated[Path | None, _option("url-file", "A file that holds the URL.")] = None,
    secret_file: Annotated[
        Path | None,
        _option("secret-file", "A file with the signing secret; or set RUNWAKE_NOTIFY_SECRET."),
    ] = None,
    body_format: Annotated[
        Literal["cloudevents", "slack", "teams", "alertmanager"],
        _option("format", "The body.", case_sensitive=False),
    ] = "cloudevents",
    container_text: Annotated[
        bool, _option("container-text", "Also the cluster's message, which may quote a container.")
    ] = False,
    posts_per_minute: Annotated[
        int,
        _option("posts-per-minute", "Post summaries past this many; 0 never.", min=0, max=10**5),
    ] = 0,
    page_url: Annotated[str | None, _option("page-url", "runwake's page, for links.")] = None,
    group: Annotated[str, _option("group", "Give each webhook a group of its own.")] = "notify",
    cluster: Annotated[Words, _option("cluster", "Only this cluster. Repeatable.")] = None,
    namespace: Annotated[Words, _option("namespace", "Only this namespace. Repeatable.")] = None,
    engine: Annotated[Words, _option("engine", "Only this engine. Repeatable.")] = None,
    pipeline: Annotated[Words, _option("pipeline", "Only this pipeline. Repeatable.")] = None,
    label: Annotated[str | None, _option("label", "Only runs that match this selector.")] = None,
    cause: Annotated[Words, _option("cause", "Only this cause's reason. Repeatable.")] = None,
    finding: Annotated[
        Words, _option("finding", "This kind of finding, or any. Repeatable.")
    ] = None,
    top: Annotated[bool, _option("top", "No run that is nested in another.")] = False,
    run: Annotated[Words, _option("run", "Only runs named like 'etl-*'. Repeatable.")] = None,
    subject: Annotated[Words, _option("subject", "Only run, task or pod. Repeatable.")] = None,
    state: Annotated[Words, _option("state", "Only this new state. Repeatable.")] = None,
    trigger: Annotated[Words, _option("trigger", "Only this trigger. Repeatable.")] = None,
    final_only: Annotated[bool, _option("final-only", "Only final outcomes.")] = False,
    include_backfill: Annotated[
        bool, _option("include-backfill", "Also old news from a watcher's first list.")
    ] = False,
    include_provisional: Annotated[
        bool, _option("include-provisional", "Also failures that the engine may still retry.")
    ] = False,
    give_up_after: Annotated[
        int, _option("give-up-after", "Seconds to keep trying one change.", min=0, max=2**31)
    ] = 3600,
    start: Annotated[
        Literal["beginning", "end"],
        _option("start", "Where in the feed a new group starts.", case_sensitive=False),
    ] = "end",
    accept_loss: Annotated[
        bool, _option("accept-loss", "Go on although changes have expired unread.")
    ] = False,
    list_undelivered: Annotated[
        bool, typer.Option("--list-undelivered", help="Print what the group gave up on, and exit.")
    ] = False,
    resend_undelivered: Annotated[
        bool, typer.Option("--resend-undelivered", help="Post what it gave up on, and exit.")
    ] = False,
    link: options.LinkTemplates = None,
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    listen: Annotated[
        str | None, _option("listen", "A host:port for /healthz and /metrics. Default: none.")
    ] = None,
    log_level: options.LogLevel = "info",
) -> None:
    """Post outcomes, other changes and findings to webhooks, Slack, Teams or Alertmanager."""
    import asyncio
    import json
    from dataclasses import replace

    import msgspec

    from runwake.consumer.subscription import Settings, Subscription
    from runwake.notifier import service
    from runwake.notifier.filters import Filters
    from runwake.notifier.messages import Style
    from runwake.notifier.routes import Route, read_routes
    from runwake.notifier.undelivered import UndeliveredTopic
    from runwake.notifier.webhook import Webhook, secret_from, signing_key
    from runwake_runtime.health import listen_on
    from runwake_runtime.lifecycle import run_until_signal
    from runwake_runtime.logs import configure_logs
    from runwake_runtime.selectors import parse_selector

    if list_undelivered and resend_undelivered:
        raise UserError("give --list-undelivered or --resend-undelivered, not both")
    if page_url and not re.fullmatch(r"https?://[^\s?#]+", page_url):
        raise UserError("--page-url must be an http:// or https:// address with no query")
    filters = Filters(
        cluster=options.names_from(cluster),
        namespace=options.namespaces_from(namespace),
        pipeline=options.names_from(pipeline),
        label=parse_selector([label or ""]),
        run=run or (),
        engine=_lowered(engine),
        cause=_lowered(cause),
        finding=_lowered(finding),
        subject=_lowered(subject),
        state=_lowered(state),
        trigger=_lowered(trigger),
        top=top,
        final_only=final_only,
        backfill=include_backfill,
        provisional=include_provisional,
    )
    style, routes = Style(links=options.links_from(link), page_url=page_url), []
    if routes_file:
        of_webhook = (url, url_file, secret_file, container_text, posts_per_minute)
        if any((*of_webhook, body_format != "cloudevents", *vars(filters).values())):
            raise UserError("with --routes, each webhook and its filters belong in the file")
        routes = read_routes(routes_file, group, style, give_up_after)
    elif not list_undelivered:
        if (url := secret_from("URL", url, url_file)) is None:
            raise UserError(
                "name the webhook with RUNWAKE_NOTIFY_URL, --url-file or --url, or give --routes"
            )
        secret = secret_from("secret", os.environ.get("RUNWAKE_NOTIFY_SECRET"), secret_file)
        shown = [each.key for each in filters.label]
        webhook = Webhook(
            url=url,
            key=signing_key(secret) if secret else None,
            format=body_format,
            style=replace(style, labels=shown, container_text=container_text),
            give_up_seconds=give_up_after,
        )
        routes = [Route(group=group, filters=filters, webhook=webhook, per_minute=posts_per_minute)]

    kafka = options.kafka_from(kafka_servers, topic_prefix)
    settings = Settings(
        servers=kafka.servers, topic_prefix=kafka.prefix, start=start, accept_loss=accept_loss
    )
    groups = [route.group for route in routes] or [group]
    for name in groups:
        Subscription.to("changes", name, **settings)  # Checks the name.
    configure_logs(log_level)
    if list_undelivered:
        for name in groups:
            for entry in asyncio.run(UndeliveredTopic(kafka, name).read()):
                # All in ASCII, so that no message can steer a terminal.
                print(json.dumps(msgspec.to_builtins(entry)))
    elif resend_undelivered:
        delivered, left = asyncio.run(service.resend_undelivered(kafka, routes))
        print(f"{delivered} delivered, {left} left")
        raise typer.Exit(1 if left else 0)
    else:
        listener = listen_on(listen) if listen else None
        run_until_signal(service.run_notifier(kafka, routes, settings, listener))


def _lowered(given: Words) -> list[str]:
    return [word.lower() for word in options.names_from(given)]
