"""`runwake topics`: what to ask a Kafka administrator for, or to create as one."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any, Literal

import typer

from runwake.cli import options
from runwake.cli.output import print_json

app = typer.Typer(help="Plan or create runwake's Kafka topics and ACLs.", no_args_is_help=True)

Plan = dict[str, list[dict[str, Any]]]
CONNECTION = '--bootstrap-server "$BOOTSTRAP_SERVERS" --command-config "$ADMIN_PROPERTIES"'


@app.command()
def plan(
    cluster: Annotated[
        list[str] | None,
        typer.Option(help="Let the watcher publish only as this cluster; repeatable."),
    ] = None,
    notify_group: Annotated[
        list[str] | None,
        typer.Option(help="The --group of a notifier; repeatable. Default: notify."),
    ] = None,
    watcher: Annotated[str, typer.Option(help="The watcher's principal.")] = "User:runwake-watcher",
    processor: Annotated[
        str, typer.Option(help="The processor's principal.")
    ] = "User:runwake-processor",
    reader: Annotated[
        str, typer.Option(help="The principal for replay, audit and your own consumers.")
    ] = "User:runwake-reader",
    notifier: Annotated[
        str, typer.Option(help="The principal for `runwake notify`.")
    ] = "User:runwake-notifier",
    guard: Annotated[
        str | None, typer.Option(help="The principal for `runwake guard`, if you run it.")
    ] = None,
    reconciler: Annotated[
        str | None, typer.Option(help="The principal for `runwake reconcile`, if you run it.")
    ] = None,
    replicas: Annotated[int, typer.Option(min=1, help="The replication factor.")] = 3,
    output: Annotated[
        Literal["text", "commands", "json"], typer.Option("--output", "-o", case_sensitive=False)
    ] = "text",
    topic_prefix: options.TopicPrefix = "runwake",
) -> None:
    """Print the topics, settings and ACLs that runwake needs. Connects to nothing."""
    from runwake.notifier.undelivered import undelivered_topic
    from runwake_runtime.kafka import acls as kafka_acls
    from runwake_runtime.kafka.client import Kafka
    from runwake_runtime.kafka.security import Security
    from runwake_runtime.kafka.topics import all_topics
    from runwake_watcher.settings import check_cluster_name

    for name in cluster or ():
        check_cluster_name(name)
    names = Kafka("unused:0", topic_prefix, Security())
    roles = (
        ("watcher", watcher, kafka_acls.watcher_acls(names, cluster or ())),
        ("processor", processor, kafka_acls.processor_acls(names)),
        ("reader", reader, kafka_acls.reader_acls(names)),
        ("notifier", notifier, kafka_acls.notifier_acls(names, notify_group or ["notify"])),
        ("guard", guard, kafka_acls.guard_acls(names)),
        ("reconciler", reconciler, kafka_acls.reconciler_acls(names)),
    )
    planned: Plan = {
        "topics": [
            asdict(topic) | {"replicas": replicas, "settings": topic.settings_for(replicas)}
            for topic in (*all_topics(names), undelivered_topic(names))
        ],
        "principals": [
            {
                "role": role,
                "principal": principal if ":" in principal else f"User:{principal}",
                "acls": [asdict(acl) for acl in acls],
            }
            for role, principal, acls in roles
            if principal
        ],
    }
    if output == "json":
        print_json(planned)
    else:
        print(*(_as_text if output == "text" else _as_commands)(planned), sep="\n")


@app.command()
def create(
    replicas: Annotated[
        int | None, typer.Option(min=1, help="Default: 3, or fewer in a cluster meant for fewer.")
    ] = None,
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
) -> None:
    """Create the topics that are missing, and check the others."""
    import asyncio

    from runwake.notifier.undelivered import undelivered_topic
    from runwake_runtime.kafka.topics import all_topics, ensure_topics
    from runwake_runtime.logs import configure_logs

    configure_logs("error")
    kafka = options.kafka_from(kafka_servers, topic_prefix)
    topics = [*all_topics(kafka), undelivered_topic(kafka)]
    asyncio.run(ensure_topics(kafka, *topics, replicas=replicas))
    print(f"Ready: {', '.join(topic.name for topic in topics)}")


def _as_text(planned: Plan) -> Iterator[str]:
    yield "Topics"
    for topic in planned["topics"]:
        yield "  {name}: {partitions} partitions, replication factor {replicas}".format_map(topic)
        yield from (f"    {name}={value}" for name, value in topic["settings"].items())
        for name, value in topic["preferred"].items():
            yield f"    better, if the broker allows it: {name}={value}"
    for each in planned["principals"]:
        yield f"\nACLs of the {each['role']}, {each['principal']}"
        width = max(len(acl["name"]) for acl in each["acls"])
        for acl in each["acls"]:
            where = f"{acl['resource']:16}  {acl['pattern']:8}  {acl['name']:{width}}"
            yield f"  {where}  {', '.join(acl['operations'])}"


def _as_commands(planned: Plan) -> Iterator[str]:
    yield "# Set BOOTSTRAP_SERVERS, and ADMIN_PROPERTIES to an administrator's client settings."
    for topic in planned["topics"]:
        words = ["--create", "--if-not-exists", "--topic", topic["name"]]
        words += ["--partitions", topic["partitions"], "--replication-factor", topic["replicas"]]
        for name, value in topic["settings"].items():
            words += ["--config", f"{name}={value}"]
        yield f"kafka-topics.sh {CONNECTION} {shlex.join(map(str, words))}"
    for each in planned["principals"]:
        yield f"# {each['role']}"
        for acl in each["acls"]:
            words = ["--add", "--allow-principal", each["principal"]]
            words += [f"--{acl['resource']}", acl["name"]]
            words += ["--resource-pattern-type", acl["pattern"]]
            for operation in acl["operations"]:
                words += ["--operation", operation]
            yield f"kafka-acls.sh {CONNECTION} {shlex.join(words)}"
