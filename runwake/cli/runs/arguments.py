"""How a run is named on the command line, and in a CSV of its parts."""

import contextlib
import os
from typing import Annotated

import typer

from runwake.cli.api_client import DEFAULT_URL, Api, Item
from runwake.cli.output import (
    pairs,
    plain,
)
from runwake_runtime.errors import UserError


def _complete_name(context: typer.Context, incomplete: str) -> list[str]:
    given = context.params
    with contextlib.suppress(UserError):
        url = given.get("api_url") or os.environ.get("RUNWAKE_API_URL", DEFAULT_URL)
        api = Api.at(url)
        api.http.timeout = 2
        runs = api.get("/runs", search=incomplete, namespace=given.get("namespace"))["items"]
        return sorted({plain(run["name"]) for run in runs})
    return []


RunName = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A run's name, NAMESPACE/NAME, its uid, its engine's run id or its display name.",
        autocompletion=_complete_name,
    ),
]
At = Annotated[str | None, typer.Option(help="As it stood then: 2h, 14:05, 2027-01-31T14:05Z.")]


RUN_COLUMNS = ("cluster", "namespace", "run", "run_uid", "labels")


def run_columns(run: Item) -> Item:
    values = (run["cluster"], run["namespace"], run["name"], run["uid"], pairs(run["labels"]))
    return dict(zip(RUN_COLUMNS, values, strict=True))
