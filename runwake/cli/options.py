"""Settings that several commands share, each a flag or an environment variable."""

import os
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from runwake_runtime.errors import UserError

if TYPE_CHECKING:
    from runwake.reconciler.kubeflow_api import Kubeflow
    from runwake_processor.store.database import Database
    from runwake_runtime.kafka.client import Kafka
    from runwake_runtime.links import Links

KafkaServers = Annotated[
    str | None,
    typer.Option(
        "--kafka-bootstrap-servers",
        envvar="RUNWAKE_KAFKA_BOOTSTRAP_SERVERS",
        help="Kafka's address: host:port[,host:port].",
    ),
]
TopicPrefix = Annotated[
    str,
    typer.Option(
        "--topic-prefix",
        envvar="RUNWAKE_TOPIC_PREFIX",
        help="Starts every topic, group and transactional id.",
    ),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        "--database-url",
        envvar="RUNWAKE_DATABASE_URL",
        help="postgresql://user:password@host:port/name",
    ),
]
DatabaseSchema = Annotated[
    str,
    typer.Option(
        "--database-schema", envvar="RUNWAKE_DATABASE_SCHEMA", help="Holds runwake's tables."
    ),
]
Listen = Annotated[
    str, typer.Option("--listen", envvar="RUNWAKE_LISTEN", help="The host:port to serve HTTP on.")
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option("--kubeconfig", help="Default: $KUBECONFIG, ~/.kube/config, the pod's account."),
]
Context = Annotated[str | None, typer.Option("--context", help="The kubeconfig's context.")]
WatchedNamespaces = Annotated[
    list[str] | None,
    typer.Option(
        "--namespace",
        "-n",
        envvar="RUNWAKE_NAMESPACES",
        help="Watch only this namespace; repeatable.",
    ),
]
Selector = Annotated[
    str | None,
    typer.Option(
        "--selector", "-l", envvar="RUNWAKE_SELECTOR", help="Follow only runs with these labels."
    ),
]
Mappings = Annotated[
    list[Path] | None,
    typer.Option(
        "--mapping", envvar="RUNWAKE_MAPPINGS", help="A mapping file or folder; repeatable."
    ),
]
LinkTemplates = Annotated[
    list[str] | None,
    typer.Option(
        "--link",
        metavar="[ENGINE:]NAME=URL",
        help="A link for each run or attempt; repeatable. Or set RUNWAKE_LINKS, one to a line.",
    ),
]
Cluster = Annotated[
    str,
    typer.Option("--cluster", envvar="RUNWAKE_CLUSTER", help="This cluster's name in the record."),
]
ActedNamespaces = Annotated[
    list[str] | None,
    typer.Option(
        "--namespace",
        "-n",
        envvar="RUNWAKE_NAMESPACES",
        help="Act only in this namespace; repeatable.",
    ),
]
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", envvar="RUNWAKE_DRY_RUN", help="Only tell what would be done."),
]
Guards = Annotated[
    list[str] | None,
    typer.Option(
        "--enable",
        envvar="RUNWAKE_GUARDS",
        metavar="NAME,…",
        help="Any of volcano-repeats, kubeflow-cache, schedule-heartbeats and deletions.",
    ),
]
KubeflowUrl = Annotated[
    str | None,
    typer.Option("--url", envvar="RUNWAKE_KUBEFLOW_URL", help="The API of Kubeflow Pipelines."),
]
KubeflowTokenFile = Annotated[
    Path | None,
    typer.Option(
        "--token-file",
        help="For multi-user mode: a token for pipelines.kubeflow.org; "
        "or set RUNWAKE_KUBEFLOW_TOKEN or RUNWAKE_KUBEFLOW_TOKEN_FILE.",
    ),
]
OidcIssuerUrl = Annotated[
    str,
    typer.Option(
        "--oidc-issuer-url",
        envvar="RUNWAKE_OIDC_ISSUER_URL",
        help="Take this identity provider's ID tokens, for every cluster.",
    ),
]
OidcCaFile = Annotated[
    Path | None,
    typer.Option(
        "--oidc-ca-file",
        envvar="RUNWAKE_OIDC_CA_FILE",
        help="The provider's authority, in PEM. Default: the system's.",
    ),
]
LogLevel = Annotated[
    Literal["debug", "info", "warning", "error"],
    typer.Option("--log-level", envvar="RUNWAKE_LOG_LEVEL", case_sensitive=False),
]


def links_from(given: list[str] | None) -> "Links":
    from runwake_runtime.links import Links

    # Typer would split the variable at spaces, which a link's name may hold.
    return Links.parse(given or [os.environ.get("RUNWAKE_LINKS", "")])


def names_from(given: list[str] | None) -> list[str]:
    """The values of a repeatable flag, each of which may be a list with commas."""
    names = (name.strip() for names in given or () for name in names.split(","))
    return [name for name in names if name]


def namespaces_from(given: list[str] | None) -> list[str]:
    from runwake_watcher.settings import check_namespace

    names = sorted(set(names_from(given)))
    for name in names:
        check_namespace(name)
    return names


def kubeflow_from(url: str | None, token_file: Path | None) -> "Kubeflow":
    from runwake.reconciler.kubeflow_api import Kubeflow
    from runwake_runtime.secret import Secret

    if token_file:
        return Kubeflow(url or "", Secret("--token-file", file=token_file))
    return Kubeflow(url or "", Secret.find("RUNWAKE_KUBEFLOW_TOKEN"))


def kafka_from(servers: str | None, prefix: str) -> "Kafka":
    from runwake_runtime.kafka.client import Kafka

    if not servers:
        raise UserError("set RUNWAKE_KAFKA_BOOTSTRAP_SERVERS or --kafka-bootstrap-servers")
    return Kafka(servers, prefix)


def time_from(text: str | None) -> datetime | None:
    if text is None:
        return None
    from runwake_runtime.times import parse_time

    return parse_time(text)


def database_from(url: str | None, schema: str) -> "Database":
    from runwake_processor.store.database import Database

    return Database.from_settings(url, schema)
