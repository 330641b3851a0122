"""`runwake processor`."""

import os
from typing import Annotated

import typer

from runwake.cli import options


def processor(
    kafka_servers: options.KafkaServers = None,
    topic_prefix: options.TopicPrefix = "runwake",
    database_url: options.DatabaseUrl = None,
    database_schema: options.DatabaseSchema = "public",
    listen: options.Listen = "127.0.0.1:8080",
    accept_log_loss: Annotated[
        bool,
        typer.Option(
            "--accept-log-loss",
            envvar="RUNWAKE_ACCEPT_LOG_LOSS",
            help="Go on although the log has lost events that were not yet read.",
        ),
    ] = False,
    retention: Annotated[
        str | None,
        typer.Option(
            "--retention",
            envvar="RUNWAKE_RETENTION",
            help="Remove a finished run this long after its object went, such as 90d.",
        ),
    ] = None,
    auth_kubernetes: Annotated[
        list[str] | None,
        typer.Option(
            envvar="RUNWAKE_AUTH_KUBERNETES",
            metavar="CLUSTER[=CONTEXT]",
            help="Let this cluster review its own tokens, for its own runs; repeatable.",
        ),
    ] = None,
    auth_resource: Annotated[
        str,
        typer.Option(
            envvar="RUNWAKE_AUTH_RESOURCE",
            help="A caller sees the namespaces where they may list this resource[.group].",
        ),
    ] = "pods",
    auth_audience: Annotated[
        str | None,
        typer.Option(envvar="RUNWAKE_AUTH_AUDIENCE", help="Take only tokens made for this."),
    ] = None,
    oidc_issuer_url: options.OidcIssuerUrl = "",
    oidc_client_id: Annotated[
        list[str] | None,
        typer.Option(
            envvar="RUNWAKE_OIDC_CLIENT_ID", help="Take ID tokens made for this client; repeatable."
        ),
    ] = None,
    oidc_ca_file: options.OidcCaFile = None,
    oidc_username_claim: Annotated[
        str, typer.Option(envvar="RUNWAKE_OIDC_USERNAME_CLAIM", help="The claim that names a user.")
    ] = "sub",
    oidc_username_prefix: Annotated[
        str | None,
        typer.Option(
            envvar="RUNWAKE_OIDC_USERNAME_PREFIX",
            help="Starts each user's name; - for none. Default: ISSUER#, but none for email.",
        ),
    ] = None,
    oidc_groups_claim: Annotated[
        str | None,
        typer.Option(envvar="RUNWAKE_OIDC_GROUPS_CLAIM", help="The claim that lists their groups."),
    ] = None,
    oidc_groups_prefix: Annotated[
        str, typer.Option(envvar="RUNWAKE_OIDC_GROUPS_PREFIX", help="Starts each group's name.")
    ] = "",
    oidc_required_claim: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLAIM=VALUE",
            help="Refuse ID tokens without this; repeatable. "
            "Or set RUNWAKE_OIDC_REQUIRED_CLAIMS, with commas between them.",
        ),
    ] = None,
    link: options.LinkTemplates = None,
    kubeconfig: options.Kubeconfig = None,
    log_level: options.LogLevel = "info",
) -> None:
    """Turn the log into run state in PostgreSQL, and serve the API and the web page."""
    from runwake_processor.api.auth.settings import AccessSettings, OidcSettings
    from runwake_processor.retention import parse_retention
    from runwake_processor.service import ProcessorSettings, run_processor
    from runwake_runtime.lifecycle import run_until_signal
    from runwake_runtime.logs import configure_logs
    from runwake_runtime.secret import Secret

    # Typer would split the variable at spaces, which a claim's value may hold.
    required = oidc_required_claim or [os.environ.get("RUNWAKE_OIDC_REQUIRED_CLAIMS", "")]
    settings = ProcessorSettings(
        retention=parse_retention(retention),
        kafka=options.kafka_from(kafka_servers, topic_prefix),
        database=options.database_from(database_url, database_schema),
        listen=listen,
        links=options.links_from(link),
        access=AccessSettings(
            token=Secret.find("RUNWAKE_API_TOKEN"),
            clusters=options.names_from(auth_kubernetes),
            kubeconfig=kubeconfig,
            resource=auth_resource,
            audience=auth_audience,
            oidc=OidcSettings(
                issuer_url=oidc_issuer_url,
                client_ids=tuple(options.names_from(oidc_client_id)),
                ca_file=oidc_ca_file,
                username_claim=oidc_username_claim,
                username_prefix=oidc_username_prefix,
                groups_claim=oidc_groups_claim,
                groups_prefix=oidc_groups_prefix,
                required_claims=tuple(options.names_from(required)),
            ),
        ),
        accept_log_loss=accept_log_loss,
    )
    configure_logs(log_level)
    run_until_signal(run_processor(settings))
