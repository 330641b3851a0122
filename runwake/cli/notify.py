"""`runwake notify`."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from runwake.cli import options
from runwake_runtime.errors import UserError
from runwake_runtime.secret import read_secret_file


def _option(name: str, meaning: str, **more: Any) -> Any:
    variable = f"RUNWAKE_NOTIFY_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=meaning, **more)


Words = list[str] | None


def notify(
    url: Annotated[
        str | None, _option("url", "The webhook. If secret, don't use the flag.")
    ] = None,
    url_file: Annotated[Path | None, _option("url-file", "A file that holds the URL.")] = None,
    secret_file: Annotated[
        Path | None,
        _option("secret-file", "A file with the signing secret; or set RUNWAKE_NOTIFY_SECRET."),
    ] = None,
    body_format: Annotated[
        Literal["cloudevents", "slack"], _option("format", "The body.", case_sensitive=False)
    ] = "cloudevents",
    group: Annotated[str, _option("group", "Give each webhook a group of its own.")] = "notify",
    cluster: Annotated[Words, _option("cluster", "Only this cluster. Repeatable.")] = None,
    namespace: Annotated[Words, _option("namespace", "Only this namespace. Repeatable.")] = None,
    engine: Annotated[Words, _option("engine", "Only this engine. Repeatable.")] = None,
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
    ] = "beginning",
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
    log_level: options.LogLevel = "info",
) -> None:
    """Post changes to a webhook, as CloudEvents or Slack messages."""
    import asyncio
    import json

    import msgspec

    from runwake.consumer import changes
    from runwake.notifier import service
    from runwake.notifier.filters import Filters
    from runwake.notifier.undelivered import UndeliveredTopic
    from runwake.notifier.webhook import Webhook, signing_key
    from runwake_runtime.lifecycle import run_until_signal
    from runwake_runtime.logs import configure_logs

    if list_undelivered and resend_undelivered:
        raise UserError("give --list-undelivered or --resend-undelivered, not both")
    kafka = options.kafka_from(kafka_servers, topic_prefix)
    feed = changes(
        group,
        servers=kafka.servers,
        topic_prefix=kafka.prefix,
        start=start,
        accept_loss=accept_loss,
    )
    record = UndeliveredTopic(kafka, group)
    configure_logs(log_level)
    if list_undelivered:
        for entry in asyncio.run(record.read()):
            # All in ASCII, so that no message can steer a terminal.
            print(json.dumps(msgspec.to_builtins(entry)))
        return
    url = _secret("URL", url, url_file)
    if url is None:
        raise UserError("name the webhook with RUNWAKE_NOTIFY_URL, --url-file or --url")
    secret = _secret("secret", os.environ.get("RUNWAKE_NOTIFY_SECRET"), secret_file)
    webhook = Webhook(
        url=url,
        key=signing_key(secret) if secret else None,
        format=body_format,
        links=options.links_from(link),
        give_up_seconds=give_up_after,
    )
    if resend_undelivered:
        delivered, left = asyncio.run(service.resend_undelivered(record, webhook))
        print(f"{delivered} delivered, {left} left")
        raise typer.Exit(1 if left else 0)
    filters = Filters(
        cluster=cluster or (),
        namespace=namespace or (),
        engine=engine or (),
        run=run or (),
        subject=[word.lower() for word in subject or ()],
        state=[word.lower() for word in state or ()],
        trigger=[word.lower() for word in trigger or ()],
        final_only=final_only,
        backfill=include_backfill,
        provisional=include_provisional,
    )
    run_until_signal(service.run_notifier(kafka, group, feed, filters, webhook))


def _secret(name: str, given: str | None, file: Path | None) -> str | None:
    """No message names the file, in case the secret itself was given in its place."""
    if file is None:
        return (given or "").strip() or None
    if given:
        raise UserError(f"the {name} is given both directly and as a file; keep one")
    try:
        return read_secret_file(file)
    except ValueError as error:
        raise UserError(f"can't read the {name} file: {error}") from None
