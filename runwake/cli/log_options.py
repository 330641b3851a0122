"""The options of the commands that read the log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runwake.cli import options
from runwake_runtime.errors import UserError

if TYPE_CHECKING:
    from runwake_processor.replay.selection import Selection

# Not from RUNWAKE_CLUSTER or RUNWAKE_NAMESPACES, which would quietly narrow the answer.
Clusters = Annotated[list[str] | None, typer.Option("--cluster", help="Repeatable.")]
Namespaces = Annotated[list[str] | None, typer.Option("--namespace", "-n", help="Repeatable.")]
Runs = Annotated[
    list[str] | None,
    typer.Option("--run", help="A name or uid; includes its tasks and pods. Repeatable."),
]
Since = Annotated[
    str | None, typer.Option("--since", help="2h, 'yesterday 14:00', 2027-01-31T14:00Z.")
]
Until = Annotated[str | None, typer.Option("--until", help="A time, as for --since.")]
FromFile = Annotated[
    Path | None,
    typer.Option("--from-file", help="A folder from `runwake export`, or a file of events."),
]
Head = Annotated[
    str | None,
    typer.Option("--head", metavar="DIGEST", help="A head that the archive must have had."),
]
Workers = Annotated[
    int | None,
    typer.Option("--workers", min=1, help="Partitions at a time. Default: one for each core."),
]


def selection_from(
    clusters: list[str] | None,
    namespaces: list[str] | None,
    runs: list[str] | None,
    since: str | None,
    until: str | None,
) -> "Selection":
    from runwake_processor.replay.selection import EARLIEST, LATEST, Selection

    def names(flag: str, given: list[str] | None) -> frozenset[str]:
        # An unset shell variable must not turn a narrow question into the whole log.
        if given and not options.names_from(given):
            raise UserError(f"{flag} is empty")
        return frozenset(options.names_from(given))

    times = options.time_from(since), options.time_from(until)
    start, end = (time and min(max(time, EARLIEST), LATEST) for time in times)
    if start and end and start > end:
        raise UserError(f"--since {start.isoformat()} is after --until {end.isoformat()}")
    places = names("--cluster", clusters), names("--namespace", namespaces)
    return Selection(*places, names("--run", runs), start, end)
