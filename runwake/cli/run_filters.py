"""The options that choose runs, which `runs list` and `report` share."""

from typing import Annotated

import typer

Selector = Annotated[
    list[str] | None, typer.Option("--selector", "-l", help="By label, as in kubectl.")
]
State = Annotated[list[str] | None, typer.Option(help="Repeat it, or use commas.")]
Reason = Annotated[str | None, typer.Option(help="Such as deleted or vanished.")]
Cause = Annotated[str | None, typer.Option(help="Such as out_of_memory or deadline.")]
Engine = Annotated[str | None, typer.Option(help="Such as argo or volcano.")]
Pipeline = Annotated[str | None, typer.Option(help="The name that its repeats share.")]
Name = Annotated[str | None, typer.Option(help="The exact name.")]
Schedule = Annotated[str | None, typer.Option(help="Its schedule's name.")]
Node = Annotated[str | None, typer.Option(help="One of its pods ran there.")]
Image = Annotated[str | None, typer.Option(help="A pod's image, with or without tag, or digest.")]
